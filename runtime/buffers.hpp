// The buffers of a binding while it is made: when each is alive, and which may take another's place.
#pragma once

#include "runtime/binding.hpp"
#include "runtime/memory_plan.hpp"

namespace sprat {

class BufferTable {
 public:
  explicit BufferTable(Binding& binding) : binding_(binding) {}

  // Both are dense. Only the second is planned into the arena.
  View outside(Element element, const Extents& extents, std::byte* data = nullptr);
  View planned(Element element, const Extents& extents, const Extents& order, int step);

  void use(const View& view, int step);
  // Lets `output` take the place of `input`, if it turns out that no later step reads that.
  void offer(const View& input, const View& output, int step);
  // If `view` is all of a planned buffer in row-major order, takes that out of the arena for a run to provide.
  bool export_whole(const View& view);

  // Fills in the binding's arena.
  void plan();

 private:
  struct Entry {
    Lifetime life;
    bool exported = false;
    absl::InlinedVector<int, 2> offers;  // The entries whose place it may take.
  };

  bool is_whole(const View& view) const;

  Binding& binding_;
  std::vector<Entry> entries_;
};

}  // namespace sprat
