#include "runtime/bind/memory_plan.hpp"

#include <absl/container/inlined_vector.h>

#include <algorithm>
#include <array>
#include <bit>
#include <functional>
#include <numeric>

namespace sprat {
namespace {

struct Region {
  size_t begin = 0;
  size_t end = 0;
};

using Regions = absl::InlinedVector<Region, 2>;

size_t aligned(size_t bytes) { return (bytes + 63) / 64 * 64; }

// The regions in use at each step. A segment tree over the steps, so that long lifetimes cost no more than short ones.
class Occupancy {
 public:
  explicit Occupancy(int steps) : leaves_(std::bit_ceil(static_cast<size_t>(steps))), nodes_(2 * leaves_) {}

  void add(const Lifetime& life, Region region) {
    descend(life, 1, 0, leaves_, [&](Node& node, bool covered) {
      unite(node.sometime, region);
      if (covered) unite(node.throughout, region);
    });
  }

  // The lowest offset at which there is room for all of this life. Where memory is in very many pieces, only the
  // highest are searched, so that planning stays linear.
  size_t lowest_gap(const Lifetime& life) {
    constexpr ptrdiff_t most_searched = 16;
    taken_.clear();
    size_t offset = 0;
    descend(life, 1, 0, leaves_, [&](Node& node, bool covered) {
      const Regions& regions = covered ? node.sometime : node.throughout;
      const Region* first = regions.end() - std::min(std::ssize(regions), most_searched);
      if (first != regions.begin()) offset = std::max(offset, std::prev(first)->end);
      taken_.insert(taken_.end(), first, regions.end());
    });
    std::ranges::sort(taken_, {}, &Region::begin);
    for (const Region& region : taken_) {
      if (region.begin >= offset + life.bytes) break;
      offset = std::max(offset, region.end);
    }
    return offset;
  }

 private:
  // For a stretch of steps. Each list is sorted, with touching regions joined.
  struct Node {
    Regions sometime;
    Regions throughout;
  };

  static void unite(Regions& regions, Region added) {
    Region* first = std::ranges::lower_bound(regions, added.begin, {}, &Region::end);
    Region* last = std::ranges::upper_bound(first, regions.end(), added.end, {}, &Region::begin);
    if (first == last) {
      regions.insert(first, added);
      return;
    }
    *first = {std::min(added.begin, first->begin), std::max(added.end, (last - 1)->end)};
    regions.erase(first + 1, last);
  }

  template <class Visit>
  void descend(const Lifetime& life, size_t node, size_t begin, size_t end, const Visit& visit) {
    const auto first = static_cast<size_t>(life.first);
    const auto last = static_cast<size_t>(life.last);
    if (last < begin || first >= end) return;
    const bool covered = first <= begin && end <= last + 1;
    visit(nodes_[node], covered);
    if (covered) return;
    descend(life, 2 * node, begin, (begin + end) / 2, visit);
    descend(life, 2 * node + 1, (begin + end) / 2, end, visit);
  }

  size_t leaves_;
  std::vector<Node> nodes_;
  std::vector<Region> taken_;
};

// The bytes alive at each step.
std::vector<size_t> breadths(std::span<const Lifetime> buffers) {
  std::vector<size_t> alive(std::ranges::max(buffers, {}, &Lifetime::last).last + 2);
  for (const Lifetime& life : buffers) {
    alive[life.first] += aligned(life.bytes);
    alive[life.last + 1] -= aligned(life.bytes);
  }
  std::partial_sum(alive.begin(), alive.end(), alive.begin());
  return alive;
}

// The largest of any stretch of a list, from a tree whose leaves are the list.
class Maxima {
 public:
  explicit Maxima(const std::vector<size_t>& list) : nodes_(list.size()) {
    nodes_.insert(nodes_.end(), list.begin(), list.end());
    for (size_t i = list.size() - 1; i > 0; --i) nodes_[i] = std::max(nodes_[2 * i], nodes_[2 * i + 1]);
  }

  size_t during(const Lifetime& life) const {
    const size_t leaves = nodes_.size() / 2;
    size_t most = 0;
    for (size_t begin = leaves + life.first, end = leaves + life.last + 1; begin < end; begin /= 2, end /= 2) {
      if (begin % 2 == 1) most = std::max(most, nodes_[begin++]);
      if (end % 2 == 1) most = std::max(most, nodes_[--end]);
    }
    return most;
  }

 private:
  std::vector<size_t> nodes_;
};

using Priority = std::function<std::pair<size_t, size_t>(const Lifetime&)>;

// In order of falling priority, each as low as it fits.
MemoryPlan place(std::span<const Lifetime> buffers, int steps, const Priority& priority) {
  std::vector<size_t> order(buffers.size());
  std::iota(order.begin(), order.end(), 0);
  std::vector<Priority::result_type> keys(buffers.size());
  std::ranges::transform(buffers, keys.begin(), priority);
  std::ranges::stable_sort(order, std::greater{}, [&](size_t i) { return keys[i]; });

  MemoryPlan plan{.offsets = std::vector<size_t>(buffers.size())};
  Occupancy occupancy(steps);
  for (const size_t i : order) {
    const size_t offset = plan.offsets[i] = occupancy.lowest_gap(buffers[i]);
    occupancy.add(buffers[i], {offset, offset + aligned(buffers[i].bytes)});
    plan.arena_bytes = std::max(plan.arena_bytes, offset + aligned(buffers[i].bytes));
  }
  return plan;
}

}  // namespace

// No one order suits every graph. The largest first usually does. Others, such as those of the fullest steps first, are
// tried until one comes close.
MemoryPlan plan_memory(std::span<const Lifetime> buffers) {
  if (buffers.empty()) return {};
  const std::vector<size_t> alive = breadths(buffers);
  const size_t live_bytes = std::ranges::max(alive);
  const Maxima breadth(alive);
  const std::array<Priority, 4> priorities{
      [](const Lifetime& life) { return std::pair(life.bytes, 0); },
      [&](const Lifetime& life) { return std::pair(breadth.during(life), life.last - life.first); },
      [&](const Lifetime& life) { return std::pair(breadth.during(life), life.bytes); },
      [](const Lifetime& life) { return std::pair(life.last - life.first, life.bytes); },
  };
  MemoryPlan best;
  for (const Priority& priority : priorities) {
    MemoryPlan plan = place(buffers, static_cast<int>(alive.size()), priority);
    if (best.offsets.empty() || plan.arena_bytes < best.arena_bytes) best = std::move(plan);
    if (best.arena_bytes <= live_bytes + live_bytes / 16) break;
  }
  best.buffers.assign(buffers.begin(), buffers.end());
  best.live_bytes = live_bytes;
  return best;
}

}  // namespace sprat
