// `sprat run`: runs a model once, and shows or saves its outputs.
#include <algorithm>
#include <cmath>
#include <limits>

#include "feed.hpp"
#include "files.hpp"
#include "text.hpp"
#include "timing.hpp"
#include "top.hpp"

namespace sprat::command {
namespace {

// Converts a block at a time, since an output may fill much of the memory.
template <class Visitor>
void for_each_value(const View& tensor, const Visitor& visit) {
  constexpr size_t block = 1 << 16;
  for (size_t start = 0; start < tensor.count(); start += block) {
    const auto* data = static_cast<const std::byte*>(tensor.data()) + (start * size_of(tensor.element()));
    const auto count = static_cast<int64_t>(std::min(block, tensor.count() - start));
    const Tensor wide = Tensor::copy(View(data, tensor.element(), {count}), Element::f64);
    for (const double value : wide.values<double>()) visit(value);
  }
}

// Integers are shown exactly, which a double could not do.
std::string list_values(const View& tensor) {
  std::vector<std::string> parts;
  const auto add = [&]<class T>(T /*type*/) {
    const Tensor wide = Tensor::copy(tensor, element_of<T>);
    for (const T value : wide.values<T>()) parts.push_back(text("{}", value));
  };
  if (is_float(tensor.element())) {
    for_each_value(tensor, [&](double value) { parts.push_back(text("{:.6g}", value)); });
  } else if (tensor.element() == Element::u64) {
    add(uint64_t{});
  } else {
    add(int64_t{});
  }
  return join(parts);
}

std::string describe_range(const View& tensor) {
  double least = std::numeric_limits<double>::infinity();
  double most = -least;
  double sum = 0;
  size_t numbers = 0;
  for_each_value(tensor, [&](double value) {
    if (std::isnan(value)) return;
    least = std::min(least, value);
    most = std::max(most, value);
    sum += value;
    ++numbers;
  });
  if (numbers == 0) return "all NaN";
  const std::string range =
      text("min {:.6g}, mean {:.6g}, max {:.6g}", least, sum / static_cast<double>(numbers), most);
  return numbers == tensor.count() ? range : text("{}, {} NaN", range, tensor.count() - numbers);
}

void print_summary(const Model& model, const Outputs& outputs) {
  constexpr size_t most_listed = 8;
  Table table("lll");
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Tensor& output = outputs[i];
    const std::string values = output.count() <= most_listed ? list_values(output) : describe_range(output);
    table.add({model.outputs()[i].name, to_string(output), values});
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
