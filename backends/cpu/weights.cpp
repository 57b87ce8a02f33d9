#include "backends/cpu/weights.hpp"

namespace sprat::cpu {

Buffer* Weights::allocate(int64_t floats) {
  constexpr size_t least_chunk = size_t{64} << 20;  // Pages cost nothing until they are touched.
  const size_t bytes = round_up(floats * static_cast<int64_t>(sizeof(float)), 64);
  const std::scoped_lock lock(mutex_);
  if (bytes >= free_.size()) {
    const size_t chunk = std::max(bytes, std::clamp(8 * bytes_, least_chunk, 8 * least_chunk));
    free_ = {chunks_.emplace_back(sprat::allocate(chunk)).get(), chunk};
    untouched_ = free_.data();
  }
  buffers_.push_back(std::make_unique<Buffer>(free_.data()));
  touch_up_to(free_.data() + bytes);
  free_ = free_.subspan(bytes);
  bytes_ += bytes;
  return buffers_.back().get();
}

// Clearing new pages takes longer than packing into them. Left to the packers, all would wait for the same page.
void Weights::touch_up_to(std::byte* end) {
  constexpr int most_ahead = 4;
  constexpr auto page = static_cast<int64_t>(huge_page);
  if (end <= untouched_) return;
  const int64_t round = bytes_ == 0 ? 1 : std::min(executor_.threads(), most_ahead);
  const int64_t pages = std::min(round_up(divide_up(end - untouched_, page), round),
                                 divide_up(free_.data() + free_.size() - untouched_, page));
  executor_.parallel_for(pages, [&](int64_t index, int) { untouched_[index * page] = {}; });
  untouched_ += pages * page;
}

size_t Weights::bytes() const {
  const std::scoped_lock lock(mutex_);
  return bytes_;
}

}  // namespace sprat::cpu
