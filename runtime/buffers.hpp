// The buffers of a binding while it is made: when each is alive, and which may take another's place.
#pragma once

#include "backends/queue.hpp"
#include "runtime/memory_plan.hpp"

namespace sprat {

class BufferTable {
 public:
  explicit BufferTable(Schedule& schedule) : schedule_(schedule) {}

  // Both are dense. Only the second is planned into the arena.
  View outside(Element element, const Extents& extents, std::byte* data = nullptr);
  View planned(Element element, const Extents& extents, const Extents& order, int step);

  void use(const View& view, int step);
  // Lets `output` take the place of `input`, if it turns out that no later step reads that.
  void offer(const View& input, const View& output, int step);
  // If `view` is all of a planned buffer in row-major order, takes that out of the arena for a run to provide.
  bool export_whole(const View& view);

  // Whether the buffer has this size, and is written at step `first` and last read at step `last`.
  bool lives_only(const Buffer& buffer, size_t bytes, int first, int last) const;
  void drop(const Buffer& buffer) { entries_[buffer.planned].unplanned = true; }
  // These steps run interleaved, so whatever is alive in one is alive in all, and none may work in place.
  void merge_steps(int first, int last) { merged_.push_back({first, last}); }

  // Fills in the schedule's arena. Returns the most bytes that are alive at once.
  size_t plan(size_t alignment);

 private:
  struct Entry {
    Lifetime life;
    bool unplanned = false;
    absl::InlinedVector<int, 2> offers;  // The entries whose place it may take.
  };

  bool is_whole(const View& view) const;
  void stretch_over_merged_steps(Entry& entry) const;

  Schedule& schedule_;
  std::vector<Entry> entries_;
  std::vector<std::pair<int, int>> merged_;  // Ascending.
};

}  // namespace sprat
