// Quantizing, under sprat/quantization.py.
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>

#include <sprat/custom.hpp>
#include <sprat/quantize.hpp>

#include "runtime/python/feed.hpp"
#include "runtime/python/keywords.hpp"
#include "runtime/python/threads.hpp"

namespace sprat::python {
namespace {

QuantizeOptions quantize_options_from(const nb::dict& given) {
  QuantizeOptions options;
  Keywords keywords(given);
  keywords.choose(
      "mode", options.mode,
      {{"static", QuantizeMode::static_int8}, {"dynamic", QuantizeMode::dynamic_int8}, {"int4", QuantizeMode::int4}});
  keywords.choose(
      "range_method", options.range_method,
      {{"percentile", RangeMethod::percentile}, {"minmax", RangeMethod::minmax}, {"mse", RangeMethod::mse}});
  keywords.read("percentile", options.percentile);
  keywords.read("seven_bit_weights", options.seven_bit_weights);
  keywords.read("lean", options.lean);
  keywords.read("block_size", options.block_size);
  keywords.read("max_error", options.max_error);
  keywords.read("keep", options.keep);
  keywords.read("threads", options.threads);
  keywords.read_as<Registry>("registry", options.registry);
  keywords.finish();
  return options;
}

// Gives the fields of a report.
nb::tuple quantize_file(const std::filesystem::path& file, const std::filesystem::path& output, nb::handle samples,
                        const nb::dict& keywords) {
  QuantizeOptions options = quantize_options_from(keywords);
  options.progress = [](std::string_view /*stage*/, size_t /*done*/, size_t /*total*/) {
    const nb::gil_scoped_acquire gil;
    if (PyErr_CheckSignals() < 0) throw nb::python_error();
  };
  const Summary summary = without_gil([&] { return summarize(file); });
  std::optional<Feed> feed;
  const auto read = [&](size_t index) {
    const nb::gil_scoped_acquire gil;
    const nb::object sample = samples[nb::int_(index)];
    feed.emplace(summary.inputs).add_all(is_array(sample) ? nb::make_tuple(sample) : sample);
    return Sample{{feed->inputs().begin(), feed->inputs().end()}};
  };
  const Samples all{nb::len(samples), read};
  const QuantizeReport report = without_gil([&] { return quantize(file, output, options, all); });
  nb::list layers;
  for (const QuantizedLayer& layer : report.layers) {
    layers.append(nb::make_tuple(text_of(layer.name), layer.operation, layer.is_quantized, layer.sensitivity));
  }
  return nb::make_tuple(report.error, text_of(report.worst_output), layers);
}

}  // namespace

void define_quantize(nb::module_& module) {
  using namespace nb::literals;
  module.def("quantize", quantize_file, "file"_a, "output"_a, "samples"_a, "options"_a);
}

}  // namespace sprat::python
