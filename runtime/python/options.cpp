// The keywords of `sprat.load`, and the objects that they and a run take.
#include <sprat/custom.hpp>

#include "runtime/python/keywords.hpp"

namespace sprat::python {

Options options_from(const nb::dict& given) {
  Options options;
  Keywords keywords(given);
  keywords.read("threads", options.threads);
  keywords.read("optimize", options.optimize);
  keywords.read("plain_arithmetic", options.plain_arithmetic);
  keywords.choose("layout", options.layout,
                  {{"auto", Layout::automatic},
                   {"nchw", Layout::nchw},
                   {"nhwc", Layout::nhwc},
                   {"nchw4", Layout::nchw4},
                   {"nc1hwc0", Layout::nc1hwc0}});
  keywords.choose("device", options.device, {{"cpu", Device::cpu}, {"cuda", Device::cuda}});
  keywords.read("gpu", options.gpu);
  keywords.choose("precision", options.precision,
                  {{"float32", Element::f32},
                   {"float16", Element::f16},
                   {"bfloat16", Element::bf16},
                   {"f32", Element::f32},
                   {"f16", Element::f16},
                   {"bf16", Element::bf16}});
  keywords.read("tune", options.tune);
  keywords.read("workspace_bytes", options.workspace_bytes);
  keywords.read("disabled", options.disabled);
  keywords.read("enabled", options.enabled);
  keywords.read("taps", options.taps);
  keywords.read_as<Registry>("registry", options.registry);
  keywords.read("memory_limit", options.memory_limit);
  keywords.read_as<ThreadPool>("thread_pool", options.thread_pool);
  keywords.read("copy_file", options.copy_file);
  keywords.read("saveable", options.saveable);
  keywords.finish();
  return options;
}

void define_options(nb::module_& module) {
  nb::class_<ThreadPool>(module, "ThreadPool", "Threads that models share. 0 takes every core.")
      .def(nb::init<int>(), nb::arg("threads") = 0);
  nb::class_<CancelToken>(module, "CancelToken", "Stops the runs that are given it. Once cancelled, it stays so.")
      .def(nb::init<>())
      .def("cancel", &CancelToken::cancel)
      .def_prop_ro("is_cancelled", &CancelToken::is_cancelled);
}

}  // namespace sprat::python
