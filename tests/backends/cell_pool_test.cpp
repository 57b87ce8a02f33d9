// The kernels of pool gradients, of the places of maxima, and of fractional and adaptive pools.
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "ops/gradients/pool.hpp"
#include "ops/movement/movement.hpp"
#include "ops/named.hpp"
#include "ops/shape_rules.hpp"
#include "ops/windows/adaptive_pool.hpp"
#include "ops/windows/fractional_pool.hpp"
#include "tests/backends/harness.hpp"
#include "tests/support/subject.hpp"

namespace sprat::test {
namespace {

// Few different values, so that maxima tie and norms meet zeros. Sixteen bits hold them all.
Trial coarse_trial(const std::string& kernel, Random& random) {
  const auto input = [&random](const Fact& fact) {
    const Tensor tensor(fact.element, fact.shape.extents());
    for (int64_t i = 0; i < tensor.count(); ++i) tensor.set(i, static_cast<double>(random.between(-4, 4)) / 4);
    return tensor;
  };
  return {.kernel = kernel, .input = input, .gpu = {.kernel = kernel, .precisions = {Element::f32, Element::f16}}};
}

Value laid_out_input(Builder& b, Random& random, const Extents& extents) {
  if (random.chance(0.6)) return scattered_input(b, random, extents);
  Extents axes = joined({0, extents.rank() - 1}, between(all_axes(extents.rank()), 1, extents.rank() - 1));
  return transpose(b.input(Shape(joined(joined({extents[0]}, spatial(extents)), {extents[1]}))), axes);
}

// The first spatial axis is long enough for several bands. Some windows hold only pads.
std::pair<Window, Extents> random_windows(Random& random) {
  const int64_t rank = random.between(1, 3);
  Window window;
  Extents input{random.between(1, 2), random.one_of({1, 3, 8, 13, 21})};
  for (int axis = 0; axis < rank; ++axis) {
    window.kernel.push_back(random.between(1, rank == 3 ? 3 : 4));
    window.strides.push_back(random.between(1, 3));
    window.dilations.push_back(random.one_of({1, 1, 2}));
    window.pads_before.push_back(random.one_of({0, 0, 1, 1, 4}));
    window.pads_after.push_back(random.one_of({0, 0, 1, 2}));
    input.push_back(window.span(axis) + random.between(0, axis == 0 ? 40 : (rank == 3 ? 3 : 20)));
  }
  if (random.chance(0.2)) window.padding = Window::Padding::same_lower;
  if (random.chance(0.2)) {  // Each pixel lies in one window.
    window = {window.kernel, window.kernel, Extents(rank, 1), Extents(rank, 0), Extents(rank, 0)};
    for (int axis = 0; axis < rank; ++axis) input[2 + axis] -= input[2 + axis] % window.kernel[axis];
  }
  return {window, input};
}

// Even cuts, or one tall cell among thin ones.
Extents random_sequence(Random& random, int64_t size) {
  const int64_t gap = random.chance(0.3) ? size * 3 / 4 : 0;
  Extents sequence{0};
  for (int64_t cut = gap + random.between(1, 3); cut < size; cut += random.between(1, 3)) sequence.push_back(cut);
  sequence.push_back(size);
  return sequence;
}

// The test runs once for each.
Options each_device() {
  const Place place = GENERATE(Place::cpu, Place::gpu);
  if (place == Place::gpu) require_gpu();
  return {.threads = 2, .place = place};
}

}  // namespace

TEST_CASE("pool gradients match the reference") {
  for_seeds(96, [turn = 0](Random& random) mutable {
    const auto kind = static_cast<PoolGrad::Kind>(turn++ % 4);
    check_kernel(coarse_trial("cell pool", random), [&](Builder& b) {
      const auto [window, input] = random_windows(random);
      const PoolGrad op{kind, window, random.one_of({1, 2, 2, 3, 6})};
      const Extents pooled = window.output_shape({Element::f32, Shape(input)}, input[1]).extents();
      Values inputs{laid_out_input(b, random, pooled), b.list(input)};
      if (op.reads_x()) inputs.push_back(laid_out_input(b, random, input));
      return emit(op, inputs);
    });
  });
}

TEST_CASE("the gradient of a maximum matches the reference on planes, also where windows partition them") {
  for_seeds(40, [](Random& random) {
    check_cpu_kernel(coarse_trial("by winners", random), [&](Builder& b) {
      const int rank = static_cast<int>(random.between(1, 3));
      const bool partitions = random.chance(0.4);
      const int64_t side = partitions ? 2 : random.between(2, 4);
      const Extents pads(rank, partitions ? 0 : random.between(0, side - 1));
      const Window window{Extents(rank, side), Extents(rank, partitions ? 2 : random.between(1, 2)),
                          Extents(rank, partitions ? 1 : random.between(1, 2)), pads, pads};
      Extents input{1, random.between(1, rank == 3 ? 2 : 5)};
      for (int axis = 1; axis < rank; ++axis) input.push_back(2 * random.between(4, rank == 3 ? 5 : 40));
      input.push_back(partitions ? 2 * random.between(5, 20) : random.between(15, 40));
      const Shape pooled = window.output_shape({Element::f32, Shape(input)}, input[1]);
      const Value x = apply(Function::log, relu(b.input(Shape(input))));  // Some windows are all negative infinity.
      return emit(PoolGrad{PoolGrad::Kind::max, window}, {b.input(pooled), b.list(input), x});
    });
  });
}

TEST_CASE("the gradient of a norm survives powers beyond float32") {
  for (const int64_t p : {2, 5}) {
    for (const double scale : {1e30, 1e-30}) {
      check_kernel({.kernel = "cell pool", .gpu = {.precisions = {Element::f32}}}, [&](Builder& b) {
        return emit(PoolGrad{PoolGrad::Kind::norm, square_window(2), p},
                    {b.input({1, 8, 3, 3}), b.list({1, 8, 4, 4}), b.input({1, 8, 4, 4}) * scale});
      });
    }
  }
}

TEST_CASE("the places of maxima match the reference") {
  for_seeds(24, [](Random& random) {
    check_cpu_kernel(coarse_trial("cell pool", random), [&](Builder& b) {
      auto [window, input] = random_windows(random);
      window.round_up = window.padding == Window::Padding::given && random.chance(0.3);
      // The logarithm makes NaN and negative infinity.
      return emit(MaxPoolIndices{window}, {apply(Function::log, laid_out_input(b, random, input) + 0.75)});
    });
  });
}

TEST_CASE("fractional pools and their gradients match the reference") {
  for_seeds(32, [turn = 0](Random& random) mutable {
    const auto mode = static_cast<FractionalPool::Mode>(turn++ % 2);
    check_kernel(coarse_trial("cell pool", random), [&](Builder& b) {
      const Extents input{random.between(1, 2), random.one_of({1, 5, 16, 19}), random.between(1, 60),
                          random.between(1, 30)};
      const bool overlapping = random.chance(0.5);
      const Value x = laid_out_input(b, random, input);
      const Value rows = b.list(random_sequence(random, input[2]));
      const Value columns = b.list(random_sequence(random, input[3]));
      const Value y = b.output(emit(FractionalPool{mode, overlapping}, {x, rows, columns}));
      const Value dy = laid_out_input(b, random, y.shape().extents());
      return emit(FractionalPoolGrad{mode, overlapping}, {dy, rows, columns, b.list(input), x});
    });
  });
}

TEST_CASE("adaptive pools match the reference") {
  for_seeds(16, [](Random& random) {
    check_kernel(coarse_trial("pool", random), [&](Builder& b) {
      const Extents input = random_windows(random).second;
      Extents sizes = spatial(input);
      for (int64_t& size : sizes) size = random.between(1, size);
      return emit(AdaptivePool{random.one_of({Pool::Kind::max, Pool::Kind::average})},
                  {laid_out_input(b, random, input), b.list(sizes)});
    });
  });
  Random random(1);
  check_kernel(coarse_trial("pool", random), [](Builder& b) {
    return emit(AdaptivePool{Pool::Kind::average}, {b.input({1, 1, 70000}), b.list({1})});
  });
}

TEST_CASE("adaptive and fractional pools and pool gradients follow the sizes of each run") {
  const Subject subject(
      [](Builder& b) {
        const Value x = b.input({Dim::symbol(), 4, Dim::symbol(), Dim::symbol()});
        b.output(apply_own("AdaptivePool", {x, b.input({2}, Element::i64)}, {{"mode", "avg"}})[0]);
        b.output(apply_own("AveragePoolGrad", {x, x},
                           {{"kernel_shape", std::vector<int64_t>{2, 3}}, {"auto_pad", "SAME_UPPER"}})[0]);
        const Attributes seeded{{"pooling_ratio", std::vector{1.4F, 2.0F}}, {"deterministic", 1}, {"seed", 3}};
        const Values pooled = apply_own("FractionalPool", {x}, seeded, 3);
        b.output(pooled[1]);
        return apply_own("FractionalPoolGrad", {pooled[0], pooled[1], pooled[2], b.call("Shape", {x}), x})[0];
      },
      each_device());
  for (const Extents& extents : {Extents{1, 4, 9, 7}, Extents{2, 4, 5, 12}, Extents{0, 4, 5, 4}}) {
    CHECK(subject.check({Random(1).tensor(extents), Tensor::list({3, extents[3] / 2})}).find("reference") ==
          std::string::npos);
  }
  CHECK_THROWS_WITH(subject.run({Random(1).tensor({1, 4, 5, 5}), Tensor::list({6, 1})}),
                    Catch::Matchers::ContainsSubstring("between 1 and that of X"));
}

TEST_CASE("an adaptive pool to one pixel is a reduction, but refuses an empty image") {
  const Subject subject([](Builder& b) {
    return apply_own("AdaptivePool", {b.input({1, 2, 2, Dim::symbol()}), b.list({1, 1})}, {{"mode", "avg"}})[0];
  });
  const Tensor x = Tensor::of<float>({1, 2, 2, 2}, {1, 2, 3, 6, 0, 0, 0, -4});
  CHECK(subject.run({x})[0] == Tensor::of<float>({1, 2, 1, 1}, {3, -1}));
  CHECK(subject.check({x}).starts_with("reduce"));
  CHECK_THROWS_WITH(subject.run({Random(1).tensor({1, 2, 2, 0})}),
                    Catch::Matchers::ContainsSubstring("between 1 and that of X"));
}

TEST_CASE("a bad pooling sequence fails that run alone") {
  const Subject subject(
      [](Builder& b) {
        const Values inputs{b.input({1, 2, 2, 2}), b.list({0, 1, 3}), b.input({3}, Element::i64), b.list({1, 2, 3, 4})};
        return apply_own("FractionalPoolGrad", inputs, {{"mode", "avg"}})[0];
      },
      each_device());
  const Tensor dy = Random(1).tensor({1, 2, 2, 2});
  for (const Extents& bad : {Extents{1, 2, 4}, Extents{0, 0, 4}, Extents{0, int64_t{1} << 32, 4}, Extents{0, 2, 5}}) {
    CHECK_THROWS_WITH(subject.run({dy, Tensor::list(bad)}), Catch::Matchers::ContainsSubstring("rise strictly"));
  }
  CHECK(subject.check({dy, Tensor::list({0, 3, 4})}).find("cell pool") != std::string::npos);
}

TEST_CASE("without seeds, each fractional pool draws its own, once a load or in every run") {
  const int64_t deterministic = GENERATE(0, 1);
  const auto twice = [&](Builder& b) {
    const Value x = b.weights({1, 1, 150, 2});
    const Attributes unseeded{{"pooling_ratio", std::vector{1.5F, 1.0F}}, {"deterministic", deterministic}};
    b.output(apply_own("FractionalPool", {x}, unseeded, 2)[1]);
    return apply_own("FractionalPool", {x}, unseeded, 2)[1];
  };
  const Subject subject(twice);
  const std::vector<Tensor> first = subject.run({});
  CHECK(first[0] != first[1]);
  CHECK((subject.run({}) == first) == (deterministic == 1));
  CHECK(Subject(twice).run({}) != first);
}

}  // namespace sprat::test
