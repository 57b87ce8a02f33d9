// `sprat compile`: writes a model as a file that loads at once.
#include "feed.hpp"
#include "files.hpp"
#include "text.hpp"

namespace sprat::command {
namespace {

// Far more than a real model takes. A loop need not end on inputs that mean nothing.
constexpr std::chrono::seconds most_unasked_time{30};

// Some weights are packed only when a run shows that its sizes want them so.
void run_samples(const Model& model, const Request& request) {
  for (const Feed& feed : complete_feeds(model, request)) {
    showing_inputs(feed, [&] { model.run(feed.inputs(), request.run_options()); });
  }
}

// A model that cannot run on invented inputs is compiled all the same, unless the user asked for the run.
void pack_for_samples(const Model& model, Request request) {
  const bool is_asked = request.options.tune || request.timeout || !request.inputs.empty() || !request.texts.empty() ||
                        !request.dims.empty();
  if (is_asked) return run_samples(model, request);
  request.timeout = most_unasked_time;
  try {
    run_samples(model, request);
  } catch (const std::runtime_error& error) {
    print(text("The first run may have more to pack, as a trial run failed: {}", error.what()));
  }
}

}  // namespace

void compile(const Request& request) {
  if (request.options.device == Device::cuda && !request.options.tune) {
    sprat::compile(request.model, request.output_file, request.options);
  } else {
    Options options = request.options;
    options.saveable = true;
    const Model model = Model::load(request.model, options);
    pack_for_samples(model, request);
    model.save(request.output_file);
  }
  print_written(request.output_file);
}

}  // namespace sprat::command
