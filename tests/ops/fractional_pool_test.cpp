// Fractional pooling and its gradient.
#include "ops/windows/fractional_pool.hpp"

#include "tests/ops/calls.hpp"
#include "tests/support/gradients.hpp"

namespace sprat::test {
namespace {

using Reals = std::vector<float>;

Lowered pooled(const Input& x, Attributes attributes) {
  attributes.insert({{"pooling_ratio", Reals{1.5F, 1.5F}}, {"deterministic", 1}, {"seed", 7}});
  return lowered("ai.sprat.FractionalPool", {x}, attributes, newest_opset, 3);
}

Tensor sequence(int axis, const Ints& sizes, bool pseudo_random, const Ints& seeds) {
  return evaluate(PoolingSequence{axis, {1.5F, 1.5F}, pseudo_random}, std::array{ints(sizes), ints(seeds)});
}

Tensor row(const std::vector<int32_t>& values) { return Tensor::of({1, 1, 1, std::ssize(values)}, values); }

}  // namespace

TEST_CASE("fractional sequences follow from Philox's known first block") {
  // The block is 6627e8d5 e169c58d bc57ac4c 9b00dbd8, which is 1 mod 4, 2 mod 3 and 0 mod 2.
  // So the widths 2 2 1 1 stay, become 2 1 1 2, and stay.
  CHECK(sequence(0, {6, 6}, false, {0, 0}) == ints({0, 2, 3, 4, 6}));
  // U is 0x7e8d5e169c58d / 2^52 = 0.494, and both bounds are 1, so the cuts are ceil(1.5 (i + 0.494)) - 1.
  CHECK(sequence(0, {6, 6}, true, {0, 0}) == ints({0, 2, 3, 5, 6}));
}

TEST_CASE("fractional sequences depend on both seeds, and the columns' on the rows' words") {
  const Ints seeds{-5, (int64_t{3} << 32) + 9};
  CHECK(sequence(0, {14, 16}, false, seeds) == ints({0, 1, 3, 4, 6, 8, 9, 10, 12, 14}));
  CHECK(sequence(1, {14, 16}, false, seeds) == ints({0, 2, 3, 5, 7, 9, 11, 13, 14, 15, 16}));
  CHECK(sequence(0, {14, 16}, true, seeds) == ints({0, 2, 4, 5, 7, 9, 10, 12, 13, 14}));
  CHECK(sequence(1, {14, 16}, true, seeds) == ints({0, 2, 3, 5, 6, 8, 10, 11, 13, 14, 16}));
}

TEST_CASE("FractionalPool takes the maximum or the mean of each cell") {
  const auto pool = [](const Tensor& x, FractionalPool op) {
    return evaluate(op, std::array{x, ints({0, x.extents()[2]}), ints({0, 2, 3, 5})});
  };
  using enum FractionalPool::Mode;
  const Tensor x = counting({1, 1, 2, 5});
  CHECK(pool(x, {max}) == floats({1, 1, 1, 3}, {6, 7, 9}));
  CHECK(pool(x, {max, true}) == floats({1, 1, 1, 3}, {7, 8, 9}));
  CHECK(pool(x, {avg}) == floats({1, 1, 1, 3}, {3, 4.5, 6}));
  CHECK(pool(x, {avg, true}) == floats({1, 1, 1, 3}, {3.5, 5, 6}));
  CHECK(pool(row({-1, -2, 9, 1, 2}), {avg}) == row({-1, 9, 1}));
  constexpr int64_t top = std::numeric_limits<int64_t>::max();
  const Tensor large = ints({top - 1, top, 0, top, top}).reshaped({1, 1, 1, 5});
  CHECK(pool(large, {max}) == ints({top, 0, top}).reshaped({1, 1, 1, 3}));
  CHECK(pool(large, {avg}) == ints({top - 1, 0, top}).reshaped({1, 1, 1, 3}));
}

TEST_CASE("FractionalPool divides sizes by ratios in float32") {
  // In float64, 11 over this ratio is just below 10.
  CHECK(pooled(variable({0, 2, 11, 7}), {{"pooling_ratio", Reals{1.1F, 2}}}).shape() == Shape{0, 2, 10, 3});
}

TEST_CASE("FractionalPoolGrad agrees with finite differences") {
  for (int seed = 0; seed < 16; ++seed) {
    INFO("seed " << seed);
    Random random(seed);
    const Attributes cells{{"mode", seed % 2 == 0 ? "max" : "avg"}, {"overlapping", seed / 2 % 2}};
    Attributes all = cells;
    all.insert({{"seed2", seed},
                {"pseudo_random", seed / 4 % 2},
                {"pooling_ratio", Reals{random.one_of({1.0F, 1.4F, 2.5F}), random.one_of({1.2F, 1.7F, 3.0F})}}});
    const Ints shape{random.between(1, 2), 2, random.between(3, 8), random.between(3, 8)};
    const Tensor x = random.tensor(Extents(shape.begin(), shape.end()), -1, 1, Element::f64);
    const Lowered y = pooled(x, all);
    const Tensor dy = random.tensor(y.tensor().extents(), -1, 1, Element::f64);
    check_gradient([&](const Tensor& moved) { return pooled(moved, all).tensor(); }, x, dy,
                   run("ai.sprat.FractionalPoolGrad", {dy, y.tensor(1), y.tensor(2), ints(shape), x}, cells));
  }
}

TEST_CASE("FractionalPoolGrad of integers truncates only at the end") {
  const std::vector<Input> inputs{row({3, -1}), ints({0, 1}), ints({0, 1, 3}), ints({1, 1, 1, 3}), row({1, 4, 4})};
  const auto gradient = [&](const std::string& mode) {
    return run("ai.sprat.FractionalPoolGrad", inputs, {{"mode", mode}, {"overlapping", 1}});
  };
  CHECK(gradient("avg") == row({1, 1, 0}));
  CHECK(gradient("max") == row({0, 2, 0}));
  CHECK(run("ai.sprat.FractionalPoolGrad", {row({1, 1}), inputs[1], inputs[2], inputs[3]},
            {{"mode", "avg"}, {"overlapping", 1}}) == row({0, 1, 0}));
}

TEST_CASE("FractionalPool refuses what is invalid") {
  const Fact x = variable({1, 1, 6, 6});
  CHECK_THROWS_WITH(pooled(x, {{"pooling_ratio", Reals{0.9F, 2}}}), says("at least 1"));
  CHECK_THROWS_WITH(pooled(x, {{"pooling_ratio", Reals{2, nan}}}), says("at least 1"));
  CHECK_THROWS_WITH(pooled(x, {{"pooling_ratio", Reals{2}}}), says("2 entries"));
  CHECK_THROWS_WITH(pooled(x, {{"pooling_ratio", Reals{2, 7}}}), says("leaves nothing of axis 3"));
  CHECK_THROWS_WITH(pooled(x, {{"deterministic", 0}}), says("unless 'deterministic'"));
  CHECK_THROWS_WITH(pooled(variable({1, 6, 6}), {}), says("rank 4"));
  CHECK_THROWS_WITH(pooled(variable({1, 1, 6, 6}, Element::u8), {}), says("a float, int32 or int64"));
}

TEST_CASE("FractionalPoolGrad refuses what is invalid") {
  const auto refuses = [](const Input& columns, const Input& x, const std::string& part) {
    const Fact dy = variable({1, 1, 1, 2});
    CHECK_THROWS_WITH(lowered("ai.sprat.FractionalPoolGrad", {dy, ints({0, 1}), columns, ints({1, 1, 1, 4}), x}),
                      says(part));
  };
  const Fact x = variable({1, 1, 1, 4});
  for (const Ints& bad : {Ints{1, 2, 4}, Ints{0, 4, 4}, Ints{0, 9, 4}, Ints{0, 2, 3}}) {
    refuses(ints(bad), x, "rise strictly from 0 to 4");
  }
  refuses(ints({0, 1, 2, 4}), x, "the pool's output has [1, 1, 1, 3]");
  refuses(ints({}), x, "cannot have 0 entries");
  refuses(floats({0, 2, 4}), x, "an int64 vector");
  refuses(ints({0, 2, 4}), {}, "needs the input X");
  refuses(ints({0, 2, 4}), variable({1, 1, 1, 5}), "but x_shape is [1, 1, 1, 4]");
}

}  // namespace sprat::test
