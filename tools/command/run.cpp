// `sprat run`: runs a model once, or on each sample in folders, and shows or saves its outputs.
#include "feed.hpp"
#include "folders.hpp"
#include "interruption.hpp"
#include "results.hpp"
#include "text.hpp"
#include "timing.hpp"

namespace sprat::command {

void run(const Request& request) {
  const Stopwatch loading;
  const Model model = Model::load(request.model, request.options);
  const double load_ms = loading.ms();
  const Results results(model, request);
  const Feed feed(model, request);
  if (!feed.folders().empty()) return run_folders(model, feed, results, request, load_ms);

  const Stopwatch running;
  const Outputs outputs = model.run(feed.inputs(), request.run_options());
  const std::string times = describe_times(load_ms, running.ms());
  const Interruption interruption;
  results.deliver(outputs, results.files());
  if (request.time) (request.json ? report : print)(times);
}

}  // namespace sprat::command
