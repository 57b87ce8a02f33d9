// sprat's C++17 API: a header-only layer on sprat.h, so it works with any compiler and standard library.
//
//   auto model = sprat::Model::load("resnet50.onnx");
//   auto out = model.run({{"image", sprat::view(pixels, {1, 3, 224, 224})}});
//   auto scores = out["logits"].values<float>();
#pragma once

#include <sprat/sprat.h>

#include <algorithm>
#include <filesystem>
#include <functional>
#include <memory>
#include <sprat/service.hpp>
#include <sprat/summary.hpp>
#include <sprat/tensor.hpp>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

namespace sprat {
inline namespace v1 {

// "major.minor.patch"
inline std::string version() { return sprat_version(); }

// How images lie in the CPU's memory between steps. Inputs and outputs keep the shapes that the model declares.
enum class Layout : sprat_layout {
  automatic = SPRAT_LAYOUT_AUTO,  // Whichever costs least, for each region of the graph.
  nchw = SPRAT_LAYOUT_NCHW,
  nhwc = SPRAT_LAYOUT_NHWC,
  nchw4 = SPRAT_LAYOUT_NCHW4,      // Blocks of 4 channels.
  nc1hwc0 = SPRAT_LAYOUT_NC1HWC0,  // Blocks of 16.
};

struct Options {
  int threads = 0;  // 0 takes every core that the process may use.
  bool optimize = true;
  // Forbids the algorithms, such as Winograd's, that round otherwise than a plain sum of products.
  bool plain_arithmetic = false;
  Layout layout = Layout::automatic;

  Device device = Device::cpu;
  int gpu = 0;  // As CUDA numbers them.
  // The type in which f32 values are multiplied: that, bf16 or, on a GPU, f16. Sums are in f32, and inputs and
  // outputs keep their declared types. A CPU without bf16 logs a warning and uses f32.
  Element precision = Element::f32;

  // The first run at each size times the ways to do each step, and keeps the fastest.
  bool tune = false;
  size_t workspace_bytes = size_t{256} << 20;  // The most that one library call on a GPU may use.

  // Passes, rules, kernels and features, by name, with commas between them. An unknown name's error lists them all.
  std::string disabled{};  // NOLINT(readability-redundant-member-init): lets callers leave it out without a warning.
  std::string enabled{};   // NOLINT(readability-redundant-member-init)
  // Tensors of the file's main graph, by name. Each that is no output yet becomes one, after the model's own.
  std::vector<std::string> taps{};  // NOLINT(readability-redundant-member-init)
  // The caller's own operators: a Registry, from custom.hpp.
  std::shared_ptr<const sprat_registry> registry = nullptr;

  // The most bytes of the CPU's memory that all runs may hold together, with the outputs and states that they made;
  // 0 is no limit. Weights and inputs do not count. A run that needs more throws `too_large`.
  size_t memory_limit = 0;
  // A ThreadPool. Without one, the model has its own. With one, `threads` is 0 or the pool's.
  std::shared_ptr<const sprat_thread_pool> thread_pool = nullptr;

  // A compiled file is copied and wholly checked, not mapped. The model then needs it no more.
  bool copy_file = false;
  // The model keeps its graph and a plain copy of its weights, for `Model::save`.
  bool saveable = false;
};

namespace detail {

// Options as C has them. It borrows their strings.
struct RawOptions : sprat_options {
  explicit RawOptions(const Options& options) : sprat_options() {
    size = sizeof(sprat_options);
    threads = options.threads;
    if (!options.optimize) flags |= SPRAT_NO_OPTIMIZE;
    if (options.plain_arithmetic) flags |= SPRAT_PLAIN_ARITHMETIC;
    if (options.tune) flags |= SPRAT_TUNE;
    if (options.copy_file) flags |= SPRAT_COPY_FILE;
    if (options.saveable) flags |= SPRAT_SAVEABLE;
    device = static_cast<sprat_device>(options.device);
    gpu = options.gpu;
    layout = static_cast<sprat_layout>(options.layout);
    precision = static_cast<sprat_element>(options.precision);
    workspace_bytes = std::max<size_t>(options.workspace_bytes, 1);  // In C, 0 is the default.
    disabled = options.disabled.c_str();
    enabled = options.enabled.c_str();
    for (const std::string& tap : options.taps) tap_names.push_back(tap.c_str());
    taps = tap_names.data();
    tap_count = tap_names.size();
    registry = options.registry.get();
    memory_limit = options.memory_limit;
    thread_pool = options.thread_pool.get();
  }
  RawOptions(const RawOptions&) = delete;
  RawOptions& operator=(const RawOptions&) = delete;

  std::vector<const char*> tap_names;
};

}  // namespace detail

// What feeds one input of a run. It borrows both the name and the elements.
class Input {
 public:
  // Feeds the model's input at the same position.
  Input(const View& view) : raw_{nullptr, view.raw()} {}
  Input(const char* name, const View& view) : raw_{name, view.raw()} {}
  Input(const std::string& name, const View& view) : Input(name.c_str(), view) {}
  Input(std::string&& dangling_name, const View& view) = delete;

  const sprat_input& raw() const { return raw_; }

 private:
  sprat_input raw_;
};

namespace detail {

inline const sprat_input* to_c(Span<Input> inputs) {
  static_assert(std::is_standard_layout_v<Input> && sizeof(Input) == sizeof(sprat_input));
  return reinterpret_cast<const sprat_input*>(inputs.data());
}

}  // namespace detail

// The caller's own memory for one output of `Model::run_into`.
class Output {
 public:
  // `data` is aligned to the size of an element, and overlaps no input and no other output.
  Output(void* data, size_t capacity_bytes, Device device = Device::cpu)
      : raw_{data, capacity_bytes, static_cast<sprat_device>(device), {}} {}

  // What the last run wrote there.
  View result() const { return View(raw_.result); }

 private:
  sprat_output raw_;
};

// The results of a run, in the order of the model's outputs. They may outlive the model, and be moved out one by one.
class Outputs {
 public:
  size_t size() const { return tensors_.size(); }
  auto begin() const { return tensors_.begin(); }
  auto end() const { return tensors_.end(); }

  // `key` is a name or a position. Throws if there is no such output.
  template <class Key>
  const Tensor& operator[](const Key& key) const& {
    return tensors_[position(key)];
  }
  template <class Key>
  Tensor& operator[](const Key& key) & {
    return tensors_[position(key)];
  }
  template <class Key>
  Tensor operator[](const Key& key) && {
    return std::move(tensors_[position(key)]);
  }

 private:
  friend class Model;
  friend class State;

  // `run` is the C function that runs `runner`.
  template <class Run, class Runner>
  Outputs(std::shared_ptr<const Summary> summary, Run run, Runner* runner, Span<Input> inputs,
          const RunOptions& options)
      : summary_(std::move(summary)) {
    const sprat_run_options raw = detail::to_c(options);
    std::vector<sprat_tensor*> handles(summary_->outputs.size());
    tensors_.reserve(handles.size());  // So that nothing throws while the handles have no owner.
    detail::check(run(runner, &raw, detail::to_c(inputs), inputs.size(), handles.data(), handles.size()));
    for (sprat_tensor* handle : handles) tensors_.emplace_back(detail::Owned<sprat_tensor>(handle));
  }

  size_t position(size_t index) const {
    if (index < size()) return index;
    throw Error(ErrorCode::invalid, "no output " + std::to_string(index) + " among " + std::to_string(size()));
  }
  size_t position(std::string_view name) const {
    for (size_t index = 0; index < size(); ++index) {
      if (summary_->outputs[index].name == name) return index;
    }
    std::string message = "no output '" + std::string(name) + "'; the model has";
    for (const Port& port : summary_->outputs) message += " '" + port.name + "'";
    throw Error(ErrorCode::invalid, message);
  }

  std::shared_ptr<const Summary> summary_;
  std::vector<Tensor> tensors_;
};

// One step of a profiled run.
struct Step {
  std::string operation;             // "Conv+Add+Clamp"
  std::string kernel;                // "winograd"
  std::string output;                // "float32[1, 64, 56, 56]"
  std::vector<std::string> origins;  // The names of the file's nodes that it stands for.
  double start_seconds = 0;          // From the start of the run.
  double seconds = 0;
  double flops = 0;  // As plain arithmetic would take; 0 for a step that only moves data.
  Device device = Device::cpu;
  std::string precision;  // What it computes in: "f32", "bf16", "int8", "f32, 4-bit weights".
};

namespace detail {

// `run` is the C function that profiles `runner`.
template <class Run, class Runner>
std::vector<Step> profile(Run run, Runner* runner, Span<Input> inputs) {
  const auto raw = make<const sprat_profile>(run, runner, to_c(inputs), inputs.size());
  std::vector<Step> steps;
  for (const sprat_step* step : Span(raw->steps, raw->step_count)) {
    std::vector<std::string> origins(step->origins, step->origins + step->origin_count);
    steps.push_back({step->operation, step->kernel, step->output, std::move(origins), step->start_seconds,
                     step->seconds, step->flops, static_cast<Device>(step->device), step->precision});
  }
  return steps;
}

}  // namespace detail

struct MemoryUse {
  size_t weight_bytes = 0;
  size_t arena_bytes = 0;  // Of the largest run so far.
  size_t live_bytes = 0;   // The most that was alive at once in that run: no arena can be smaller.
  size_t held_bytes = 0;   // What counts against the memory limit now; 0 if there is none.
};

// Never changes, so any number of threads may run it at once. Copies share it.
class Model {
 public:
  // Reads an ONNX or a compiled file, as its contents say. Afterwards the model needs an ONNX file no more; external
  // data is read only from beside it. A compiled file stays mapped: like a shared library, it may be removed or
  // replaced by a rename, but must not be written to.
  static Model load(const std::filesystem::path& file, const Options& options = {}) {
    const detail::RawOptions raw(options);
    return Model(detail::make<sprat_model>(sprat_model_load, file.c_str(), &raw));
  }
  // Afterwards the model needs `bytes` no more. External data is refused.
  static Model load_bytes(const void* bytes, size_t size, const Options& options = {}) {
    const detail::RawOptions raw(options);
    return Model(detail::make<sprat_model>(sprat_model_load_bytes, bytes, size, &raw));
  }

  const Summary& summary() const { return *summary_; }
  const std::vector<Port>& inputs() const { return summary_->inputs; }
  const std::vector<Port>& outputs() const { return summary_->outputs; }
  int threads() const { return sprat_model_threads(handle_.get()); }
  // The one that its kernels use on this machine.
  std::string instruction_set() const { return sprat_model_instruction_set(handle_.get()); }
  // "cpu", or the GPU's name and the versions of its libraries.
  std::string device() const { return sprat_model_device(handle_.get()); }

  MemoryUse memory_use() const {
    sprat_memory_use use{sizeof use, 0, 0, 0, 0};
    detail::check(sprat_model_memory_use(handle_.get(), &use));
    return {use.weight_bytes, use.arena_bytes, use.live_bytes, use.held_bytes};
  }

  // Reads the inputs in place, and only during the call. Those in a GPU's memory are read on CUDA's default stream.
  Outputs run(Span<Input> inputs, const RunOptions& options = {}) const {
    return Outputs(summary_, sprat_model_run_with, handle_.get(), inputs, options);
  }

  // `outputs` is a vector, array or span with an Output for each of the model's. If any input or output lies on the
  // GPU, the run follows earlier work on `stream`, a cudaStream_t. If all outputs do, it may still be under way when
  // the call returns: what lies on the GPU is then in use until the stream has passed it.
  template <class Range>
  void run_into(Span<Input> inputs, Range& outputs, void* stream = nullptr) const {
    run_into(inputs, outputs, RunOptions(), stream);
  }
  template <class Range>
  void run_into(Span<Input> inputs, Range& outputs, const RunOptions& options, void* stream = nullptr) const {
    const sprat_run_options raw = detail::to_c(options);
    detail::check(sprat_model_run_into_with(handle_.get(), &raw, detail::to_c(inputs), inputs.size(),
                                            to_c(outputs.data()), outputs.size(), stream));
  }

  // Does the work of a first run at these sizes for `callers` threads that will call at once, and keeps it ready beside
  // that for other warmed sizes. It runs the model. A `blank` input is fed zeros, or empty strings.
  void warm(Span<Input> inputs, int callers = 1, const RunOptions& options = {}) const {
    const sprat_run_options raw = detail::to_c(options);
    detail::check(sprat_model_warm(handle_.get(), &raw, detail::to_c(inputs), inputs.size(), callers));
  }
  // Frees all that is kept for later runs, and so undoes much of warming. Runs under way are not disturbed.
  void trim() const { sprat_model_trim(handle_.get()); }

  // Runs once, and times each step.
  std::vector<Step> profile(Span<Input> inputs) const {
    return detail::profile(sprat_model_profile, handle_.get(), inputs);
  }

  // Writes a compiled file, as `compile` does, with all that runs have packed and tuned so far. The model must have
  // been loaded or built as `saveable`.
  void save(const std::filesystem::path& file) const { detail::check(sprat_model_save(handle_.get(), file.c_str())); }

  const sprat_model* raw() const { return handle_.get(); }

 private:
  friend class Builder;

  explicit Model(detail::Owned<sprat_model> handle)
      : handle_(std::move(handle)),
        summary_(std::make_shared<Summary>(detail::from_c(*sprat_model_summary(handle_.get())))) {}

  static sprat_output* to_c(Output* outputs) {
    static_assert(std::is_standard_layout_v<Output> && sizeof(Output) == sizeof(sprat_output));
    return reinterpret_cast<sprat_output*>(outputs);
  }

  std::shared_ptr<const sprat_model> handle_;
  std::shared_ptr<const Summary> summary_;
};

// Writes a compiled file, which appears whole or not at all, and never replaces the model's own. It runs nothing, and
// needs no GPU.
inline void compile(const std::filesystem::path& file, const std::filesystem::path& output,
                    const Options& options = {}) {
  const detail::RawOptions raw(options);
  detail::check(sprat_compile(file.c_str(), &raw, output.c_str()));
}

enum class LogLevel : sprat_log_level { debug = SPRAT_LOG_DEBUG, info = SPRAT_LOG_INFO, warning = SPRAT_LOG_WARNING };

// Called for one message at a time, from any thread. It must neither throw nor call sprat.
using LogSink = std::function<void(LogLevel level, std::string_view message)>;

// One sink serves the whole process. With an empty one, as at the start, the library is silent.
inline void set_log_sink(LogSink sink, LogLevel least = LogLevel::info) {
  if (!sink) return detail::check(sprat_set_log_sink(nullptr));
  const auto write = [](void* context, sprat_log_level level, const char* message) noexcept {
    (*static_cast<LogSink*>(context))(static_cast<LogLevel>(level), message);
  };
  const auto release = [](void* context) { delete static_cast<LogSink*>(context); };
  auto context = std::make_unique<LogSink>(std::move(sink));
  const sprat_log_sink raw{sizeof raw, static_cast<sprat_log_level>(least), write, release, context.get()};
  detail::check(sprat_set_log_sink(&raw));
  std::ignore = context.release();  // The library owns it now.
}

}  // namespace v1
}  // namespace sprat
