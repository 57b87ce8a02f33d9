// Pools.
#include "ops/windows/pool.hpp"
#include "tests/ops/calls.hpp"

namespace sprat::test {

TEST_CASE("rounding up adds a window that sticks out, but none that starts in the pads") {
  Attributes window{{"kernel_shape", Ints{2}}, {"strides", Ints{2}}, {"ceil_mode", 1}};
  const Tensor x = floats({1, 1, 3}, {2, 4, 6});
  CHECK(run("MaxPool", {x}, window) == floats({1, 1, 2}, {4, 6}));
  window["count_include_pad"] = 1;
  CHECK(run("AveragePool", {x}, window) == floats({1, 1, 2}, {3, 6}));
  window["pads"] = Ints{1, 1};
  CHECK(run("AveragePool", {x}, window) == floats({1, 1, 2}, {1, 5}));
  window["count_include_pad"] = 0;
  CHECK(run("AveragePool", {x}, window) == floats({1, 1, 2}, {2, 5}));
}

TEST_CASE("a dilated window counts what it overhangs among its pads") {
  const Attributes window{{"kernel_shape", Ints{2}},
                          {"strides", Ints{2}},
                          {"dilations", Ints{2}},
                          {"ceil_mode", 1},
                          {"count_include_pad", 1}};
  CHECK(run("AveragePool", {floats({1, 1, 4}, {2, 4, 6, 8})}, window) == floats({1, 1, 2}, {4, 3}));
}

TEST_CASE("MaxPool ignores pads and keeps NaN") {
  const Attributes window{{"kernel_shape", Ints{2}}, {"pads", Ints{1, 0}}};
  check_close(run("MaxPool", {floats({1, 1, 3}, {-1, nan, 5})}, window), floats({1, 1, 3}, {-1, nan, nan}));
}

TEST_CASE("MaxPool's indices follow the storage order") {
  const Tensor x = floats({1, 2, 2, 3}, {0, 9, 0, 0, 0, 9, 0, 0, 0, 9, 0, 0});
  const auto indices = [&](int64_t order) {
    return lowered("MaxPool", {x}, {{"kernel_shape", Ints{2, 3}}, {"storage_order", order}}, newest_opset, 2).tensor(1);
  };
  CHECK(indices(0) == ints({1, 9}).reshaped({1, 2, 1, 1}));
  CHECK(indices(1) == ints({2, 7}).reshaped({1, 2, 1, 1}));
}

TEST_CASE("a window's taps must be countable") {
  const Attributes window{{"kernel_shape", Ints(3, INT32_MAX)}, {"auto_pad", "SAME_LOWER"}};
  CHECK_THROWS_WITH(run("MaxPool", {counting({1, 1, 2, 2, 2})}, window), says("overflows"));
}

}  // namespace sprat::test
