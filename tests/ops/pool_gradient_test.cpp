// The gradients of pools over sliding windows, and the adaptive pool.
#include "ops/gradients/pool.hpp"
#include "tests/ops/calls.hpp"
#include "tests/support/gradients.hpp"

namespace sprat::test {
namespace {

struct Sliding {
  Extents input;
  Attributes window;
};

Sliding random_sliding(Random& random) {
  const int64_t rank = random.between(1, 3);
  Extents input{random.between(1, 2), random.between(1, 2)};
  Ints kernel;
  Ints strides;
  Ints dilations;
  Ints pads(2 * rank);
  for (int64_t axis = 0; axis < rank; ++axis) {
    kernel.push_back(random.between(1, rank == 3 ? 2 : 3));
    strides.push_back(random.between(1, 3));
    dilations.push_back(random.between(1, 2));
    pads[axis] = random.between(0, kernel[axis] - 1);
    pads[rank + axis] = random.between(0, kernel[axis] - 1);
    input.push_back((kernel[axis] - 1) * dilations[axis] + random.between(1, 5 - rank));
  }
  Attributes window{{"kernel_shape", kernel}, {"strides", strides}, {"dilations", dilations}};
  if (random.chance(0.3)) {
    window["auto_pad"] = random.one_of({"SAME_UPPER", "SAME_LOWER", "VALID"});
  } else {
    window["pads"] = pads;
  }
  return {input, window};
}

void check_pool_gradient(const std::string& pool, const Attributes& more) {
  for (int seed = 0; seed < 12; ++seed) {
    INFO(pool << " with seed " << seed);
    Random random(seed);
    Sliding problem = random_sliding(random);
    problem.window.insert(more.begin(), more.end());
    const auto forward = [&](const Tensor& x) { return run(pool, {x}, problem.window); };
    const Tensor x = random.tensor(problem.input, -1, 1, Element::f64);
    const Tensor dy = random.tensor(forward(x).extents(), -1, 1, Element::f64);
    check_gradient(forward, x, dy, run("ai.sprat." + pool + "Grad", {x, dy}, problem.window), 1e-5);
  }
}

Tensor signal(const std::vector<float>& values) { return floats({1, 1, std::ssize(values)}, values); }

}  // namespace

TEST_CASE("pool gradients agree with finite differences") {
  check_pool_gradient("MaxPool", {});
  for (const int64_t with_pads : {0, 1}) check_pool_gradient("AveragePool", {{"count_include_pad", with_pads}});
  for (const int64_t p : {1, 2, 3}) check_pool_gradient("LpPool", {{"p", p}});
}

TEST_CASE("MaxPoolGrad gives all to the first of equal maxima") {
  const Attributes pairs{{"kernel_shape", Ints{2}}};
  CHECK(run("ai.sprat.MaxPoolGrad", {signal({1, 5, 5, -inf, -inf}), signal({1, 2, 4, 8})}, pairs) ==
        signal({0, 3, 4, 8, 0}));
  const Tensor x = floats({1, 1, 2, 2}, {0, 7, 7, 7});
  CHECK(run("ai.sprat.MaxPoolGrad", {x, floats({1, 1, 1, 1}, {3})}, {{"kernel_shape", Ints{2, 2}}}) ==
        floats({1, 1, 2, 2}, {0, 3, 0, 0}));
}

TEST_CASE("a window that holds only pads adds nothing to a gradient") {
  Attributes window{{"kernel_shape", Ints{2}}, {"pads", Ints{2, 0}}};
  const std::vector<Input> inputs{signal({3, -4}), signal({100, 2, 10})};
  CHECK(run("ai.sprat.MaxPoolGrad", inputs, window) == signal({12, 0}));
  CHECK(run("ai.sprat.AveragePoolGrad", inputs, window) == signal({7, 5}));
  check_close(run("ai.sprat.LpPoolGrad", inputs, window), signal({8, -8}));
  window["count_include_pad"] = 1;
  CHECK(run("ai.sprat.AveragePoolGrad", inputs, window) == signal({6, 5}));
}

TEST_CASE("LpPoolGrad gives zeros nothing, and survives powers that overflow") {
  const auto gradient = [](const Tensor& x, int64_t p) {
    return run("ai.sprat.LpPoolGrad", {x, signal({2})}, {{"kernel_shape", Ints{3}}, {"p", p}});
  };
  CHECK(gradient(signal({0, 0, 0}), 2) == signal({0, 0, 0}));
  CHECK(gradient(signal({-3, 0, 5}), 1) == signal({-2, 0, 2}));
  check_close(gradient(signal({1, -1e30F, 5}), 400), signal({0, -2, 0}));
}

TEST_CASE("pool gradients keep free sizes, empty batches and float16") {
  const Dim size = Dim::symbol();
  const Attributes pairs{{"kernel_shape", Ints{2}}};
  const Lowered free = lowered("ai.sprat.AveragePoolGrad", {variable({1, 3, size}), variable({1, 3, size - 1})}, pairs);
  CHECK(free.shape() == Shape{1, 3, size});
  CHECK(run("ai.sprat.MaxPoolGrad", {counting({0, 2, 4}), counting({0, 2, 3})}, pairs) == counting({0, 2, 4}));
  const Tensor half =
      run("ai.sprat.MaxPoolGrad", {counting({1, 1, 3}, Element::f16), counting({1, 1, 2}, Element::f16)}, pairs);
  CHECK(half.element() == Element::f16);
  CHECK(half.get<float>(2) == 1);
}

TEST_CASE("pool gradients refuse what is invalid") {
  const auto refuses = [](const Fact& x, const Fact& dy, Attributes attributes, const std::string& part) {
    attributes.insert({"kernel_shape", Ints{2}});
    CHECK_THROWS_WITH(lowered("ai.sprat.LpPoolGrad", {x, dy}, attributes), says(part));
  };
  const Fact x = variable({1, 1, 4});
  const Fact dy = variable({1, 1, 3});
  refuses(x, x, {}, "the pool's output has [1, 1, 3]");
  refuses(x, variable({1, 3}), {}, "dY has the shape [1, 3]");
  refuses(x, variable({1, 1, 3}, Element::f64), {}, "one type");
  refuses(variable({1, 1, 4}, Element::i32), variable({1, 1, 3}, Element::i32), {}, "must be a float");
  refuses(x, dy, {{"p", 0}}, "at least 1");
  refuses(x, dy, {{"ceil_mode", 0}}, "ceil_mode");
  refuses(x, dy, {{"pads", Ints{0, 0}}, {"auto_pad", "VALID"}}, "both given");
  refuses(x, dy, {{"pads", Ints{-1, 1}}}, "pads before");
  refuses(x, dy, {{"kernel_shape", Ints{5}}}, "the window spans 5");
  refuses(variable({1, 1, 0}), variable({1, 1, 0}), {{"auto_pad", "SAME_UPPER"}}, "no window fits");
}

TEST_CASE("AdaptivePool's windows all have one size") {
  const Tensor x = signal({5, 1, 3, 2, 10});
  CHECK(run("ai.sprat.AdaptivePool", {x, ints({3})}) == signal({5, 3, 10}));
  CHECK(run("ai.sprat.AdaptivePool", {x, ints({3})}, {{"mode", "avg"}}) == signal({3, 2, 5}));
  CHECK(run("ai.sprat.AdaptivePool", {counting({1, 1, 4, 4}, Element::i8), ints({2, 1})}) ==
        Tensor::of<int8_t>({1, 1, 2, 1}, {7, 15}));
}

TEST_CASE("AdaptivePool becomes a plain pool once its spatial sizes are known") {
  const Dim free = Dim::symbol();
  CHECK(lowered("ai.sprat.AdaptivePool", {variable({free, 3, 9}), ints({2})}).operators == "MaxPool");
  CHECK(lowered("ai.sprat.AdaptivePool", {variable({free, 3, 9}), ints({1})}).operators == "ReduceMax");
  const Lowered adaptive = lowered("ai.sprat.AdaptivePool", {variable({1, 3, free}), ints({2})});
  CHECK(adaptive.operators == "AdaptivePool");
  CHECK(adaptive.shape() == Shape{1, 3, 2});
}

TEST_CASE("a pool's gradient checks X against its sizes, which a compiled file gives apart") {
  const PoolGrad op{.kind = PoolGrad::Kind::max, .window = {{1}, {1}, {1}, {0}, {0}}};
  const std::vector inputs{counting({1, 1, 4}), ints({1, 1, 4}), counting({1, 1, 2})};
  CHECK_THROWS_WITH(evaluate(op, inputs), says("X does not have the shape [1, 1, 4]"));
}

TEST_CASE("AdaptivePool refuses what is invalid") {
  const auto refuses = [](Element element, const Ints& sizes, const std::string& mode, const std::string& part) {
    CHECK_THROWS_WITH(lowered("ai.sprat.AdaptivePool", {variable({1, 1, 4}, element), ints(sizes)}, {{"mode", mode}}),
                      says(part));
  };
  refuses(Element::f32, {5}, "max", "between 1 and that of X");
  refuses(Element::f32, {0}, "max", "between 1 and that of X");
  refuses(Element::f32, {2, 2}, "max", "must have 1 entries");
  refuses(Element::f32, {2}, "sum", "'max', 'avg'");
  refuses(Element::u8, {2}, "avg", "must be a float");
}

TEST_CASE("MaxPool of bytes gives the lowest for a window that holds only pads") {
  const Tensor x = Tensor::of<int8_t>({1, 1, 2}, {-7, 127});
  CHECK(run("MaxPool", {x}, {{"kernel_shape", Ints{2}}, {"pads", Ints{2, 0}}}) ==
        Tensor::of<int8_t>({1, 1, 3}, {-128, -7, 127}));
}

}  // namespace sprat::test
