// The test programs' operator new, which counts its calls and can be made to fail. libsprat uses it too.
#pragma once

#include <cstdint>

namespace sprat::test {

// Of all threads.
int64_t allocation_count();
int64_t live_allocations();

// While it lives, `count` allocations in a row fail, on whichever threads, after `spared` more have succeeded.
class FailingAllocations {
 public:
  FailingAllocations(int64_t spared, int64_t count);
  FailingAllocations(const FailingAllocations&) = delete;
  FailingAllocations& operator=(const FailingAllocations&) = delete;
  ~FailingAllocations();
};

}  // namespace sprat::test
