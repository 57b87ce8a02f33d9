#include "runtime/bind/memory_plan.hpp"

#include <catch2/catch_test_macros.hpp>

#include "tests/support/tensors.hpp"

namespace sprat::test {
namespace {

TEST_CASE("buffers that are alive together never overlap") {
  for (int seed = 0; seed < 50; ++seed) {
    Random random(seed);
    std::vector<Lifetime> lives(seed == 0 ? 2000 : random.between(1, 60));  // So many cut the search for gaps short.
    for (Lifetime& life : lives) {
      life = {static_cast<size_t>(random.between(0, 5000)), static_cast<int>(random.between(0, 40))};
      life.last = life.first + static_cast<int>(random.between(0, random.one_of({2, 30})));
    }
    const MemoryPlan plan = plan_memory(lives);
    REQUIRE(plan.live_bytes <= plan.arena_bytes);
    for (size_t i = 0; i < lives.size(); ++i) {
      REQUIRE(plan.offsets[i] % 64 == 0);
      REQUIRE(plan.offsets[i] + lives[i].bytes <= plan.arena_bytes);
      int overlaps = 0;
      for (size_t j = 0; j < i; ++j) {
        const bool apart_in_time = lives[i].last < lives[j].first || lives[j].last < lives[i].first;
        const size_t shared_end = std::min(plan.offsets[i] + lives[i].bytes, plan.offsets[j] + lives[j].bytes);
        if (!apart_in_time && shared_end > std::max(plan.offsets[i], plan.offsets[j])) ++overlaps;
      }
      REQUIRE(overlaps == 0);
    }
  }
}

TEST_CASE("a chain needs room for two of its links") {
  std::vector<Lifetime> lives(1000);
  for (int i = 0; i < 1000; ++i) lives[i] = {640, i, i + 1};
  const MemoryPlan plan = plan_memory(lives);
  CHECK(plan.arena_bytes == 1280);
  CHECK(plan.live_bytes == 1280);
}

}  // namespace
}  // namespace sprat::test
