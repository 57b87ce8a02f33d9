// Saves and prints the outputs of one run.
#include "results.hpp"

#include "describe.hpp"
#include "files.hpp"
#include "json.hpp"
#include "text.hpp"

namespace sprat::command {

namespace fs = std::filesystem;

Results::Results(const Model& model, const Request& request)
    : ports_(model.outputs()), request_(request), labels_(read_labels(request.labels)) {}

std::vector<fs::path> Results::files(const std::string& prefix) const {
  if (request_.output_folder.empty()) return {};
  std::vector<fs::path> files(ports_.size());
  for (size_t i = 0; i < files.size(); ++i) {
    files[i] = request_.output_folder / text("{}{}_{}.{}", prefix, i, safe_file_name(ports_[i].name), request_.format);
  }
  return files;
}

void Results::deliver(const Outputs& outputs, const std::vector<fs::path>& files, const std::string& sample,
                      size_t width) const {
  std::optional<Rankings> top;
  if (request_.top > 0) top = rank(outputs[0], request_.top, labels_, request_.softmax);
  if (!files.empty()) save(outputs, files);
  const std::string indent = sample.empty() ? "" : text("{:<{}}  ", printable(sample), width);
  if (request_.json) {
    print(to_json(RunReport{sample, ports_, outputs, files, top}));
  } else if (top) {
    print_top(*top, request_.softmax, indent);
  } else {
    print_summary(outputs, indent);
  }
}

void Results::save(const Outputs& outputs, const std::vector<fs::path>& files) const {
  const Staging staging(files[0].parent_path());
  for (size_t i = 0; i < outputs.size(); ++i) {
    staging.add(files[i].filename(), [&](const fs::path& staged) { write(staged, outputs[i], ports_[i].name); });
  }
  staging.publish();
}

void Results::print_summary(const Outputs& outputs, std::string_view indent) const {
  Table table("lll");
  for (size_t i = 0; i < outputs.size(); ++i) {
    table.add({ports_[i].name, to_string(outputs[i]), describe_values(outputs[i])});
  }
  table.print(indent);
}

}  // namespace sprat::command
