// The steps of quantizing, in order: check, find the layers, calibrate, choose among them, measure, write.
#include "runtime/quantizer/quantizer.hpp"

#include <bit>

#include "runtime/quantizer/opset.hpp"
#include "runtime/quantizer/rewrite.hpp"
#include "serialization/compiled/compiled.hpp"
#include "serialization/onnx/reading/summary.hpp"
#include "serialization/onnx/weight_files.hpp"

namespace sprat::quantizer {
namespace {

namespace fs = std::filesystem;

// Ranking loads a model for each layer, so it runs each on only a few samples.
constexpr size_t most_ranking_samples = 8;

void check_settings(const Settings& settings, const Samples& samples) {
  require(settings.percentile > 50 && settings.percentile <= 100, "the percentile is {}, not above 50 and at most 100",
          settings.percentile);
  require(settings.block_size >= 16 && settings.block_size <= 256 && std::has_single_bit<unsigned>(settings.block_size),
          "the block size is {}, not 16, 32, 64, 128 or 256", settings.block_size);
  require(settings.max_error >= 0, "the bound on the error is {}, not 0 or more", settings.max_error);
  require(samples.count > 0 || settings.mode != Mode::static_int8,
          "static quantization needs samples to calibrate on; the dynamic and int4 modes need none");
  require(samples.count > 0 || settings.max_error == 0, "a bound on the error needs samples to measure it on");
}

// Before the work, which may take minutes.
void check_output(const fs::path& file, const fs::path& output) {
  std::error_code missing;
  std::set<fs::path> sources = weight_files_of(file);
  sources.insert(file);
  for (const fs::path& source : sources) {
    require(!equivalent(source, output, missing) && !equivalent(source, output.native() + ".data", missing),
            "{}: this would replace {}, which the model is read from", output.native(), source.native());
  }
  if (is_directory(output, missing))
    fail(ErrorCode::io, "{}: this is a folder, but a file is expected", output.native());
  if (output.has_parent_path() && !is_directory(output.parent_path(), missing)) {
    fail(ErrorCode::io, "{}: there is no folder {}", output.native(), output.parent_path().native());
  }
}

Draft read_float_model(const fs::path& file, const Settings& settings) {
  require(!is_compiled(file), "a compiled model cannot be quantized; quantize its ONNX file, and compile the result");
  Draft draft(file, settings.custom);
  for (const auto& [name, count] : summarize(*draft.original, settings.custom).operator_counts) {
    for (const std::string_view mark : {"uantize", "QLinear", "QGemm", "Integer", "NBits"}) {
      require(name.find(mark) == std::string::npos,
              "it is already quantized, as its {} shows; start from the float model", name);
    }
  }
  return with_opset_13(std::move(draft));
}

Choice first_choice(std::span<const Layer> layers, const Settings& settings) {
  require(!layers.empty(), "there is nothing to quantize: no {} of its main graph has constant float32 weights",
          settings.mode == Mode::static_int8 ? "Conv, MatMul or Gemm" : "MatMul or Gemm");
  Choice choice(layers.size(), true);
  for (const std::string& name : settings.keep) {
    const auto found = std::ranges::find(layers, name, [](const Layer& layer) { return label_of(*layer.node); });
    require(found != layers.end(), "there is no layer '{}' to keep in float; layers go by their nodes' names, as '{}'",
            name, label_of(*layers[0].node));
    choice[found - layers.begin()] = false;
  }
  require(std::ranges::count(choice, true) > 0, "there is nothing to quantize: every layer is to be kept in float");
  return choice;
}

class Quantizer {
 public:
  Quantizer(Draft draft, const Settings& settings, const Samples& samples)
      : settings_(settings),
        samples_(samples),
        network_(std::move(draft)),
        layers_(find_layers(network_, settings.mode)),
        choice_(first_choice(layers_, settings)),
        sensitivities_(layers_.size()) {}

  Report write(const fs::path& output) && {
    if (settings_.mode == Mode::static_int8) calibration_ = calibrate(network_, layers_, choice_, settings_, samples_);
    Draft draft = drafted(choice_);
    if (samples_.count > 0)
      deviation_ = judge_.emplace(network_.draft(), settings_, samples_).measure(draft, "Measuring");
    if (settings_.max_error > 0) {
      require(deviation_.has_value(), "a bound on the error needs a float output to measure it on");
      if (deviation_->error > settings_.max_error) draft = within_bound();
    }
    draft.write(output);

    Report report{deviation_};
    for (size_t i = 0; i < layers_.size(); ++i) {
      const proto::Node& node = *layers_[i].node;
      report.layers.push_back({std::string(label_of(node)), node.op_type(), choice_[i], sensitivities_[i]});
    }
    return report;
  }

 private:
  Draft drafted(const Choice& choice) const { return rewrite(network_, layers_, choice, settings_, calibration_); }

  // The chosen layers, from the one that alone makes the least error.
  std::vector<size_t> ranked_layers() {
    std::vector<size_t> ranked;
    for (size_t i = 0; i < layers_.size(); ++i) {
      if (!choice_[i]) continue;
      settings_.progress("Ranking layers", ranked.size(), std::ranges::count(choice_, true));
      sensitivities_[i] = judge_->measure(drafted(only({&i, 1})), "", most_ranking_samples)->error;
      ranked.push_back(i);
    }
    std::ranges::stable_sort(ranked, {}, [&](size_t i) { return *sensitivities_[i]; });
    return ranked;
  }

  Choice only(std::span<const size_t> chosen) const {
    Choice choice(layers_.size(), false);
    for (const size_t i : chosen) choice[i] = true;
    return choice;
  }

  // Bisects for how many of the ranked layers can be quantized.
  Draft within_bound() {
    const std::vector<size_t> ranked = ranked_layers();
    std::optional<Draft> best;
    double least_error = deviation_->error;
    for (size_t holds = 0, fails = ranked.size(); fails - holds > 1;) {
      const size_t count = (holds + fails) / 2;
      const Choice choice = only(std::span(ranked).first(count));
      Draft draft = drafted(choice);
      const Deviation deviation = *judge_->measure(draft, text("Trying {} of {} layers", count, layers_.size()));
      least_error = std::min(least_error, deviation.error);
      if (deviation.error > settings_.max_error) {
        fails = count;
        continue;
      }
      holds = count;
      best = std::move(draft);
      choice_ = choice;
      deviation_ = deviation;
    }
    require(best.has_value(), "no layer can be quantized within an error of {}: the least that was found is {:.3g}",
            settings_.max_error, least_error);
    return std::move(*best);
  }

  const Settings& settings_;
  const Samples& samples_;
  Network network_;
  std::vector<Layer> layers_;
  Choice choice_;
  Calibration calibration_;
  std::optional<Judge> judge_;
  std::optional<Deviation> deviation_;
  std::vector<std::optional<double>> sensitivities_;
};

}  // namespace

Report quantize(const fs::path& file, const fs::path& output, const Settings& settings, const Samples& samples) {
  check_settings(settings, samples);
  check_output(file, output);
  return within(file.native(), [&] { return Quantizer(read_float_model(file, settings), settings, samples); })
      .write(output);
}

}  // namespace sprat::quantizer
