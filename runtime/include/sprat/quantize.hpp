// Quantizing an ONNX file, for C++17.
//
//   const auto image = [&](size_t i) { return sprat::Sample{{sprat::view(images[i], {1, 3, 224, 224})}}; };
//   auto report = sprat::quantize("resnet50.onnx", "resnet50.int8.onnx", {}, {images.size(), image});
#pragma once

#include <sprat/quantize.h>

#include <cmath>
#include <exception>
#include <optional>
#include <sprat/sprat.hpp>

namespace sprat {
inline namespace v1 {

enum class QuantizeMode : sprat_quantize_mode {
  static_int8 = SPRAT_QUANTIZE_STATIC,    // Weights and activations of Conv, MatMul and Gemm, as QDQ. It needs samples.
  dynamic_int8 = SPRAT_QUANTIZE_DYNAMIC,  // Weights of MatMul and Gemm, whose inputs each run quantizes.
  int4 = SPRAT_QUANTIZE_INT4,             // Weights of MatMul and Gemm, as MatMulNBits. Activations stay float.
};

// How the static mode chooses the range of an activation.
enum class RangeMethod : sprat_range_method {
  percentile = SPRAT_RANGE_PERCENTILE,
  minmax = SPRAT_RANGE_MINMAX,
  mse = SPRAT_RANGE_MSE,  // The least squared error of rounding and clipping.
};

struct QuantizeOptions {
  QuantizeMode mode = QuantizeMode::static_int8;
  RangeMethod range_method = RangeMethod::percentile;
  double percentile = 99.999;
  // Weights lie within +-63, so that runtimes whose sums saturate on processors without VNNI are right too.
  bool seven_bit_weights = false;
  bool lean = false;    // Leaves out the roundings that only other runtimes need to be fast.
  int block_size = 32;  // How many 4-bit weights share a scale: 16, 32, 64, 128 or 256.
  // The most sensitive layers stay in float until the report's error is no more than this; 0 is no bound.
  double max_error = 0;
  // Layers that stay in float, by the names of their nodes.
  std::vector<std::string> keep{};  // NOLINT(readability-redundant-member-init)
  int threads = 0;                  // 0 takes every core that the process may use.
  std::shared_ptr<const sprat_registry> registry = nullptr;
  // Called before each of a stage's `total` steps. What it throws ends the work.
  std::function<void(std::string_view stage, size_t done, size_t total)> progress = nullptr;
};

// The inputs of one run. What they borrow must last until the next sample is asked for.
struct Sample {
  std::vector<Input> inputs;
  std::string name{};  // NOLINT(readability-redundant-member-init): for messages.
};

struct Samples {
  size_t count = 0;
  // May be asked for a sample more than once, and must then give the same. What it throws ends the work.
  std::function<Sample(size_t index)> read = nullptr;
};

// A node with weights that the mode can quantize.
struct QuantizedLayer {
  std::string name;
  std::string operation;
  bool is_quantized = false;
  std::optional<double> sensitivity;  // The error with this layer alone quantized, if `max_error` called for a search.
};

struct QuantizeReport {
  // Against the float model, over all samples: the norm of the difference as a share of the norm of the output, for
  // the float output that is worst. None if there is no sample or no such output.
  std::optional<double> error;
  std::string worst_output;
  std::vector<QuantizedLayer> layers;
};

namespace detail {

// The context of sprat_quantize's callbacks, which carries an exception across C.
struct QuantizeCallbacks {
  const QuantizeOptions& options;
  const Samples& samples;
  Sample sample;
  std::exception_ptr thrown;

  template <class Work>
  static sprat_error* call(void* context, const Work& work) noexcept {
    auto& self = *static_cast<QuantizeCallbacks*>(context);
    try {
      work(self);
      return nullptr;
    } catch (...) {
      self.thrown = std::current_exception();
      return sprat_error_create(SPRAT_CANCELLED, "");
    }
  }
  static sprat_error* read_sample(void* context, size_t index, sprat_sample* raw) {
    return call(context, [&](QuantizeCallbacks& self) {
      self.sample = self.samples.read(index);
      *raw = {to_c(self.sample.inputs), self.sample.inputs.size(), self.sample.name.c_str()};
    });
  }
  static sprat_error* progress(void* context, const char* stage, size_t done, size_t total) {
    return call(context, [&](QuantizeCallbacks& self) { self.options.progress(stage, done, total); });
  }
};

inline QuantizeReport from_c(const sprat_quantize_report& raw) {
  const auto if_known = [](double value) { return std::isnan(value) ? std::nullopt : std::optional(value); };
  QuantizeReport report{if_known(raw.error), raw.worst_output, {}};
  for (const sprat_quantized_layer* layer : Span(raw.layers, raw.layer_count)) {
    report.layers.push_back({layer->name, layer->operation, layer->is_quantized, if_known(layer->sensitivity)});
  }
  return report;
}

}  // namespace detail

// Writes an ONNX file, which appears whole or not at all, and never replaces the model's own. If it would be over 2 GB,
// its weights go to `output` + ".data".
inline QuantizeReport quantize(const std::filesystem::path& file, const std::filesystem::path& output,
                               const QuantizeOptions& options, const Samples& samples = {}) {
  detail::QuantizeCallbacks callbacks{options, samples, {}, {}};
  std::vector<const char*> keep;
  keep.reserve(options.keep.size());
  for (const std::string& name : options.keep) keep.push_back(name.c_str());

  sprat_quantize_options raw{};
  raw.size = sizeof raw;
  raw.mode = static_cast<sprat_quantize_mode>(options.mode);
  if (options.seven_bit_weights) raw.flags |= SPRAT_QUANTIZE_7_BIT_WEIGHTS;
  if (options.lean) raw.flags |= SPRAT_QUANTIZE_LEAN;
  raw.range_method = static_cast<sprat_range_method>(options.range_method);
  raw.block_size = options.block_size;
  raw.percentile = options.percentile;
  raw.max_error = options.max_error;
  raw.keep = keep.data();
  raw.keep_count = keep.size();
  raw.threads = options.threads;
  raw.registry = options.registry.get();
  raw.context = &callbacks;
  raw.sample_count = samples.count;
  if (samples.read) raw.read_sample = detail::QuantizeCallbacks::read_sample;
  if (options.progress) raw.progress = detail::QuantizeCallbacks::progress;

  const sprat_quantize_report* report = nullptr;
  detail::Owned<sprat_error> error(sprat_quantize(file.c_str(), &raw, output.c_str(), &report));
  if (callbacks.thrown) std::rethrow_exception(callbacks.thrown);
  detail::check(error.release());
  return detail::from_c(*std::shared_ptr<const sprat_quantize_report>(report, sprat_quantize_report_destroy));
}

}  // namespace v1
}  // namespace sprat
