#include "runtime/context.hpp"

#include <algorithm>

namespace sprat {
namespace {

// Memory for one output, used again once the caller has let go of it.
class OutputMemory {
 public:
  std::shared_ptr<std::byte> take(size_t bytes) {
    for (const Piece& piece : pieces_) {
      if (piece.data.use_count() != 1 || piece.bytes < bytes || piece.bytes > 2 * bytes + 4096) continue;
      std::atomic_thread_fence(std::memory_order_acquire);  // The caller may have let go on another thread.
      return piece.data;
    }
    // An output that has grown will probably grow again, as a KV cache does.
    const size_t room = pieces_[0].data && pieces_[0].bytes < bytes ? bytes + bytes / 4 : bytes;
    pieces_[1] = std::exchange(pieces_[0], {allocate(room), room});
    return pieces_[0].data;
  }

 private:
  struct Piece {
    std::shared_ptr<std::byte> data;
    size_t bytes = 0;
  };

  std::array<Piece, 2> pieces_;  // A caller often holds one result while it asks for the next.
};

// Lets go of tensors when a run ends, however it ends.
class Release {
 public:
  explicit Release(std::span<Tensor> tensors) : tensors_(tensors) {}
  Release(const Release&) = delete;
  Release& operator=(const Release&) = delete;
  ~Release() { std::ranges::fill(tensors_, Tensor()); }

 private:
  std::span<Tensor> tensors_;
};

}  // namespace

struct Context::StageState {
  std::vector<Tensor> inputs;
  std::vector<Tensor> outputs;
  // Of a block.
  std::unique_ptr<Binding> binding;
  const std::byte* arena = nullptr;  // Where the binding's buffers point.
  std::vector<OutputMemory> output_memory;
  // Of a nested stage.
  std::vector<std::pair<Nested::Key, std::unique_ptr<Frame>>> frames;
};

struct Context::Frame {
  explicit Frame(const Plan& compiled) : plan(compiled), values(compiled.value_count) {
    for (const auto& [value, tensor] : plan.constants) values[value] = &tensor;
    stages.reserve(plan.stages.size());
    for (const Plan::Stage& stage : plan.stages) {
      stages.push_back({.inputs = std::vector<Tensor>(stage.inputs.size()),
                        .outputs = std::vector<Tensor>(stage.outputs.size()),
                        .output_memory = std::vector<OutputMemory>(stage.outputs.size())});
    }
  }

  const Plan& plan;
  std::vector<const Tensor*> values;
  std::vector<StageState> stages;
};

std::byte* Context::Memory::reserve(size_t least) {
  if (least > bytes || !data) {
    *this = {};  // So that the old and the new never exist together.
    // Small pages scatter over L2's sets, so memory that should just fit there would not.
    constexpr size_t worth_a_huge_page = 128 << 10;
    *this = {allocate(least < worth_a_huge_page ? least : std::max(least, huge_page)), least};
  }
  return data.get();
}

Context::Context(const Plan& plan, Compiler& compiler, Executor& executor)
    : compiler_(compiler), executor_(executor), root_(std::make_unique<Frame>(plan)) {}

Context::~Context() = default;

void Context::run(Tensors inputs, std::span<Tensor> outputs, std::vector<StepTime>* profile) {
  profile_ = profile;
  if (profile != nullptr) start_ = std::chrono::steady_clock::now();
  run_frame(*root_, inputs, outputs);
}

void Context::run_frame(Frame& frame, Tensors inputs, std::span<Tensor> outputs) {
  const Plan& plan = frame.plan;
  for (size_t i = 0; i < inputs.size(); ++i) frame.values[plan.inputs[i]] = &inputs[i];
  for (size_t s = 0; s < plan.stages.size(); ++s) {
    const Plan::Stage& stage = plan.stages[s];
    StageState& state = frame.stages[s];
    const Release release(state.inputs);
    for (size_t i = 0; i < stage.inputs.size(); ++i) state.inputs[i] = *frame.values[stage.inputs[i]];
    if (const auto* block = std::get_if<Block>(&stage.work)) {
      run_block(*block, state);
    } else {
      run_nested(std::get<Nested>(stage.work), state);
    }
    for (size_t i = 0; i < stage.outputs.size(); ++i) frame.values[stage.outputs[i]] = &state.outputs[i];
  }
  for (size_t i = 0; i < outputs.size(); ++i) outputs[i] = *frame.values[plan.outputs[i]];
  for (StageState& state : frame.stages) std::ranges::fill(state.outputs, Tensor());
}

void Context::run_nested(const Nested& nested, StageState& state) {
  const Nested::Key key = nested.key(state.inputs);
  auto known = std::ranges::find(state.frames, key, [](const auto& entry) -> const auto& { return entry.first; });
  if (known == state.frames.end()) {
    known = state.frames.emplace(known, key, std::make_unique<Frame>(nested.plan(state.inputs, compiler_)));
  }
  run_frame(*known->second, nested.captures(state.inputs), state.outputs);
}

void Context::run_block(const Block& block, StageState& state) {
  if (!state.binding || !state.binding->serves(state.inputs)) {
    state.binding = bind_block(block, state.inputs, compiler_.backend, executor_.threads());
    state.arena = nullptr;
    live_bytes_ = std::max(live_bytes_, state.binding->live_bytes);
  }
  const Binding& binding = *state.binding;
  if (std::byte* arena = arena_.reserve(binding.arena_bytes); arena != std::exchange(state.arena, arena)) {
    for (const auto& [buffer, offset] : binding.arena) buffer->data = arena + offset;
  }
  for (size_t i = 0; i < binding.inputs.size(); ++i) binding.inputs[i].buffer->data = state.inputs[i].bytes();
  for (size_t i = 0; i < binding.outputs.size(); ++i) {
    const Binding::Port& port = binding.outputs[i];
    const size_t bytes = count_of(port.extents) * size_of(port.element);
    state.outputs[i] = Tensor(port.element, port.extents, state.output_memory[i].take(bytes));
    port.buffer->data = state.outputs[i].bytes();
  }
  // A thread's scratch stays where it is from block to block, and so stays in that thread's cache.
  const auto threads = static_cast<size_t>(executor_.threads());
  std::byte* scratch = scratch_.reserve(round_up(static_cast<int64_t>(binding.scratch_bytes), 64) * threads);
  const Workspace workspace{executor_, scratch, scratch_.bytes / threads};
  for (const Binding::BoundTask& task : binding.tasks) run_task(task, workspace);
}

void Context::run_task(const Binding::BoundTask& bound, const Workspace& workspace) try {
  if (profile_ == nullptr) return bound.task.run(workspace);
  using Seconds = std::chrono::duration<double>;
  const auto begin = std::chrono::steady_clock::now();
  bound.task.run(workspace);
  const Seconds taken = std::chrono::steady_clock::now() - begin;
  StepTime& step = profile_->emplace_back(StepTime{.kernel = bound.task.kernel,
                                                   .output = text("{}{}", bound.element, bound.extents),
                                                   .start_seconds = Seconds(begin - start_).count(),
                                                   .seconds = taken.count(),
                                                   .flops = bound.task.flops});
  for (const Block::Instruction& instruction : bound.instructions) {
    step.operation += (step.operation.empty() ? "" : " > ") + instruction.operation;
    step.origins.insert(step.origins.end(), instruction.origins.begin(), instruction.origins.end());
  }
  if (step.operation.empty()) step.operation = "Identity";
} catch (const Error& error) {
  throw error.within(bound.instructions.front().label);
}

}  // namespace sprat
