#include "ops/movement/movement.hpp"

#include <catch2/catch_test_macros.hpp>

#include "backends/cpu/simd/transpose.hpp"
#include "backends/layout.hpp"
#include "ops/indexing/gather.hpp"
#include "ops/movement/shapes.hpp"
#include "tests/backends/harness.hpp"

namespace sprat::test {
namespace {

Value random_move(Builder& b, Random& random, Value x) {
  const Extents extents = x.shape().extents();
  const int axis = static_cast<int>(random.between(0, x.rank() - 1));
  switch (random.between(0, 5)) {
    case 0:
      return transpose(x, with_innermost(all_axes(x.rank()), axis));
    case 1:
      return emit(Concat{axis}, {x, scattered_input(b, random, extents, x.element()), x});
    case 2:
      return emit(Slice{}, {x, b.list({-1}), b.list({-1000}), b.list({axis}), b.list({-random.between(1, 2)})});
    case 3: {
      const Pad pad{random.one_of({Pad::Mode::constant, Pad::Mode::edge, Pad::Mode::wrap})};
      return emit(pad, {x, scalar_like(x, axis % 2), b.list({random.between(0, 2), 1}), b.list({axis})});
    }
    case 4: {
      const Tensor indices = random.tensor({3}, -1, static_cast<double>(extents[axis]) - 0.5, Element::i32);
      return emit(Gather{axis}, {x, b.graph().constant(indices)});
    }
    default:
      return reshape(x, {extents[axis], -1});
  }
}

TEST_CASE("series of moves match the reference for elements of each size") {
  for_seeds(120, [](Random& random) {
    const auto input = [](const Fact& fact) { return Random(1).tensor(fact.shape.extents(), 0, 250, fact.element); };
    check_kernel({.tolerance = 0, .input = input}, [&](Builder& b) {
      Extents extents(random.between(1, 4));
      for (int64_t& size : extents) size = random.between(1, extents.rank() < 3 ? 90 : 9);
      Value x =
          scattered_input(b, random, extents, random.one_of({Element::u8, Element::i16, Element::f32, Element::i64}));
      for (int64_t steps = random.between(1, 4); steps > 0; --steps) x = random_move(b, random, x);
      return x;
    });
  });
}

TEST_CASE("matrices of each element size are transposed, whole squares and edges alike") {
  for_seeds(24, [](Random& random) {
    const auto input = [](const Fact& fact) { return Random(1).tensor(fact.shape.extents(), 0, 250, fact.element); };
    check_cpu_kernel({.kernel = "copy", .tolerance = 0, .input = input}, [&](Builder& b) {
      const Element element = random.one_of({Element::u8, Element::i16, Element::f32, Element::i64});
      return transpose(b.input({random.between(2, 70), random.between(2, 70)}, element), {1, 0});
    });
  });
}

TEST_CASE("each instruction set transposes words, and writes nothing between the rows") {
  for_seeds(20, [](Random& random) {
    for (int isa = 0; isa <= static_cast<int>(cpu::best_isa()); ++isa) {
      const cpu::TransposeLeaf& leaf = cpu::transpose_leaf(static_cast<cpu::Isa>(isa));
      const int64_t rows = random.between(leaf.least_side, 50);
      const int64_t columns = random.between(leaf.least_side, 50);
      const int64_t pitch = columns + random.between(0, 3);
      const Tensor from = random.tensor({columns, rows});
      std::vector<float> to(rows * pitch, 7);
      std::vector<float> expected = to;
      for (int64_t i = 0; i < from.count(); ++i) expected[i % rows * pitch + i / rows] = from.get<float>(i);
      leaf.transpose({from.bytes(), rows * 4, reinterpret_cast<std::byte*>(to.data()), pitch * 4, rows, columns});
      CHECK(to == expected);
    }
  });
}

TEST_CASE("a copy for a reshape keeps the channels innermost") {
  // The middle of a channel shuffle: [batch, 2, 8, height, width], channels last, with the 2 and the 8 exchanged.
  const Strided shuffled = Strided::dense({3, 2, 8, 5, 5}, {0, 3, 4, 1, 2}).permuted({0, 2, 1, 3, 4});
  CHECK(order_for_reshape(shuffled, {3, 16, 5, 5}) == Extents{0, 3, 4, 1, 2});
}

TEST_CASE("a slice of channels fits as rows, and one of columns only as lanes") {
  const Extents order = channels_last(4);
  const Strided image = Strided::dense({2, 8, 5, 5}, order);
  CHECK(fits(image.sliced(1, 2, 4), order, Fit::rows));
  CHECK_FALSE(fits(image.sliced(1, 2, 4), order, Fit::dense));
  CHECK(fits(image.sliced(3, 1, 3), order, Fit::lanes));
  CHECK_FALSE(fits(image.sliced(3, 1, 3), order, Fit::rows));
  CHECK_FALSE(fits(image, all_axes(4), Fit::lanes));
}

}  // namespace
}  // namespace sprat::test
