// Memory for one output of a block, used again once its readers have let go of it.
#pragma once

#include <array>
#include <atomic>

#include "backends/queue.hpp"

namespace sprat {

class OutputMemory {
 public:
  // Always from the same queue.
  std::shared_ptr<std::byte> take(Queue& queue, size_t bytes) {
    for (const Piece& piece : pieces_) {
      if (piece.data.use_count() != 1 || piece.bytes < bytes || piece.bytes > 2 * bytes + 4096) continue;
      std::atomic_thread_fence(std::memory_order_acquire);  // The caller may have let go on another thread.
      return piece.data;
    }
    // An output that has grown will probably grow again, as a KV cache does.
    const size_t room = pieces_[0].data && pieces_[0].bytes < bytes ? bytes + bytes / 4 : bytes;
    pieces_[1] = std::exchange(pieces_[0], {queue.allocate(room), room});
    return pieces_[0].data;
  }

 private:
  struct Piece {
    std::shared_ptr<std::byte> data;
    size_t bytes = 0;
  };
  std::array<Piece, 2> pieces_;  // A caller often holds one result while it asks for the next.
};

}  // namespace sprat
