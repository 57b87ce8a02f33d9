#include "backends/cpu/weights.hpp"

namespace sprat::cpu {

Buffer* Weights::allocate(int64_t floats) {
  constexpr size_t least_chunk = size_t{64} << 20;  // Pages cost nothing until they are touched.
  const size_t bytes = round_up(floats * static_cast<int64_t>(sizeof(float)), 64);
  const std::scoped_lock lock(mutex_);
  if (bytes > free_.size()) {
    const size_t chunk = std::max(bytes, least_chunk);
    free_ = {chunks_.emplace_back(sprat::allocate(chunk)).get(), chunk};
  }
  buffers_.push_back(std::make_unique<Buffer>(free_.data()));
  free_ = free_.subspan(bytes);
  bytes_ += bytes;
  return buffers_.back().get();
}

size_t Weights::bytes() const {
  const std::scoped_lock lock(mutex_);
  return bytes_;
}

}  // namespace sprat::cpu
