// What greedy suppression needs: candidates in order of score, and the boxes kept so far.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>

#include "ops/core/counted.hpp"
#include "ops/indexing/sort.hpp"

namespace sprat {

// The best score first, and of equals the lowest index. Often only a few are taken, so they are sorted as needed.
class Ranking {
 public:
  Ranking(int64_t candidates, int64_t wanted) : batch_(2 * std::clamp<int64_t>(wanted, 16, candidates + 16)) {
    entries_.reserve(candidates);
  }

  // All come before the first is taken.
  void add(double score, int64_t index) { entries_.emplace_back(~sort_key(score), index); }
  bool is_empty() const { return taken_ == std::ssize(entries_); }
  int64_t take() {
    if (taken_ == sorted_) sort_batch();
    return entries_[taken_++].second;
  }

 private:
  using Entry = std::pair<uint64_t, int64_t>;

  void sort_batch();

  CountedVector<Entry> entries_;
  int64_t batch_;
  int64_t sorted_ = 0;
  int64_t taken_ = 0;
};

// An `Inclusive` box ends at a pixel that belongs to it, so each of its extents is one longer.
template <class Real, bool Inclusive>
struct Box {
  Real top;
  Real left;
  Real bottom;
  Real right;

  Real area() const {
    if constexpr (Inclusive) return bottom < top || right < left ? 0 : (bottom - top + 1) * (right - left + 1);
    return (bottom - top) * (right - left);
  }
};

// Stored side by side in batches, so that the compiler tests a whole batch with vectors.
template <class Real, bool Inclusive>
class KeptBoxes {
 public:
  int64_t count() const { return count_; }

  void add(const Box<Real, Inclusive>& box) {
    const int64_t i = count_++ % batch_size;
    // Unused places hold boxes that start infinitely far down, and so overlap nothing.
    if (i == 0) batches_.emplace_back().top.fill(std::numeric_limits<Real>::infinity());
    Batch& batch = batches_.back();
    batch.top[i] = box.top;
    batch.left[i] = box.left;
    batch.bottom[i] = box.bottom;
    batch.right[i] = box.right;
    batch.area[i] = box.area();
  }

  // Whether the intersection over the union with any of them is above the threshold.
  bool suppress(Box<Real, Inclusive> box, Real threshold) const {
    const auto lesser = [](Real a, Real b) { return a < b ? a : b; };
    const auto greater = [](Real a, Real b) { return a > b ? a : b; };
    const Real area = box.area();
    return std::ranges::any_of(batches_, [&](const Batch& batch) {
      int overlaps = 0;
      for (int i = 0; i < batch_size; ++i) {
        const Real height = lesser(batch.bottom[i], box.bottom) - greater(batch.top[i], box.top);
        const Real width = lesser(batch.right[i], box.right) - greater(batch.left[i], box.left);
        const bool meets = Inclusive ? lesser(height, width) >= 0 : lesser(height, width) > 0;
        const Real shared = Inclusive ? (height + 1) * (width + 1) : height * width;
        overlaps += static_cast<int>(meets) & static_cast<int>(shared / (area + batch.area[i] - shared) > threshold);
      }
      return overlaps > 0;
    });
  }

 private:
  static constexpr int batch_size = 32;
  struct Batch {
    std::array<Real, batch_size> top, left, bottom, right, area;
  };

  CountedVector<Batch> batches_;
  int64_t count_ = 0;
};

}  // namespace sprat
