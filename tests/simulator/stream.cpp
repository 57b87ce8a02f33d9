// The simulated device's entries that take a stream.
#include <chrono>
#include <cstring>
#include <utility>

#include "tests/simulator/emulator.hpp"
#include "tests/simulator/fibers.hpp"
#include "tests/simulator/graph.hpp"
#include "tests/simulator/libraries.hpp"

namespace sprat::cuda::module {

using simulator::Lock;
using simulator::simulation;
using simulator::Work;

struct Stream {
  Device& device;
  simulator::Backlog* backlog = &simulation().backlog(this);
  std::map<uint32_t, std::chrono::steady_clock::time_point> stamps;
  std::shared_ptr<Graph> capture;
  bool capture_spoiled = false;
};

namespace {

thread_local Stream* capturing = nullptr;

// A copy of a call, for work that is done later.
class KeptCall {
 public:
  explicit KeptCall(const Call& call)
      : arguments_(call.argument_bytes / sizeof(std::max_align_t) + 1), argument_bytes_(call.argument_bytes) {
    std::memcpy(arguments_.data(), call.arguments, call.argument_bytes);
    for (const Range& range : std::span(call.ranges, call.range_count)) {
      if (range.bytes == 0) continue;
      simulation().memory.check(range);
      ranges_.push_back(range);
    }
  }

  Call open() const {
    for (const Range& range : ranges_) simulation().memory.open(range);
    return {arguments_.data(), argument_bytes_, ranges_.data(), ranges_.size()};
  }

 private:
  std::vector<std::max_align_t> arguments_;
  size_t argument_bytes_;
  std::vector<Range> ranges_;
};

// A graph does not keep alive what its calls use.
template <class T>
std::shared_ptr<T> still_alive(const std::weak_ptr<T>& watched) {
  std::shared_ptr<T> object = watched.lock();
  if (!object) fail(Status::fault, "it was destroyed before it ran");
  return object;
}

// As on a GPU, a failure shows in later calls, and not in the one that enqueued the work.
void enqueue(Stream& stream, std::string name, Work work, bool is_call) {
  Work guarded = [&device = stream.device, name = std::move(name), work = std::move(work)] {
    try {
      if (device.fault.empty()) work();
    } catch (const std::exception& error) {
      device.fault = text("{}: {}", name, error.what());
    }
  };
  if (!stream.capture) return stream.backlog->add(std::move(guarded));
  refuse_unless(!stream.capture_spoiled, "an earlier call spoiled the capture");
  if (!stream.capture->add(std::move(guarded), is_call)) ++simulation().tally.branches;
}

void move_to(Stream& stream, const void* key) {
  simulator::Backlog& next = simulation().backlog(key);
  next.follow(*stream.backlog);
  stream.backlog = &next;
}

void check_limits(const Kernel& kernel, const Grid& grid, const Call& call) {
  const auto check = [&](std::string_view what, uint64_t value, uint64_t least, uint64_t most) {
    if (value >= least && value <= most) return;
    fail(Status::fault, "kernel {}: {} is {}, and must be from {} to {}", kernel.name, what, value, least, most);
  };
  check("grid.x", grid.x, 1, INT32_MAX);
  check("grid.y", grid.y, 1, UINT16_MAX);
  check("grid.z", grid.z, 1, UINT16_MAX);
  check("grid.threads", grid.threads, 1, simulator::most_threads);
  check("the number of threads beyond whole warps", grid.threads % simulator::warp_size, 0, 0);
  check("grid.shared_bytes", grid.shared_bytes, 0, simulator::most_shared_bytes);
  check("the size of its arguments", call.argument_bytes, 1, 4096);
  if (const simulator::Entry* entry = kernel.entry) {
    check("the size of its arguments", call.argument_bytes, entry->argument_bytes, entry->argument_bytes);
  }
}

}  // namespace

Stream* create_stream(Device& device) {
  const Lock held = simulation().enter("create_stream", &device);
  return simulation().adopt("create_stream", &device, std::make_shared<Stream>(device));
}

void destroy_stream(Stream* stream) noexcept {
  const Lock held = simulation().lock();
  if (stream->capture) ++simulation().tally.misuses;
  if (capturing == stream) capturing = nullptr;
  simulation().run(*stream->backlog);
  simulation().destroy(stream);
}

void attach(Stream& stream, bool is_callers, void* callers) {
  const Lock held = simulation().enter("attach", &stream.device);
  move_to(stream, is_callers ? callers : &stream);
}

void detach(Stream& stream) {
  const Lock held = simulation().enter("detach", &stream.device);
  move_to(stream, &stream);
}

void wait(Stream& stream) {
  const Lock held = simulation().enter("wait", &stream.device);
  refuse_unless(!simulator::spoils_capture(), "nothing can be waited for during a capture");
  simulation().run(*stream.backlog);
  if (!stream.device.fault.empty()) fail(Status::fault, "{}", stream.device.fault);
}

void copy(Stream& stream, void* to, const void* from, size_t bytes) {
  const Lock held = simulation().enter("copy", &stream.device);
  refuse_unless(!simulator::spoils_capture(), "nothing can be copied during a capture");
  if (bytes == 0) return;
  const Range target{to, bytes, true};
  const Range source{const_cast<void*>(from), bytes, false};
  simulator::Memory& memory = simulation().memory;
  memory.check(target);
  memory.check(source);
  if (!memory.is_on_device(from)) simulation().tally.uploaded_bytes += bytes;
  if (!memory.is_on_device(to)) simulation().tally.downloaded_bytes += bytes;
  // Small tensors may hold sizes, which planning needs.
  if (!simulation().computes && bytes > 4096) return;
  const auto work = [&memory, target, source] {
    memory.open(target);
    memory.open(source);
    std::memcpy(target.start, source.start, target.bytes);
  };
  enqueue(stream, "a copy", work, false);
}

void launch(Stream& stream, Kernel& kernel, const Grid& grid, bool early, const Call& call) {
  const Lock held = simulation().enter("launch", &stream.device);
  check_limits(kernel, grid, call);
  if (early) ++simulation().tally.early_launches;
  const auto work = [watched = simulation().watch(kernel), grid, early, kept = KeptCall(call)] {
    const std::shared_ptr<Kernel> alive = still_alive(watched);
    const Call opened = kept.open();
    if (alive->entry) simulator::emulate(*alive->entry, {grid, opened, early, alive->launches++ % 2 == 1});
  };
  enqueue(stream, "kernel " + kernel.name, work, true);
}

void execute(Stream& stream, Plan& plan, const Call& call) {
  const Lock held = simulation().enter("execute", &stream.device);
  uint64_t& largest = simulation().tally.largest_workspace;
  largest = std::max(largest, plan.facts().workspace_bytes);
  const auto work = [watched = simulation().watch(plan), kept = KeptCall(call)] {
    const std::shared_ptr<Plan> alive = still_alive(watched);
    const Call opened = kept.open();
    if (simulation().computes) alive->execute(opened);
  };
  enqueue(stream, text("library call {}", std::string_view(plan.facts().engine)), work, true);
}

void stamp(Stream& stream, uint32_t number) {
  const Lock held = simulation().enter("stamp", &stream.device);
  const auto work = [watched = simulation().watch(stream), number] {
    still_alive(watched)->stamps[number] = std::chrono::steady_clock::now();
  };
  enqueue(stream, "a stamp", work, false);
}

double seconds_between(Stream& stream, uint32_t first, uint32_t second) {
  const Lock held = simulation().enter("seconds_between", &stream.device);
  if (!stream.stamps.contains(first) || !stream.stamps.contains(second)) {
    fail(Status::fault, "stamps {} and {} have not both been noted", first, second);
  }
  return std::chrono::duration<double>(stream.stamps[second] - stream.stamps[first]).count();
}

void begin_capture(Stream& stream) {
  const Lock held = simulation().enter("begin_capture", &stream.device);
  if (capturing || stream.capture) fail(Status::fault, "a capture is already under way");
  stream.capture = std::make_shared<Graph>();
  stream.capture_spoiled = false;
  capturing = &stream;
}

Graph* end_capture(Stream& stream) {
  if (capturing != &stream) fail(Status::fault, "this thread is not capturing on this stream");
  capturing = nullptr;
  const std::shared_ptr<Graph> graph = std::move(stream.capture);
  const Lock held = simulation().enter("end_capture", &stream.device);
  refuse_unless(!stream.capture_spoiled, "an earlier call spoiled the capture");
  return simulation().adopt("end_capture", &stream.device, graph);
}

void follow(Stream& stream, std::span<const uint32_t> calls) {
  const Lock held = simulation().enter("follow", &stream.device);
  if (!stream.capture) fail(Status::fault, "calls can be followed only in a capture");
  stream.capture->follow(calls);
}

void replay(Stream& stream, Graph& graph) {
  const Lock held = simulation().enter("replay", &stream.device);
  refuse_unless(!simulator::spoils_capture(), "nothing can be replayed during a capture");
  for (Work& work : still_alive(simulation().watch(graph))->next_order()) stream.backlog->add(std::move(work));
}

void destroy_graph(Graph* graph) noexcept {
  const Lock held = simulation().lock();
  simulation().destroy(graph);
}

}  // namespace sprat::cuda::module

bool sprat::simulator::spoils_capture() {
  using cuda::module::capturing;
  if (capturing) capturing->capture_spoiled = true;
  return capturing != nullptr;
}
