// Models and states, and the calls that run either.
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include <sprat/graph.hpp>
#include <sprat/state.hpp>

#include "runtime/python/feed.hpp"
#include "runtime/python/log.hpp"
#include "runtime/python/threads.hpp"

namespace sprat::python {
namespace {

using namespace nb::literals;
using Path = std::filesystem::path;

// A state serves one thread at a time, which the GIL does not ensure.
struct GuardedState : State {
  using State::State;

  bool is_in_use = false;
};

// While the result lives, this thread may use the runner.
const Model* claim(const Model& model) { return &model; }
auto claim(GuardedState& state) {
  if (std::exchange(state.is_in_use, true)) throw Error(ErrorCode::invalid, "another thread is using the state");
  const auto release = [](GuardedState* used) { used->is_in_use = false; };
  return std::unique_ptr<GuardedState, decltype(release)>(&state);
}

RunOptions run_options(std::optional<double> timeout, const CancelToken* cancel) {
  RunOptions options;
  if (timeout) options.deadline = after(std::chrono::duration<double>(*timeout));
  if (cancel) options.cancel = *cancel;
  return options;
}

Outputs run(auto& runner, const Feed& feed, const RunOptions& options = {}) {
  const auto claimed = claim(runner);
  return interruptibly(&runner, options, [&](const RunOptions& given) { return claimed->run(feed.inputs(), given); });
}

template <class Runner>
nb::object call(Runner& runner, const nb::args& by_position, const nb::kwargs& by_name) {
  Feed feed(runner.inputs());
  feed.add_arguments(by_position, by_name);
  Outputs outputs = run(runner, feed);
  if (outputs.size() == 1) return adopt(std::move(outputs[0]));
  nb::list values;
  for (size_t i = 0; i < runner.outputs().size(); ++i) values.append(adopt(std::move(outputs[i])));
  return nb::tuple(values);
}

// Calls `take(port, value)` for each output in `names`, or for all if that is None.
void run_for(auto& runner, nb::handle inputs, nb::handle names, const RunOptions& options, const auto& take) {
  const std::vector<Port>& ports = runner.outputs();
  if (nb::isinstance<nb::str>(names)) throw nb::type_error("the outputs must be a list of names, not one name");
  std::vector<size_t> wanted;
  if (!names.is_none()) {
    for (const nb::handle name : names) wanted.push_back(position_of(ports, name, wanted.size(), "output"));
  }
  Feed feed(runner.inputs());
  feed.add_all(inputs);
  Outputs outputs = run(runner, feed, options);
  if (names.is_none()) {
    for (size_t i = 0; i < ports.size(); ++i) take(ports[i], adopt(std::move(outputs[i])));
  }
  for (auto each = wanted.begin(); each != wanted.end(); ++each) {
    const bool is_last_use = std::find(each + 1, wanted.end(), *each) == wanted.end();
    take(ports[*each], is_last_use ? adopt(std::move(outputs[*each])) : copy_of(outputs[*each]));
  }
}

template <class Runner>
nb::dict run_dict(Runner& runner, nb::handle inputs, nb::handle names, std::optional<double> timeout,
                  const CancelToken* cancel) {
  nb::dict values;
  run_for(runner, inputs, names, run_options(timeout, cancel),
          [&](const Port& port, const nb::object& value) { values[text_of(port.name)] = value; });
  return values;
}

template <class Runner>
nb::list run_list(Runner& runner, nb::handle inputs, nb::handle names, std::optional<double> timeout,
                  const CancelToken* cancel) {
  nb::list values;
  run_for(runner, inputs, names, run_options(timeout, cancel),
          [&](const Port& /*port*/, const nb::object& value) { values.append(value); });
  return values;
}

template <class Runner>
nb::list profile(Runner& runner, nb::handle inputs) {
  Feed feed(runner.inputs());
  feed.add_all(inputs);
  const auto claimed = claim(runner);
  nb::list steps;
  for (const Step& step : without_gil([&] { return claimed->profile(feed.inputs()); })) steps.append(to_python(step));
  return steps;
}

template <class Runner>
nb::class_<Runner> define_runner(nb::module_& module, const char* name) {
  return nb::class_<Runner>(module, name)
      .def("__call__", call<Runner>, "Gives the only output, or a tuple of all.")
      .def("run", run_dict<Runner>, "inputs"_a, "outputs"_a = nb::none(), "timeout"_a = nb::none(),
           "cancel"_a = nb::none(), "Gives these outputs, or all, by name. The timeout is in seconds.")
      .def("run_list", run_list<Runner>, "inputs"_a, "outputs"_a = nb::none(), "timeout"_a = nb::none(),
           "cancel"_a = nb::none(), "As `run`, but gives a list.")
      .def("profile", profile<Runner>, "inputs"_a, "Runs once, and times each step.");
}

// `source` is a Builder, a memoryview of a file's contents, or a path.
void load(Model* self, nb::handle source, const nb::dict& keywords) {
  const Options options = options_from(keywords);
  if (nb::isinstance<Builder>(source)) {
    new (self) Model(nb::cast<Builder>(source).compile(options));  // With the GIL, which guards the builder.
    deliver_log();
  } else if (PyMemoryView_Check(source.ptr())) {
    Borrower borrower;
    const View bytes = borrower.view(from_module("numpy", "frombuffer")(source, "uint8"));
    without_gil([&] { new (self) Model(Model::load_bytes(bytes.data(), bytes.count(), options)); });
  } else {
    const auto file = nb::cast<Path>(source);
    without_gil([&] { new (self) Model(Model::load(file, options)); });
  }
}

void warm(const Model& model, nb::handle inputs, int callers) {
  Feed feed(model.inputs());
  feed.add_all(inputs);
  interruptibly(nullptr, {}, [&](const RunOptions& options) { model.warm(feed.inputs(), callers, options); });
}

nb::object memory_use(const Model& model) {
  const MemoryUse use = without_gil([&] { return model.memory_use(); });
  return from_module("sprat.summary", "MemoryUse")(use.weight_bytes, use.arena_bytes, use.live_bytes, use.held_bytes);
}

void create_state(GuardedState* self, const Model& model, const std::map<std::string, std::string>& feedback,
                  int64_t capacity) {
  std::vector<Feedback> pairs;
  pairs.reserve(feedback.size());
  for (const auto& [input, output] : feedback) pairs.push_back({input, output});
  new (self) GuardedState(model, pairs, capacity);
}

void write(GuardedState& state, const std::string& input, nb::handle value) {
  Borrower borrower;
  const View view = borrower.view(value);
  claim(state)->write(input, view);
}

void compile_file(const Path& file, const Path& output, const nb::dict& keywords) {
  const Options options = options_from(keywords);
  without_gil([&] { compile(file, output, options); });
}

}  // namespace

void define_model(nb::module_& module) {
  define_runner<Model>(module, "Model")
      .def("__init__", load, "source"_a, "options"_a)
      .def("_summary", [](const Model& model) { return to_python(model.summary()); })
      .def_prop_ro("threads", &Model::threads)
      .def_prop_ro("instruction_set", &Model::instruction_set)
      .def_prop_ro("device", &Model::device)
      .def("memory_use", memory_use)
      .def("warm", warm, "inputs"_a, "callers"_a = 1, "Prepares for runs at these sizes, by this many threads at once.")
      .def("trim", &Model::trim, nb::call_guard<WithoutGil>(), "Frees all that is kept for later runs.")
      .def("save", &Model::save, "file"_a, nb::call_guard<WithoutGil>(),
           "Writes a compiled file. The model must be `saveable`.");
  define_runner<GuardedState>(module, "State")
      .def("__init__", create_state, "model"_a, "feedback"_a, "capacity"_a)
      .def("reset", [](GuardedState& state) { claim(state)->reset(); })
      .def(
          "read", [](GuardedState& state, const std::string& input) { return copy_of(claim(state)->read(input)); },
          "input"_a, "What the next run will feed to a paired input.")
      .def("write", write, "input"_a, "value"_a);
  module.def("compile", compile_file, "file"_a, "output"_a, "options"_a);
  module.def(
      "summarize", [](const Path& file) { return to_python(without_gil([&] { return summarize(file); })); }, "file"_a,
      "What a model file says of itself. It works on a model that sprat cannot run, too.");
}

}  // namespace sprat::python
