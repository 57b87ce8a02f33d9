// The buffers of a binding while it is made: when each is alive, and which may take another's place.
#pragma once

#include "backends/queue.hpp"
#include "runtime/bind/memory_plan.hpp"

namespace sprat {

class BufferTable {
 public:
  // It hands out those of an earlier binding again, in the same order. Each of so many values has one of its own.
  BufferTable(Schedule& schedule, std::deque<Buffer> earlier, int values);

  // All three are dense. Only the last is planned into the arena.
  View of_value(int value, Element element, const Extents& extents, std::byte* data = nullptr);
  View outside(Element element, const Extents& extents);
  View planned(Element element, const Extents& extents, const Extents& order, int step);
  Buffer* planned(size_t bytes, int step);
  size_t count() const { return count_; }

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
  std::span<const std::pair<int, int>> merged_steps() const { return merged_; }

  // Fills in the schedule's arena. `memory` stays as it is if it was planned for the same lifetimes.
  void plan(size_t alignment, MemoryPlan& memory);

 private:
  struct Entry {
    Lifetime life;
    bool unplanned = false;
    absl::InlinedVector<int, 2> offers;  // The entries whose place it may take.
  };

  Buffer* next(Buffer contents);
  bool is_whole(const View& view) const;
  void stretch_over_merged_steps(Entry& entry) const;

  Schedule& schedule_;
  size_t count_;
  std::vector<Entry> entries_;
  std::vector<std::pair<int, int>> merged_;  // Ascending.
};

}  // namespace sprat
