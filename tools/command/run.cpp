// `sprat run`: runs a model once, and shows or saves its outputs.
#include "describe.hpp"
#include "feed.hpp"
#include "files.hpp"
#include "text.hpp"
#include "timing.hpp"
#include "top.hpp"

namespace sprat::command {
namespace {

void print_summary(const Model& model, const Outputs& outputs) {
  Table table("lll");
  for (size_t i = 0; i < outputs.size(); ++i) {
    table.add({model.outputs()[i].name, to_string(outputs[i]), describe_values(outputs[i])});
  }
  table.print();
}

void save(const Model& model, const Outputs& outputs, const Request& request) {
  const Staging staging(request.output_folder);
  for (size_t i = 0; i < outputs.size(); ++i) {
    const std::string& name = model.outputs()[i].name;
    write(staging.folder() / text("{}_{}.{}", i, safe_file_name(name), request.format), outputs[i], name);
  }
  staging.publish();
}

}  // namespace

void run(const Request& request) {
  const Labels labels = read_labels(request.labels);
  const Stopwatch loading;
  const Model model = Model::load(request.model, request.options);
  const double load_ms = loading.ms();
  const Feed feed(model, request);
  const Stopwatch running;
  const Outputs outputs = model.run(feed.inputs());
  const double run_ms = running.ms();

  if (request.top > 0) {
    print_top(outputs[0], request.top, labels, request.softmax);
  } else {
    print_summary(model, outputs);
  }
  if (request.time) print(text("Loaded in {:.1f} ms, ran in {:.1f} ms", load_ms, run_ms));
  if (!request.output_folder.empty()) save(model, outputs, request);
}

}  // namespace sprat::command
