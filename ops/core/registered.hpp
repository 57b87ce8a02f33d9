// Lists to which each source file adds its own entries, so that a new operator, rule or kernel edits no other file.
//
//   const Registered<Kernel> kernels{{"cpu-pool", pool_kernel}};
//
// Nothing refers to such a file, so a program must link its library whole: see `sprat_link_whole` in cmake/.
#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <vector>

namespace sprat {

// Says which is asked first, of entries that may take the same node. Between equals, their names decide.
enum class Preference : uint8_t { first, usual, last };

template <class Entry>
class Registered {
 public:
  // Only for a constant at namespace scope, so that the list is complete before anything reads it.
  Registered(std::initializer_list<Entry> added) {
    for (const Entry& entry : added) {
      entries().insert(std::ranges::upper_bound(entries(), entry.order(), {}, &Entry::order), entry);
    }
  }

  // Sorted by `Entry::order`, and so the same however the files were linked.
  static std::span<const Entry> all() { return entries(); }

 private:
  static std::vector<Entry>& entries() {
    static std::vector<Entry> list;
    return list;
  }
};

}  // namespace sprat
