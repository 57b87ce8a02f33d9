// Streams, copies and time stamps, and their capture as a CUDA graph.
#include "backends/cuda/module/real/stream.hpp"

#include <algorithm>
#include <utility>

#include "backends/cuda/module/calls.hpp"

namespace sprat::cuda::module {

struct Graph {
  CUcontext context;
  Owned<cudaGraphExec_t, cudaGraphExecDestroy> executable;
};

namespace {

using Nodes = Stream::Nodes;

void append(Nodes& nodes, const Nodes& more) { nodes.insert(nodes.end(), more.begin(), more.end()); }

// What the next node of a capture would depend on.
Nodes dependencies_of(cudaStream_t stream) {
  cudaStreamCaptureStatus status{};
  const cudaGraphNode_t* nodes = nullptr;
  const cudaGraphEdgeData* edges = nullptr;  // The query fails if a library has left some and they are not asked for.
  size_t count = 0;
  check(cudaStreamGetCaptureInfo(stream, &status, nullptr, nullptr, &nodes, &edges, &count), "capturing a graph");
  refuse_unless(status == cudaStreamCaptureStatusActive, "a call has broken the capture of a CUDA graph");
  return {nodes, nodes + count};
}

void set_dependencies(cudaStream_t stream, Nodes nodes) {
  std::ranges::sort(nodes);
  nodes.erase(std::ranges::unique(nodes).begin(), nodes.end());
  check(cudaStreamUpdateCaptureDependencies(stream, nodes.data(), nullptr, nodes.size(),
                                            cudaStreamSetCaptureDependencies),
        "ordering a graph");
}

void join_branches(cudaStream_t stream, Stream::Capture& capture) {
  if (capture.loose_ends.empty()) return;
  append(capture.loose_ends, dependencies_of(stream));
  set_dependencies(stream, std::exchange(capture.loose_ends, {}));
}

}  // namespace

Stream::Stream(Device& device) : context(device.context), handles(device) {
  // Work on the default stream would otherwise wait for this one, and break its captures.
  check(cudaStreamCreateWithFlags(&own.handle, cudaStreamNonBlocking), "creating a stream");
  check(cudaEventCreateWithFlags(&handover.handle, cudaEventDisableTiming), "creating an event");
}

cudaStream_t Stream::target() {
  if (capture) return own;
  if (!attached) switch_to(own);
  return *attached;
}

void Stream::switch_to(cudaStream_t next) {
  if (attached == next) return;
  leave();
  check(cudaStreamWaitEvent(next, handover), "joining a stream");
  attached = next;
}

void Stream::leave() {
  if (const auto last = std::exchange(attached, std::nullopt)) {
    check(cudaEventRecord(handover, *last), "leaving a stream");
  }
}

void Stream::note_call() {
  if (capture) capture->last_nodes.push_back(dependencies_of(own));
}

Stream* create_stream(Device& device) {
  const Current current(device.context);
  return new Stream(device);
}

void destroy_stream(Stream* stream) noexcept { destroy(stream); }

void attach(Stream& stream, bool is_callers, void* callers) {
  const Current current(stream.context);
  stream.switch_to(is_callers ? static_cast<cudaStream_t>(callers) : stream.own.handle);
}

void detach(Stream& stream) {
  const Current current(stream.context);
  stream.leave();
}

void wait(Stream& stream) {
  const Current current(stream.context);
  check(cudaStreamSynchronize(stream.target()), "running");
}

void copy(Stream& stream, void* to, const void* from, size_t bytes) {
  const Current current(stream.context);
  check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream.target()), "copying");
}

void stamp(Stream& stream, uint32_t number) {
  const Current current(stream.context);
  if (number >= stream.stamps.size()) stream.stamps.resize(size_t{number} + 1);
  Event& event = stream.stamps[number];
  if (!event.handle) check(cudaEventCreate(&event.handle), "creating an event");
  if (stream.capture) join_branches(stream.own, *stream.capture);
  // Only an external event becomes a node of a graph.
  check(cudaEventRecordWithFlags(event, stream.target(),
                                 stream.capture ? cudaEventRecordExternal : cudaEventRecordDefault),
        "noting the time");
}

double seconds_between(Stream& stream, uint32_t first, uint32_t second) {
  const Current current(stream.context);
  float milliseconds = 0;
  check(cudaEventElapsedTime(&milliseconds, stream.stamps.at(first), stream.stamps.at(second)), "reading the time");
  return milliseconds / 1e3;
}

void begin_capture(Stream& stream) {
  const Current current(stream.context);
  // In this mode other threads may go on allocating.
  check(cudaStreamBeginCapture(stream.own, cudaStreamCaptureModeThreadLocal), "starting a capture");
  stream.capture.emplace();
}

void follow(Stream& stream, std::span<const uint32_t> calls) {
  const Current current(stream.context);
  Stream::Capture& capture = stream.capture.value();
  append(capture.loose_ends, dependencies_of(stream.own));
  Nodes nodes;
  for (const uint32_t call : calls) append(nodes, capture.last_nodes.at(call));
  set_dependencies(stream.own, std::move(nodes));
}

Graph* end_capture(Stream& stream) {
  const Current current(stream.context);
  Stream::Capture capture = std::exchange(stream.capture, std::nullopt).value();
  Owned<cudaGraph_t, cudaGraphDestroy> recorded;
  try {
    join_branches(stream.own, capture);
  } catch (...) {
    cudaStreamEndCapture(stream.own, &recorded.handle);
    throw;
  }
  check(cudaStreamEndCapture(stream.own, &recorded.handle), "ending a capture");
  auto graph = std::make_unique<Graph>(stream.context);
  check(cudaGraphInstantiate(&graph->executable.handle, recorded), "instantiating a graph");
  return graph.release();
}

void replay(Stream& stream, Graph& graph) {
  const Current current(stream.context);
  check(cudaGraphLaunch(graph.executable, stream.target()), "launching a graph");
}

void destroy_graph(Graph* graph) noexcept { destroy(graph); }

}  // namespace sprat::cuda::module
