// The GPU's elementwise kernel, copies and gathers, on the types and layouts that the shared tests do not reach.
#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <cmath>

#include "ops/indexing/gather.hpp"
#include "ops/movement/movement.hpp"
#include "ops/pointwise/fused.hpp"
#include "tests/cuda/ways.hpp"
#include "tests/support/subject.hpp"

namespace sprat::test {
namespace {

using Catch::Matchers::ContainsSubstring;

Trial exact(std::string kernel, std::function<Tensor(const Fact&)> input = {}, Element precision = Element::f32) {
  return {.tolerance = 0, .input = std::move(input), .gpu = {.kernel = std::move(kernel), .precisions = {precision}}};
}

// Repeated until they fill the input, and converted to its type.
auto values(std::vector<double> list) {
  return [list = std::move(list)](const Fact& fact) {
    Tensor tensor(fact.element, fact.shape.extents());
    for (int64_t i = 0; i < tensor.count(); ++i) tensor.set(i, list[i % list.size()]);
    return tensor;
  };
}

Tensor anything(const Fact& fact) { return Random(1).tensor(fact.shape.extents(), 0, 120, fact.element); }

Value indices(Builder& b, const Extents& extents, int64_t size, Element element = Element::i64) {
  const auto limit = static_cast<double>(size);
  return b.graph().constant(Random(2).tensor(extents, -limit - 0.9, limit - 0.1, element));
}

Subject on_gpu(const Recipe& recipe) {
  require_gpu();
  return Subject(recipe, {.threads = 1, .place = Place::gpu});
}

TEST_CASE("integer arithmetic on the GPU wraps as the reference's does") {
  const auto input = values({-1e19, 1e19, -1, 1, 2, -7, 3, 100});
  for (const Function function : {Function::add, Function::sub, Function::mul, Function::max, Function::min}) {
    const Element element = function == Function::mul ? Element::i8 : Element::i64;
    const Subject subject = on_gpu(
        [&](Builder& b) { return emit(Pointwise{function}, {b.input({8, 1}, element), b.input({8}, element)}); });
    const std::vector inputs{input({element, {8, 1}}), input({element, {8}})};
    CHECK(subject.run(inputs) == subject.reference(inputs));
  }
  for (const Element element : {Element::i32, Element::i64, Element::u64}) {
    const Subject subject = on_gpu([&](Builder& b) {
      const Value x = b.input({8, 1}, element);
      const Value y = b.input({6}, element);
      b.output(apply(Function::abs, x));
      b.output(emit(Pointwise{Function::pow}, {x, y}));
      return x / y;
    });
    const bool is_signed = element != Element::u64;
    const std::vector inputs{values({is_signed ? -1e19 : 5, 1e19, 1, 2, is_signed ? -7. : 7., 3})({element, {8, 1}}),
                             values({is_signed ? -1. : 9., 1, 2, 3, 41, 1e19})({element, {6}})};
    CHECK(subject.run(inputs) == subject.reference(inputs));
  }
}

TEST_CASE("the GPU reports a division of integers by zero, and then runs again") {
  const Subject subject = on_gpu([](Builder& b) {
    const Value x = b.input({3}, Element::i32);
    return x / b.input({3}, Element::i32);
  });
  const auto list = [](const std::vector<int32_t>& three) { return Tensor::of({3}, three); };
  CHECK_THROWS_WITH(subject.run({list({4, 5, 6}), list({2, 0, 1})}), ContainsSubstring("divided by zero"));
  CHECK(subject.run({list({4, -5, 6}), list({2, 2, -1})}).front() == list({2, -2, -6}));
}

TEST_CASE("functions of float64 keep their precision on the GPU") {
  const auto input = values({0, 1e-9, -0.3, 0.6, 2.5, -40, 700, NAN, INFINITY});
  check_gpu_kernel({.tolerance = 1e-14, .input = input, .gpu = {.precisions = {Element::f16}}}, [](Builder& b) {
    const Value x = b.input({9}, Element::f64);
    const Value y = b.input({9, 1}, Element::f64);
    for (int index = 0; Program::admits(static_cast<Function>(index)); ++index) {
      const Pointwise op{static_cast<Function>(index), 0.1, 0.7};
      b.output(emit(op, arity(op.function) == 1 ? Values{x} : Values{x, y}));
    }
    return apply(Function::is_nan, x);
  });
}

TEST_CASE("casts on the GPU saturate, overflow and round once") {
  // Through float32, the last two would land on a tie of float16 or bfloat16.
  const auto input = values({0, -0.9, 1.5, 127.9, -129, 255.5, 65519, 65520, 3e9, -3e9, 1e19, -1e300, NAN, INFINITY,
                             1 + 0x1p-11 + 0x1p-40, 1 + 0x1p-8 + 0x1p-40});
  const std::pair<Element, std::vector<Element>> casts[] = {
      {Element::f64, {Element::f16, Element::bf16, Element::i8, Element::u64, Element::boolean}},
      {Element::f32, {Element::f16, Element::i32, Element::u16}},
      {Element::f16, {Element::bf16, Element::i16}},
      {Element::i64, {Element::f16, Element::u8, Element::f32}},
      {Element::boolean, {Element::u32}}};
  for (const auto& [from, targets] : casts) {
    for (const Element to : targets) {
      check_gpu_kernel(exact("cast", input), [&](Builder& b) { return cast(b.input({16}, from), to); });
    }
  }
}

TEST_CASE("a cast between types that the GPU stores alike is no step") {
  require_gpu();
  const Subject subject(
      [](Builder& b) { return cast(relu(cast(b.input({5}, Element::f16), Element::f32)), Element::f16); },
      {.threads = 1, .place = Place::gpu, .precision = Element::f16});
  CHECK(subject.check({Random(1).tensor({5}, -1, 1, Element::f16)}).starts_with("pointwise"));
}

TEST_CASE("one formula reads packed, repeated, strided and misaligned operands") {
  check_gpu_kernel({.gpu = {.kernel = "pointwise"}}, [](Builder& b) {
    const Value turned = transpose(stored(b, {16, 5}), {1, 0});
    const Value shifted = slice(stored(b, {3, 1, 17}), 2, 1, 17);
    return inner((stored(b, {3, 5, 16}) + turned) * b.input({3, 5, 1}) - shifted);
  });
}

TEST_CASE("an elementwise result goes straight to its place in a Concat") {
  const Subject subject = on_gpu(
      [](Builder& b) { return emit(Concat{1}, {relu(b.input({3, 6})), apply(Function::abs, b.input({3, 8}))}); });
  CHECK(subject.check({eighths({3, 6}, 1), eighths({3, 8}, 2)}) == "pointwise pointwise");
}

TEST_CASE("a thread makes several vectors of a large tensor") {
  check_gpu_kernel(exact("pointwise"), [](Builder& b) { return b.input({527, 501}) + b.input({527, 1}); });
}

TEST_CASE("the GPU copies along any number of axes") {
  check_gpu_kernel(exact("copy"), [](Builder& b) {
    return transpose(b.input({2, 3, 2, 2, 3, 2, 2, 2, 3, 2, 2}), {10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0});
  });
}

TEST_CASE("transpositions go through tiles, for elements of each size") {
  for (const Element element : {Element::u8, Element::f16, Element::f32, Element::i64}) {
    check_gpu_kernel(exact("copy in tiles", anything), [&](Builder& b) {
      return transpose(slice(b.input({2, 37, 3, 72}, element), 3, 1, 71), {2, 0, 3, 1});
    });
  }
  check_gpu_kernel({.gpu = {.kernel = "copy in tiles"}}, [](Builder& b) { return stored_image(b, 2, 40, 5, 7); });
}

TEST_CASE("Gather reads tables and indices as they lie") {
  check_gpu_kernel({.input = values({3, -11, 10, 0, -1, 7}), .gpu = {.kernel = "gather"}}, [](Builder& b) {
    return inner(emit(Gather{0}, {weights(b, {11, 24}), transpose(b.input({3, 2}, Element::i32), {1, 0})}));
  });
  for (const int axis : {1, 2}) {
    check_gpu_kernel(exact("gather", anything), [&](Builder& b) {
      const Value data = transpose(b.input({2, 5, 3, 8}, Element::i16), {0, 3, 1, 2});
      return emit(Gather{axis}, {data, indices(b, {7}, 5)});
    });
  }
}

TEST_CASE("GatherND takes batch axes and indices of several entries") {
  for (const auto [batch_axes, entries] : {std::pair{0, 1}, {0, 4}, {1, 2}, {2, 1}}) {
    check_gpu_kernel(exact("gather", anything), [&](Builder& b) {
      return emit(GatherND{batch_axes}, {b.input({3, 5, 6, 4}, Element::u8), indices(b, {3, 5, 2, entries}, 3)});
    });
  }
}

TEST_CASE("the GPU reports an index that is out of range, and then runs again") {
  const Subject subject =
      on_gpu([](Builder& b) { return emit(Gather{0}, {b.input({3, 4}), b.input({2}, Element::i64)}); });
  for (const int64_t bad : {int64_t{3}, int64_t{-4}, int64_t{1} << 32, std::numeric_limits<int64_t>::min()}) {
    CHECK_THROWS_WITH(subject.run({eighths({3, 4}, 1), Tensor::list({0, bad})}),
                      ContainsSubstring("out of range for an axis of size 3"));
  }
  CHECK(subject.check({eighths({3, 4}, 1), Tensor::list({-3, 2})}) == "gather");
}

}  // namespace
}  // namespace sprat::test
