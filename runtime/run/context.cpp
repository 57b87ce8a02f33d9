#include "runtime/run/context.hpp"

#include <absl/cleanup/cleanup.h>

#include <algorithm>

#include "ops/core/budget.hpp"
#include "runtime/run/block_runner.hpp"
#include "runtime/run/loop.hpp"

namespace sprat {
namespace {

// Smaller values are not worth a search for memory.
constexpr size_t least_shared_bytes = 64 << 10;

// Each warmed size, and one more, keeps its binding.
constexpr size_t most_warmed_sizes = 64;

// A caller often holds one result while it asks for the next, and so does a loop.
using OwnMemory = OutputMemory<2>;

}  // namespace

struct Context::StageState {
  std::vector<Tensor> inputs;
  std::vector<Tensor> outputs;
  // Of a block.
  std::vector<OwnMemory> output_memory;
  std::unique_ptr<BlockRunner> runner;
  // Of a nested stage.
  std::vector<std::pair<Nested::Key, std::unique_ptr<Frame>>> frames;
};

struct Context::Frame {
  explicit Frame(const Plan& compiled) : plan(compiled), values(compiled.value_count) {
    constants.reserve(plan.constants.size());
    for (const auto& [value, tensor] : plan.constants) constants.push_back(borrowed(tensor));
    stages.reserve(plan.stages.size());
    for (const Plan::Stage& stage : plan.stages) {
      stages.push_back({.inputs = std::vector<Tensor>(stage.inputs.size()),
                        .outputs = std::vector<Tensor>(stage.outputs.size()),
                        .output_memory = std::vector<OwnMemory>(stage.outputs.size())});
    }
  }

  void release(std::span<const Plan::Made> made) {
    for (const auto [stage, output] : made) stages[stage].outputs[output] = {};
  }

  void trim() {
    for (StageState& state : stages) {
      for (OwnMemory& memory : state.output_memory) memory.trim();
      for (const auto& [key, frame] : state.frames) frame->trim();
    }
  }

  const Plan& plan;
  std::vector<Tensor> constants;  // Borrowed, so that one that becomes an output is copied.
  std::vector<const Tensor*> values;
  std::vector<StageState> stages;
};

Context::Context(const Plan& plan, Compiler& compiler)
    : compiler_(compiler),
      cpu_(compiler.cpu.make_queue()),
      gpu_(compiler.gpu != nullptr ? compiler.gpu->make_queue() : nullptr),
      root_(std::make_unique<Frame>(plan)) {}

Context::~Context() = default;

void Context::run(Tensors inputs, std::span<Tensor> outputs, const RunOptions& options) {
  stop_ = options.stop.deadline != 0 || options.stop.cancelled ? &options.stop : nullptr;
  const Stop::Scope stoppable(stop_);
  inputs_ = inputs;
  destinations_ = options.destinations;
  rooms_ = options.rooms;
  const bool reads_gpu = check_places(inputs, "input");
  const bool writes_gpu = check_places(destinations_, "the memory for output");
  profile_.reset();
  if (options.profile != nullptr) profile_.emplace(*options.profile, options.explanation);

  Queue& device = queue(gpu_ ? Place::gpu : Place::cpu);
  device.begin(reads_gpu || writes_gpu ? std::optional(options.stream) : std::nullopt);
  const absl::Cleanup end = [&] { device.end(); };
  run_frame(*root_, inputs, outputs);
  for (size_t i = 0; i < outputs.size(); ++i) deliver(i, outputs[i]);
  separator_.separate(outputs, destinations_);
}

void Context::trim() {
  cpu_->trim();
  passing_memory_[static_cast<size_t>(Place::cpu)].trim();
  root_->trim();
}

void Context::check_stop() const {
  if (stop_ != nullptr) stop_->check();
}

bool Context::check_places(Tensors tensors, std::string_view what) const {
  bool any = false;
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (tensors[i].place() != Place::gpu) continue;
    any = true;
    try {
      require(gpu_ != nullptr, "it lies on a GPU, but the model was loaded for the CPU");
      gpu_->check_reach(tensors[i]);
    } catch (const Error& error) {
      throw error.within(text("{} {}", what, i));
    }
  }
  return any;
}

void Context::run_frame(Frame& frame, Tensors inputs, std::span<Tensor> outputs) {
  check_stop();
  const Plan& plan = frame.plan;
  absl::Cleanup on_failure = [&] {
    for (StageState& state : frame.stages) {
      std::ranges::fill(state.inputs, Tensor());
      std::ranges::fill(state.outputs, Tensor());
    }
  };
  // In each run, since a constant that is also an output is a stage's result by the end of one.
  for (size_t i = 0; i < frame.constants.size(); ++i) frame.values[plan.constants[i].first] = &frame.constants[i];
  for (size_t i = 0; i < inputs.size(); ++i) frame.values[plan.inputs[i]] = &inputs[i];
  for (size_t s = 0; s < plan.stages.size(); ++s) {
    const Plan::Stage& stage = plan.stages[s];
    StageState& state = frame.stages[s];
    for (size_t i = 0; i < stage.inputs.size(); ++i) state.inputs[i] = *frame.values[stage.inputs[i]];
    if (std::holds_alternative<Block>(stage.work)) {
      run_block(frame, s, state);
    } else if (const auto* eager = std::get_if<Eager>(&stage.work)) {
      run_eager(*eager, state);
    } else {
      run_nested(std::get<Nested>(stage.work), state);
    }
    for (size_t i = 0; i < stage.outputs.size(); ++i) frame.values[stage.outputs[i]] = &state.outputs[i];
    std::ranges::fill(state.inputs, Tensor());
    frame.release(stage.spent);
    check_stop();
  }
  for (size_t i = 0; i < outputs.size(); ++i) outputs[i] = *frame.values[plan.outputs[i]];
  frame.release(plan.delivered);
  std::move(on_failure).Cancel();
}

void Context::run_eager(const Eager& eager, StageState& state) {
  for (Tensor& input : state.inputs) bring_to_cpu(input);
  const double start = profile_ ? profile_->now() : 0;
  eager.run(state.inputs, state.outputs);
  if (profile_) profile_->add_eager(eager, state.outputs.front(), start);
}

void Context::run_nested(const Nested& nested, StageState& state) {
  if (nested.loop()) return run_loop(nested, state);
  if (nested.has_condition()) bring_to_cpu(state.inputs.front());
  run_body(nested, state, state.inputs, state.outputs);
}

void Context::run_loop(const Nested& nested, StageState& state) try {
  for (Tensor& input : std::span(state.inputs).first(2)) bring_to_cpu(input);
  Trips trips(*nested.loop(), state.inputs);
  while (trips.begin()) {
    run_body(nested, state, trips.arguments(), trips.results());
    for (size_t i = 0; i < trips.results().size(); ++i) {
      if (trips.reads(i)) bring_to_cpu(trips.results()[i]);
    }
    trips.end();
  }
  trips.deliver(state.outputs);
} catch (const Error& error) {
  throw error.within(nested.label());
}

void Context::run_body(const Nested& nested, StageState& state, Tensors inputs, std::span<Tensor> outputs) {
  const Nested::Key key = nested.key(inputs);
  auto known = std::ranges::find(state.frames, key, [](const auto& entry) -> const auto& { return entry.first; });
  if (known == state.frames.end()) {
    const Budget::Scope uncounted;  // A body's weights are the model's.
    known = state.frames.emplace(known, key, std::make_unique<Frame>(nested.plan(inputs, compiler_)));
  }
  run_frame(*known->second, nested.captures(inputs), outputs);
}

void Context::run_block(const Frame& frame, size_t index, StageState& state) {
  static const Rooms no_rooms;
  const Plan::Stage& stage = frame.plan.stages[index];
  const auto& block = std::get<Block>(stage.work);
  const bool is_root = &frame == root_.get();
  const Rooms& rooms = is_root && !rooms_.empty() ? rooms_[index] : no_rooms;
  const Place place = block.backend->place();
  for (size_t i = 0; i < state.inputs.size(); ++i) {
    if (place == Place::cpu || block.inputs[i].shaping) bring_to_cpu(state.inputs[i]);
  }
  if (!state.runner) state.runner = std::make_unique<BlockRunner>(block, queue(place), compiler_.options.tune);
  const size_t kept = std::min(compiler_.warmed_sizes.load(std::memory_order_relaxed), most_warmed_sizes) + 1;
  const Binding& binding = state.runner->bind(state.inputs, rooms, kept);
  live_bytes_ = std::max(live_bytes_, binding.memory.live_bytes);
  place_outputs(stage, is_root, binding, state);
  state.runner->run(state.inputs, state.outputs, profile_ ? &*profile_ : nullptr);
}

// Each goes to the first of these that will do: its room, the caller's memory, or memory that the context keeps.
void Context::place_outputs(const Plan::Stage& stage, bool is_root, const Binding& binding, StageState& state) {
  const Schedule& schedule = binding.schedule;
  for (const Room& room : binding.rooms) {
    const Schedule::Port& port = schedule.outputs[room.output];
    const bool is_inside = port.buffer == schedule.inputs[room.input].buffer;
    if (is_inside) state.outputs[room.output] = Tensor(port.element, port.extents, room.memory);
  }
  const Place place = std::get<Block>(stage.work).backend->place();
  for (size_t i = 0; i < state.outputs.size(); ++i) {
    const Schedule::Port& port = schedule.outputs[i];
    const int result = is_root ? stage.results[i] : -1;
    if (!state.outputs[i]) state.outputs[i] = destination(result, port, place);
    if (state.outputs[i]) continue;
    const Place side = result >= 0 ? Place::cpu : place;
    const size_t bytes = port.bytes();
    auto memory = stage.results[i] < 0 && bytes >= least_shared_bytes
                      ? passing_memory_[static_cast<size_t>(side)].take(queue(side), bytes)
                      : state.output_memory[i].take(queue(side), bytes, !is_root);
    state.outputs[i] = Tensor(port.element, port.extents, std::move(memory), side);
  }
}

Tensor Context::destination(int output, const Schedule::Port& port, Place place) const {
  if (output < 0 || destinations_.empty()) return {};
  const Tensor& memory = destinations_[output];
  if (!memory || memory.byte_size() < port.bytes()) return {};
  // A GPU copies its results out last of all, and to any address.
  if (place == Place::gpu && root_->stages.size() == 1) return laid_in(memory, port.element, port.extents);
  const bool is_aligned = reinterpret_cast<uintptr_t>(memory.bytes()) % size_of(port.element) == 0;
  const bool is_apart = std::ranges::none_of(inputs_, [&](const Tensor& input) { return overlap(input, memory); });
  const bool is_in_reach = place == Place::gpu || memory.place() == Place::cpu;
  return is_aligned && is_apart && is_in_reach ? laid_in(memory, port.element, port.extents) : Tensor();
}

void Context::bring_to_cpu(Tensor& tensor) {
  if (tensor.place() == Place::cpu) return;
  const double start = profile_ ? profile_->now() : 0;
  const Tensor copy(tensor.element(), tensor.extents());
  gpu_->copy(tensor, copy);
  tensor = copy;
  if (profile_) profile_->add_download(tensor, start);
}

void Context::deliver(size_t index, Tensor& output) {
  if (destinations_.empty() || !destinations_[index]) {
    bring_to_cpu(output);
    output = output.owned();
    return;
  }
  require(!is_boxed(output.element()), "output {} is {}, which cannot lie in the caller's memory", index, output);
  const Tensor& memory = destinations_[index];
  require(output.byte_size() <= memory.byte_size(), "output {} is {}, which needs {} bytes, but its memory has only {}",
          index, output, output.byte_size(), memory.byte_size());
  const Tensor placed = laid_in(memory, output.element(), output.extents());
  if (placed.bytes() != output.bytes()) queue(std::max(output.place(), placed.place())).copy(output, placed);
  output = placed;
}

}  // namespace sprat
