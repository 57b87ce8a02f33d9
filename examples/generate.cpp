// Generates tokens with a language model that takes one token a run, and keeps its KV cache in a sprat::State.
// The model is as Hugging Face exports it: it takes input_ids, attention_mask, position_ids and past_key_values.*, and
// gives logits and present.*.
#include <algorithm>
#include <iostream>
#include <sprat/state.hpp>
#include <string>
#include <vector>

// "present.0.key" is the next run's "past_key_values.0.key".
std::vector<sprat::Feedback> cache_of(const sprat::Model& model) {
  const std::string present = "present";
  std::vector<sprat::Feedback> pairs;
  for (const sprat::Port& output : model.outputs()) {
    if (!output.name.starts_with(present)) continue;
    pairs.push_back({"past_key_values" + output.name.substr(present.size()), output.name});
  }
  return pairs;
}

// Feeds one token, and returns the likeliest to follow it.
int64_t step(sprat::State& state, int64_t token, int64_t position) {
  const std::vector<int64_t> mask(position + 1, 1);
  const auto outputs = state.run({{"input_ids", sprat::view(&token, {1, 1})},
                                  {"attention_mask", sprat::view(mask, {1, position + 1})},
                                  {"position_ids", sprat::view(&position, {1, 1})}});
  const auto scores = outputs["logits"].values<float>();
  return std::max_element(scores.begin(), scores.end()) - scores.begin();
}

int main(int argc, char** argv) {
  if (argc < 4) {
    std::cerr << "usage: generate MODEL.onnx COUNT TOKEN...\n";
    return 2;
  }
  try {
    std::vector<int64_t> tokens;
    for (int i = 3; i < argc; ++i) tokens.push_back(std::stoll(argv[i]));
    const auto length = static_cast<int64_t>(tokens.size()) + std::stoi(argv[2]);

    const auto model = sprat::Model::load(argv[1]);
    sprat::State state(model, cache_of(model), length);
    for (int64_t position = 0; position + 1 < length; ++position) {
      const int64_t next = step(state, tokens[position], position);
      if (position + 1 < static_cast<int64_t>(tokens.size())) continue;  // Still in the prompt.
      tokens.push_back(next);
      std::cout << next << ' ' << std::flush;
    }
    std::cout << '\n';
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
