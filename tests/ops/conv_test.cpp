// Convolutions and their windows.
#include "ops/windows/conv.hpp"
#include "tests/ops/calls.hpp"

namespace sprat::test {

TEST_CASE("Conv slides its kernel over pads, strides and dilations") {
  const Tensor x = floats({1, 1, 4}, {1, 2, 3, 4});
  const Tensor w = floats({1, 1, 2}, {1, 10});
  CHECK(run("Conv", {x, w, floats({100})}) == floats({1, 1, 3}, {121, 132, 143}));
  CHECK(run("Conv", {x, w}, {{"pads", Ints{1, 1}}, {"strides", Ints{2}}}) == floats({1, 1, 3}, {10, 32, 4}));
  CHECK(run("Conv", {x, w}, {{"dilations", Ints{2}}}) == floats({1, 1, 2}, {31, 42}));
  CHECK(run("Conv", {x, w}, {{"auto_pad", "SAME_UPPER"}}) == floats({1, 1, 4}, {21, 32, 43, 4}));
  CHECK(run("Conv", {x, w}, {{"auto_pad", "SAME_LOWER"}}) == floats({1, 1, 4}, {10, 21, 32, 43}));
}

TEST_CASE("groups keep their channels apart") {
  const Tensor x = floats({1, 4, 1, 1}, {1, 2, 3, 4});
  CHECK(run("Conv", {x, counting({2, 2, 1, 1})}, {{"group", 2}}) == floats({1, 2, 1, 1}, {2, 18}));
  CHECK(run("ConvTranspose", {x, counting({4, 2, 1, 1})}, {{"group", 2}}) == floats({1, 4, 1, 1}, {4, 7, 36, 43}));
}

TEST_CASE("ConvTranspose cuts or grows its output at the right end") {
  const std::vector<Input> inputs{floats({1, 1, 2}, {1, 2}), floats({1, 1, 3}, {1, 10, 100})};
  const auto with = [&](const char* name, Attribute value) {
    return run("ConvTranspose", inputs, {{"strides", Ints{2}}, {name, std::move(value)}});
  };
  CHECK(with("output_padding", Ints{1}) == floats({1, 1, 6}, {1, 10, 102, 20, 200, 0}));
  CHECK(with("output_shape", Ints{6}) == floats({1, 1, 6}, {1, 10, 102, 20, 200, 0}));
  CHECK(with("output_shape", Ints{4}) == floats({1, 1, 4}, {10, 102, 20, 200}));
  CHECK(with("auto_pad", "SAME_UPPER") == floats({1, 1, 4}, {1, 10, 102, 20}));
  CHECK(with("pads", Ints{2, 1}) == floats({1, 1, 2}, {102, 20}));
}

TEST_CASE("a padded Conv provably keeps a free size, and its bias is an Add") {
  const Dim n = Dim::symbol("n");
  const Lowered conv =
      lowered("Conv", {variable({1, 2, n}), counting({4, 2, 3}), counting({4})}, {{"pads", Ints{1, 1}}});
  CHECK(conv.shape() == Shape{1, 4, n});
  CHECK(conv.operators == "Conv Add");
}

TEST_CASE("convolutions that make no sense are refused") {
  const Tensor x = counting({1, 4, 5});
  const Tensor w = counting({2, 4, 3});
  CHECK_THROWS_WITH(run("Conv", {x, counting({2, 3, 3})}), says("has 4 channels, but the weights expect 3"));
  CHECK_THROWS_WITH(run("Conv", {x, w, counting({3})}), says("the bias"));
  CHECK_THROWS_WITH(run("Conv", {x, w}, {{"strides", Ints{0}}}), says("strides"));
  CHECK_THROWS_WITH(run("Conv", {x, w}, {{"group", 0}}), says("groups"));
  CHECK_THROWS_WITH(run("Conv", {x, w}, {{"dilations", Ints{3}}}), says("spans 7 positions"));
}

}  // namespace sprat::test
