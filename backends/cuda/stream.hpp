// A stream of work on the GPU, with the pinned memory through which the CPU's data passes.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "backends/cuda/gpu.hpp"

namespace sprat::cuda {

// One thread uses it at a time.
class Stream {
 public:
  explicit Stream(Gpu& gpu);

  module::Stream* handle() const { return handle_.get(); }
  // Work goes to the caller's stream or, with none, to this one's own.
  void begin(std::optional<void*> callers);
  // Lets go of the caller's stream, and forgets the downloads that a failure has left under way.
  void end() noexcept;

  // `from` has been read when this returns.
  void upload(std::byte* to, std::span<const std::byte> from);
  // `to` is written by the next `wait` at the latest.
  void download(std::span<std::byte> to, const std::byte* from);
  void copy(std::byte* to, const std::byte* from, size_t bytes);
  void wait();
  // Gives the pinned memory back, once nothing is under way.
  void rest() noexcept;

 private:
  struct Arrival {
    std::span<std::byte> to;
    const std::byte* pinned;
  };

  // Up to this many bytes of pinned memory, which are free again after the next `wait`.
  std::span<std::byte> stage(size_t bytes);

  Gpu& gpu_;
  std::unique_ptr<module::Stream, void (*)(module::Stream*)> handle_;
  enum class State : uint8_t { own, callers, detached };
  State state_ = State::own;
  std::shared_ptr<std::byte> pinned_;
  size_t pinned_bytes_ = 0;
  size_t staged_bytes_ = 0;
  std::vector<Arrival> arriving_;
};

}  // namespace sprat::cuda
