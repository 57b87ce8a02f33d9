// `sprat quantize`: writes a model with 8-bit or 4-bit weights, and says how far it lies from the float one.
#include <algorithm>

#include "progress.hpp"
#include "samples.hpp"
#include "text.hpp"

namespace sprat::command {
namespace {

// The samples in the `--data` folders. Without one, the files are the only sample.
class Data {
 public:
  explicit Data(const Request& request)
      : request_(request), ports_(summarize(request.model).inputs), shared_(ports_, request), feed_(shared_) {
    if (shared_.folders().empty()) {
      if (!request.inputs.empty()) samples_.emplace_back(join(request.inputs), Sample());
      return;
    }
    const Listing listing = list_samples(ports_, shared_, request);
    const std::vector<std::pair<std::string, Sample>> all(listing.samples.begin(), listing.samples.end());
    const size_t count = std::min(all.size(), request.most_samples);
    for (size_t i = 0; i < count; ++i) samples_.push_back(all[i * all.size() / count]);
  }

  size_t size() const { return samples_.size(); }

  sprat::Sample read(size_t index) {
    const auto& [name, sample] = samples_[index];
    feed_ = read_sample(shared_, sample, request_.image);
    return {feed_.inputs(), name};
  }

 private:
  const Request& request_;
  std::vector<Port> ports_;
  Feed shared_;
  Feed feed_;  // Of the last sample that was read.
  std::vector<std::pair<std::string, Sample>> samples_;
};

// A progress bar for each stage in turn.
class Stages {
 public:
  explicit Stages(bool is_wanted) : is_wanted_(is_wanted) {}
  Stages(const Stages&) = delete;
  Stages& operator=(const Stages&) = delete;
  ~Stages() {
    if (bar_) bar_->hide();
  }

  void show(std::string_view stage, size_t done, size_t total) {
    if (done == 0) {
      if (bar_) bar_->hide();
      bar_.emplace(total, is_wanted_, stage);
    }
    bar_->show(done);
  }

 private:
  bool is_wanted_;
  std::optional<Progress> bar_;
};

QuantizeReport write_quantized(const Request& request, Data& data) {
  Stages stages(!request.verbose);
  QuantizeOptions options = request.quantizing;
  options.progress = [&](std::string_view stage, size_t done, size_t total) { stages.show(stage, done, total); };
  const auto read = [&](size_t index) { return data.read(index); };
  return sprat::quantize(request.model, request.output_file, options, {data.size(), read});
}

void print_layers(std::vector<QuantizedLayer> layers) {
  const size_t total = layers.size();
  const size_t quantized = std::erase_if(layers, [](const QuantizedLayer& layer) { return layer.is_quantized; });
  print(text("Quantized {} of {} layers{}", quantized, total, layers.empty() ? "" : ". These stay in float:"));
  std::ranges::stable_sort(layers, std::greater(), &QuantizedLayer::sensitivity);
  Table table("lll");
  for (const QuantizedLayer& layer : layers) {
    table.add({layer.name, layer.operation, layer.sensitivity ? text("{:.3g} alone", *layer.sensitivity) : "as asked"});
  }
  table.print("  ");
}

}  // namespace

void quantize(const Request& request) {
  Data data(request);
  const QuantizeReport report = write_quantized(request, data);
  print_layers(report.layers);
  if (report.error) {
    print(text("Error against float32: {:.3g} of the norm of '{}', on {} sample{}", *report.error, report.worst_output,
               data.size(), data.size() == 1 ? "" : "s"));
  } else {
    print(data.size() == 0 ? "The error is not measured without --data"
                           : "No output is float, so no error is measured");
  }
  print_written(request.output_file);
}

}  // namespace sprat::command
