// The keywords of `sprat.load`, and the objects that they and a run take.
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <sprat/custom.hpp>

#include "runtime/python/module.hpp"

namespace sprat::python {
namespace {

// Takes each option out of a copy of the keywords.
class Reader {
 public:
  explicit Reader(const nb::dict& keywords) : unread_(nb::cast<nb::dict>(keywords.attr("copy")())) {}

  // `Given` is the type that Python has it in.
  template <class Given>
  void read_as(const char* name, auto& option) {
    const nb::object value = unread_.attr("pop")(name, nb::none());
    if (value.is_none()) return;
    try {
      option = nb::cast<Given>(value);
    } catch (const nb::cast_error&) {
      throw nb::type_error(nb::str("the option '{}' cannot be {!r}").format(name, value).c_str());
    }
  }
  template <class T>
  void read(const char* name, T& option) {
    read_as<T>(name, option);
  }

  template <class T>
  void choose(const char* name, T& option, const std::vector<std::pair<std::string, T>>& choices) {
    std::string given = choices.front().first;
    read(name, given);
    std::string all;
    for (const auto& [word, choice] : choices) {
      if (word == given) return void(option = choice);
      all += (all.empty() ? "" : ", ") + word;
    }
    throw Error(ErrorCode::invalid, std::string(name) + " is '" + given + "', not one of " + all);
  }

  void finish() const {
    for (const auto [name, value] : unread_)
      throw nb::type_error(nb::str("there is no option {!r}").format(name).c_str());
  }

 private:
  nb::dict unread_;
};

}  // namespace

Options options_from(const nb::dict& keywords) {
  Options options;
  Reader reader(keywords);
  reader.read("threads", options.threads);
  reader.read("optimize", options.optimize);
  reader.read("plain_arithmetic", options.plain_arithmetic);
  reader.choose("layout", options.layout,
                {{"auto", Layout::automatic},
                 {"nchw", Layout::nchw},
                 {"nhwc", Layout::nhwc},
                 {"nchw4", Layout::nchw4},
                 {"nc1hwc0", Layout::nc1hwc0}});
  reader.choose("device", options.device, {{"cpu", Device::cpu}, {"cuda", Device::cuda}});
  reader.read("gpu", options.gpu);
  reader.choose("precision", options.precision,
                {{"float32", Element::f32},
                 {"float16", Element::f16},
                 {"bfloat16", Element::bf16},
                 {"f32", Element::f32},
                 {"f16", Element::f16},
                 {"bf16", Element::bf16}});
  reader.read("tune", options.tune);
  reader.read("workspace_bytes", options.workspace_bytes);
  reader.read("disabled", options.disabled);
  reader.read("enabled", options.enabled);
  reader.read("taps", options.taps);
  reader.read_as<Registry>("registry", options.registry);
  reader.read("memory_limit", options.memory_limit);
  reader.read_as<ThreadPool>("thread_pool", options.thread_pool);
  reader.read("copy_file", options.copy_file);
  reader.read("saveable", options.saveable);
  reader.finish();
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
