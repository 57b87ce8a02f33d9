#include "backends/cuda/queue.hpp"

#include <unordered_set>

#include "backends/cuda/calls.hpp"

namespace sprat::cuda {
namespace {

// Buffers, one after another, in memory that is not allocated yet.
struct Region {
  std::vector<Schedule::Placed> buffers;
  size_t bytes = 0;

  void append(Buffer* buffer, size_t size) {
    buffers.push_back({buffer, bytes, size});
    bytes += round_up(static_cast<int64_t>(size), buffer_alignment);
  }
  void place_at(std::byte* start) const {
    for (const Schedule::Placed& placed : buffers) placed.buffer->data = start + placed.offset;
  }
};

class GpuQueue final : public Queue {
 public:
  GpuQueue(Gpu& gpu, const Options& options, Executor& executor)
      : gpu(gpu), options(options), executor(executor), stream(gpu), fault_word(gpu.allocate(sizeof(int), true)) {}

  std::unique_ptr<Executable> prepare(const Schedule& schedule) override;
  size_t schedules_kept() const override { return 16; }

  void begin(std::optional<void*> callers) override { stream.begin(callers); }
  void end() noexcept override { stream.end(); }
  std::shared_ptr<std::byte> allocate(size_t bytes) override { return gpu.allocate(bytes); }

  void copy(const Tensor& from, const Tensor& to) override {
    start_copy(from.bytes(), from.place(), to.bytes(), to.place(), from.byte_size());
    if (to.place() == Place::cpu) stream.wait();
  }

  void check_reach(const Tensor& tensor) override {
    if (tensor.count() == 0) return;
    for (const std::byte* address : {tensor.bytes(), tensor.bytes() + tensor.byte_size() - 1}) {
      bool owned = false;
      gpu.check(gpu.table().owns(gpu.device(), address, &owned));
      require(owned, "it is said to lie on the GPU, but is not in the memory of GPU {}", options.gpu);
    }
  }

  size_t arena_bytes() const override { return arena_bytes_; }

  // One end is on the GPU.
  void start_copy(const std::byte* from, Place source, std::byte* to, Place target, size_t bytes) {
    if (source == Place::cpu) return stream.upload(to, {from, bytes});
    target == Place::cpu ? stream.download({to, bytes}, from) : stream.copy(to, from, bytes);
  }

  // It only grows. The old one is gone first, so a failure leaves nothing behind.
  const std::shared_ptr<std::byte>& arena(size_t least) {
    if (arena_ && least <= arena_bytes_) return arena_;
    const size_t bytes = std::max(least, std::exchange(arena_bytes_, 0) / 4 * 5);
    arena_.reset();
    arena_ = gpu.allocate(bytes);
    arena_bytes_ = bytes;
    return arena_;
  }

  Gpu& gpu;
  const Options& options;
  Executor& executor;
  Stream stream;
  std::shared_ptr<std::byte> fault_word;

 private:
  std::shared_ptr<std::byte> arena_;
  size_t arena_bytes_ = 0;
};

// A graph holds addresses, so inputs and outputs have places in the arena too, and each run copies them in and out.
class GpuExecutable final : public Executable {
 public:
  GpuExecutable(GpuQueue& queue, const Schedule& schedule)
      : queue_(queue),
        schedule_(schedule),
        calls_(queue.gpu, queue.executor, schedule.tasks),
        may_fault_(calls_.may_fault()),
        arena_{schedule.arena, schedule.arena_bytes},
        early_(queue.options.enabled.contains("early-launch")),
        branches_(queue.options.enabled.contains("branches")),
        may_capture_(!queue.options.disabled.contains("graphs")) {
    for (const Task& task : schedule.tasks) {
      for (const Command::Operand& operand : command_of(task).operands) used_.insert(operand.view.buffer);
    }
    for (const auto* ports : {&schedule.inputs, &schedule.outputs}) {
      for (const Schedule::Port& port : *ports)
        arena_.append(port.buffer, used_.contains(port.buffer) ? port.bytes() : 0);
    }
    upload_constants();
    if (queue.options.enabled.contains("separate-buffers")) separate_buffers();
  }

  void run(Tensors inputs, Tensors outputs, std::span<double> seconds) override {
    locate();
    for (size_t i = 0; i < inputs.size(); ++i) {
      const Buffer* buffer = schedule_.inputs[i].buffer;
      if (!used_.contains(buffer)) continue;
      queue_.start_copy(inputs[i].bytes(), inputs[i].place(), buffer->data, Place::gpu, inputs[i].byte_size());
    }
    if (may_fault_) *fault_word() = 0;
    launch(!seconds.empty());
    bool waits = may_fault_ || !seconds.empty();
    for (size_t i = 0; i < outputs.size(); ++i) {
      const Tensor& output = outputs[i];
      queue_.start_copy(schedule_.outputs[i].buffer->data, Place::gpu, output.bytes(), output.place(),
                        output.byte_size());
      waits |= output.place() == Place::cpu;
    }
    if (waits) queue_.stream.wait();
    if (const int number = may_fault_ ? *fault_word() : 0) {
      throw TaskError(Error(ErrorCode::invalid, command_of(schedule_.tasks[number - 1]).fault), number - 1);
    }
    for (uint32_t i = 0; i < seconds.size(); ++i) {
      queue_.gpu.check(queue_.gpu.table().seconds_between(queue_.stream.handle(), i, i + 1, &seconds[i]));
    }
  }

 private:
  int* fault_word() const { return reinterpret_cast<int*>(queue_.fault_word.get()); }

  // Other schedules overwrite the arena, so these have memory of their own.
  void upload_constants() {
    std::vector<Schedule::Constant> constants = schedule_.constants;
    std::erase_if(constants, [&](const Schedule::Constant& constant) { return !used_.contains(constant.buffer); });
    if (constants.empty()) return;
    Region region;
    for (const auto& [buffer, contents] : constants) region.append(buffer, contents.byte_size());
    region.place_at(own_memory_.emplace_back(queue_.allocate(region.bytes)).get());
    for (const auto& [buffer, contents] : constants)
      queue_.stream.upload(buffer->data, {contents.bytes(), contents.byte_size()});
  }

  // So that a memory checker sees where each ends.
  void separate_buffers() {
    for (const Schedule::Placed& placed : std::exchange(arena_, {}).buffers) {
      placed.buffer->data = own_memory_.emplace_back(queue_.allocate(placed.bytes)).get();
    }
  }

  void locate() {
    const std::shared_ptr<std::byte>& arena = queue_.arena(arena_.bytes);
    if (!located_in_.expired()) return;
    graphs_ = {};
    arena_.place_at(arena.get());
    calls_.locate(fault_word());
    located_in_ = arena;
  }

  // The first run is direct. That shows which call is refused, if any, and spares sizes that never return a capture.
  void launch(bool stamped) {
    const Calls::Manner direct{.early = !stamped && early_, .stamped = stamped};
    std::shared_ptr<module::Graph>& graph = graphs_[static_cast<size_t>(stamped)];
    if (!graph && has_run_ && may_capture_ && !schedule_.tasks.empty()) {
      graph = calls_.capture(queue_.stream, {direct.early, !stamped && branches_, stamped});
      may_capture_ = graph != nullptr;
    }
    if (graph) {
      const module::Status status = queue_.gpu.table().replay(queue_.stream.handle(), graph.get());
      if (status != module::Status::refused) return queue_.gpu.check(status);
      graph.reset();
      may_capture_ = false;
    }
    calls_.enqueue(queue_.stream, direct);
    has_run_ = true;
  }

  GpuQueue& queue_;
  const Schedule& schedule_;
  Calls calls_;
  bool may_fault_;
  std::unordered_set<const Buffer*> used_;
  Region arena_;
  std::vector<std::shared_ptr<std::byte>> own_memory_;
  std::weak_ptr<std::byte> located_in_;

  bool early_;
  bool branches_;
  bool has_run_ = false;
  bool may_capture_;
  std::array<std::shared_ptr<module::Graph>, 2> graphs_;  // Without stamps, and with.
};

std::unique_ptr<Executable> GpuQueue::prepare(const Schedule& schedule) {
  return std::make_unique<GpuExecutable>(*this, schedule);
}

}  // namespace

std::unique_ptr<Queue> make_queue(Gpu& gpu, const Options& options, Executor& executor) {
  return std::make_unique<GpuQueue>(gpu, options, executor);
}

}  // namespace sprat::cuda
