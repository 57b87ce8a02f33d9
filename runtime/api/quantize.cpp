// The C API's quantizer.
#include <sprat/quantize.h>

#include <cmath>

#include "runtime/api/boundary.hpp"
#include "runtime/api/options.hpp"
#include "runtime/api/ports.hpp"
#include "runtime/quantizer/quantizer.hpp"

using namespace sprat;
using namespace sprat::api;

namespace {

void heed(sprat_error* error) {
  if (error) throw HostError{error};
}

quantizer::Settings read_settings(const sprat_quantize_options& given) {
  require(given.mode >= SPRAT_QUANTIZE_STATIC && given.mode <= SPRAT_QUANTIZE_INT4, "there is no mode {}", given.mode);
  require(given.range_method >= SPRAT_RANGE_PERCENTILE && given.range_method <= SPRAT_RANGE_MSE,
          "there is no range method {}", given.range_method);
  if (const uint32_t unknown = given.flags & ~(SPRAT_QUANTIZE_7_BIT_WEIGHTS | SPRAT_QUANTIZE_LEAN)) {
    fail(ErrorCode::unsupported, "sprat {} has no flag {:#x}", sprat_version(), unknown);
  }
  quantizer::Settings settings{.mode = static_cast<quantizer::Mode>(given.mode),
                               .range_method = static_cast<quantizer::RangeMethod>(given.range_method),
                               .lean = (given.flags & SPRAT_QUANTIZE_LEAN) != 0,
                               .max_error = given.max_error,
                               .threads = given.threads};
  if ((given.flags & SPRAT_QUANTIZE_7_BIT_WEIGHTS) != 0) settings.weight_bits = 7;
  if (given.percentile != 0) settings.percentile = given.percentile;
  if (given.block_size != 0) settings.block_size = given.block_size;
  for (const char* name : array(given.keep, given.keep_count, "options->keep")) {
    settings.keep.emplace_back(non_null(name, "options->keep[i]"));
  }
  if (given.registry) settings.custom = given.registry->operators;
  if (given.progress) {
    settings.progress = [given](const std::string& stage, size_t done, size_t total) {
      heed(given.progress(given.context, stage.c_str(), done, total));
    };
  }
  return settings;
}

quantizer::Sample read_sample(const sprat_quantize_options& given, const Ports& ports, size_t index) {
  sprat_sample raw{};
  heed(non_null(given.read_sample, "options->read_sample")(given.context, index, &raw));
  quantizer::Sample sample{raw.name && *raw.name != '\0' ? raw.name : text("sample {}", index)};
  const Few<Tensor> tensors =
      within(sample.name, [&] { return ports.borrow(array(raw.inputs, raw.input_count, "sample->inputs")); });
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (tensors[i]) sample.inputs[ports.summary().inputs[i]->name] = tensors[i];
  }
  return sample;
}

sprat_quantize_report expose(const quantizer::Report& report, Storage& storage) {
  const auto expose_layer = [](const quantizer::LayerReport& layer) {
    return sprat_quantized_layer{layer.name.c_str(), layer.operation.c_str(), layer.is_quantized,
                                 layer.sensitivity.value_or(NAN)};
  };
  return {.error = report.deviation ? report.deviation->error : NAN,
          .worst_output = report.deviation ? report.deviation->output.c_str() : "",
          .layers = storage.pointers(report.layers, expose_layer),
          .layer_count = report.layers.size()};
}

quantizer::Report quantize(const char* path, const sprat_quantize_options& given, const char* output_path) {
  const quantizer::Settings settings = read_settings(given);
  const Summary summary = summarize_source(path);
  const Ports ports(summary, "the model");
  const auto read = [&](size_t index) { return read_sample(given, ports, index); };
  return quantizer::quantize(path, output_path, settings, {given.sample_count, read});
}

}  // namespace

sprat_error* sprat_quantize(const char* path, const sprat_quantize_options* options, const char* output_path,
                            const sprat_quantize_report** report) {
  if (report) *report = nullptr;
  return guarded([&] {
    auto made = quantize(non_null(path, "path"), read_sized(options, "options"), non_null(output_path, "output_path"));
    if (!report) return;
    *report = make_owned<sprat_quantize_report>(
        [&](Storage& storage) { return expose(*storage.keep(std::move(made)), storage); });
  });
}

void sprat_quantize_report_destroy(const sprat_quantize_report* report) { destroy(report); }
