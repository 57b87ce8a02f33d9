// Memory for outputs of blocks, used again once its readers have let go of it.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>

#include "backends/queue.hpp"
#include "ops/core/budget.hpp"

namespace sprat {

// It remembers the latest `count` pieces.
template <size_t count>
class OutputMemory {
 public:
  // Always from the same queue. With `regrows`, even a far larger piece is taken: what grows in a loop starts small in
  // each run.
  std::shared_ptr<std::byte> take(Queue& queue, size_t bytes, bool regrows = false) {
    for (const Piece& piece : pieces_) {
      if (piece.data.use_count() != 1 || piece.bytes < bytes || (!regrows && piece.bytes > 2 * bytes + 4096)) continue;
      std::atomic_thread_fence(std::memory_order_acquire);  // The caller may have let go on another thread.
      return piece.data;
    }
    // An output that has grown will probably grow again, as a KV cache does.
    const size_t ample = bytes + bytes / 4;
    const size_t room = pieces_[0].data && pieces_[0].bytes < bytes && Budget::has_room(ample) ? ample : bytes;
    pieces_.back() = {queue.allocate(room), room};
    std::rotate(pieces_.begin(), pieces_.end() - 1, pieces_.end());
    return pieces_[0].data;
  }

  void trim() { pieces_ = {}; }

 private:
  struct Piece {
    std::shared_ptr<std::byte> data;
    size_t bytes = 0;
  };
  std::array<Piece, count> pieces_;
};

}  // namespace sprat
