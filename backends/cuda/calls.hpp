// A schedule's commands once their memory has addresses, ready to be put on a stream.
#pragma once

#include "backends/cuda/command.hpp"
#include "backends/cuda/stream.hpp"
#include "backends/queue.hpp"

namespace sprat::cuda {

inline const Command& command_of(const Task& task) { return std::any_cast<const Command&>(task.command); }

class Calls {
 public:
  struct Manner {
    bool early = false;     // Kernels may start before the one ahead has ended.
    bool branches = false;  // In a capture, a call follows only those whose memory it shares.
    bool stamped = false;   // Stamp i comes before call i, and one more after the last.
  };

  // Compiles the kernels that are new, side by side.
  Calls(Gpu& gpu, Executor& executor, std::span<const Task> tasks);

  // Reads the buffers' addresses. A kernel that reports a fault writes its number, from 1, to the word.
  void locate(int* fault_word);
  bool may_fault() const;

  // Throws a TaskError.
  void enqueue(Stream& stream, const Manner& manner) const;
  // Null if the device will not capture them.
  std::shared_ptr<module::Graph> capture(Stream& stream, const Manner& manner) const;

 private:
  struct Call {
    const Command* command;
    module::Kernel* kernel = nullptr;
    std::vector<std::byte> arguments;
    std::vector<module::Range> ranges;
  };

  // For each call, the earlier ones that it must follow and does not follow through another.
  std::vector<std::vector<uint32_t>> dependencies() const;
  void enqueue(Stream& stream, const Call& call, bool early) const;

  Gpu& gpu_;
  std::vector<Call> calls_;
};

}  // namespace sprat::cuda
