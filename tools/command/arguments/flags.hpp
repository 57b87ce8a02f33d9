// The flags that several verbs share, and the checks of flags' values.
#pragma once

#include <CLI/CLI.hpp>

#include "request.hpp"
#include "text.hpp"

namespace sprat::command {

// Unlike CLI::Range, this refuses NaN.
CLI::Validator number_that_is(const std::string& description, bool (*holds)(double));
CLI::Validator positive();
CLI::Validator between(int least, int most);

// A flag that takes one of these names.
template <class T>
CLI::Option* add_choice(CLI::App& verb, const std::string& flag, T& value,
                        const std::vector<std::pair<std::string, T>>& choices, const std::string& help) {
  std::vector<std::string> names;
  names.reserve(choices.size());
  for (const auto& choice : choices) names.push_back(choice.first);
  const auto store = [=, &value](const std::string& name) {
    value = choices[std::ranges::find(names, name) - names.begin()].second;
  };
  return verb.add_option_function<std::string>(flag, store, help)
      ->option_text(join(names, "|"))
      ->check(CLI::IsMember(names));
}

// A flag that takes one value, and may be repeated.
CLI::Option* add_repeatable(CLI::App& verb, const std::string& flag, std::vector<std::string>& values,
                            const std::string& placeholder, const std::string& help);

void add_threads_flag(CLI::App& verb, int& threads);
// -i and --text.
void add_input_flags(CLI::App& verb, Request& request);
// Those, and --dim.
void add_invention_flags(CLI::App& verb, Request& request);

// These begin groups of their own in the help, so come after a verb's other flags.
void add_model_flags(CLI::App& verb, Request& request);
void add_image_flags(CLI::App& verb, ImageOptions& image);
// For a verb that runs the model: both of those, and the limits of a run.
void add_running_flags(CLI::App& verb, Request& request);

}  // namespace sprat::command
