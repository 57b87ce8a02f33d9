// The real device's stream: where work goes, and what a capture has recorded so far.
#pragma once

#include <deque>
#include <optional>

#include "backends/cuda/module/real/device.hpp"

namespace sprat::cuda::module {

using Event = Owned<cudaEvent_t, cudaEventDestroy>;

// The device's context must be current for all of these.
struct Stream {
  explicit Stream(Device& device);

  // Where the next piece of work goes.
  cudaStream_t target();
  void switch_to(cudaStream_t next);
  void leave();
  // After each launch or execution, so that `follow` can name it.
  void note_call();

  using Nodes = std::vector<cudaGraphNode_t>;
  struct Capture {
    std::vector<Nodes> last_nodes;  // Of each call.
    Nodes loose_ends;               // Of the branches that `follow` has left.
  };

  CUcontext context;
  Owned<cudaStream_t, cudaStreamDestroy> own;
  BorrowedHandles handles;
  // With none, `handover` marks the end of the work so far.
  std::optional<cudaStream_t> attached;
  Event handover;
  std::deque<Event> stamps;
  std::optional<Capture> capture;
};

}  // namespace sprat::cuda::module
