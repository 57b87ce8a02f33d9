#include "backends/cpu/weights.hpp"

#include <algorithm>
#include <catch2/catch_test_macros.hpp>

#include "backends/cpu/thread_pool.hpp"

namespace sprat::cpu {
namespace {

TEST_CASE("allocating weights leaves those before untouched") {
  ThreadPool pool(2);
  Weights weights(pool);
  std::vector<std::span<std::byte>> all;
  for (const int64_t floats : {1, 5 << 20, 0, 12 << 20, 20 << 20, 3, 3 << 20}) {
    std::ranges::fill(all.emplace_back(weights.allocate(floats)->data, floats * sizeof(float)), std::byte{7});
  }
  for (const auto bytes : all) CHECK(std::ranges::count(bytes, std::byte{7}) == std::ssize(bytes));
}

}  // namespace
}  // namespace sprat::cpu
