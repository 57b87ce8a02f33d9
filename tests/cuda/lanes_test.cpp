// Each variant of the GPU's kernels for depthwise convolution, pools, resizing, reductions, norms and softmax.
#include <catch2/catch_test_macros.hpp>
#include <cmath>

#include "ops/movement/movement.hpp"
#include "ops/reductions/normalize.hpp"
#include "ops/reductions/reduce.hpp"
#include "ops/sampling/resize.hpp"
#include "ops/windows/pool.hpp"
#include "tests/cuda/ways.hpp"

namespace sprat::test {
namespace {

Trial in(Element precision, std::string kernel, std::function<Tensor(const Fact&)> input = {}) {
  return {.input = std::move(input), .gpu = {.kernel = std::move(kernel), .precisions = {precision}}};
}

Tensor with_specials(const Fact& fact) {
  Tensor tensor = eighths(fact.shape.extents(), 1);
  tensor.set(tensor.count() / 7, NAN);
  tensor.set(tensor.count() / 2, INFINITY);
  tensor.set(tensor.count() - 2, -INFINITY);
  return tensor;
}

Tensor integers(const Fact& fact) { return Random(1).tensor(fact.shape.extents(), -120, 120, fact.element); }

Value depthwise(Builder& b, Value x, const Window& window) {
  const int64_t channels = x.shape()[1].value();
  Extents filters{channels, 1};
  filters.insert(filters.end(), window.kernel.begin(), window.kernel.end());
  return emit(Conv{window, channels}, {x, weights(b, filters)});
}

TEST_CASE("each tile of a depthwise convolution matches the reference") {
  const std::vector<std::string> all{"depthwise 2x4x4", "depthwise 1x4x4", "depthwise 1x2x8", "depthwise 1x2x4",
                                     "depthwise 1x1x4"};
  const auto spoil = [](std::vector<Tensor>& inputs) { inputs[0].set(700, NAN); };
  check_ways({.ways = all, .spoil = spoil}, [](Builder& b) {
    const Value y = depthwise(b, stored_image(b, 2, 24, 7, 9), {{3, 3}, {1, 1}, {1, 1}, {1, 1}, {1, 1}});
    return inner(relu(y + weights(b, {24, 1, 1})));
  });
  check_ways({.ways = {all[0], all[1], all[3], all[4]}}, [](Builder& b) {
    const Value y = depthwise(b, stored_image(b, 2, 12, 10, 13), {{5, 5}, {2, 2}, {1, 1}, {1, 2}, {2, 2}});
    return inner(apply(Function::silu, y) + stored_image(b, 2, 12, 5, 7));
  });
  check_ways({.precision = Element::f32, .ways = {all[0], all[1], all[3], all[4]}}, [](Builder& b) {
    return inner(depthwise(b, stored_image(b, 1, 8, 9, 6), {{7, 7}, {1, 1}, {1, 1}, {3, 3}, {3, 3}}));
  });
  check_ways({.precision = Element::bf16, .ways = {"depthwise 2x4x1"}}, [](Builder& b) {
    return inner(depthwise(b, stored_image(b, 2, 5, 11, 6), {{3, 2}, {2, 1}, {1, 1}, {0, 1}, {2, 0}}));
  });
  check_ways({.ways = {"depthwise 1x4x2"}}, [](Builder& b) {
    return inner(depthwise(b, transpose(b.input({2, 23, 6}), {0, 2, 1}), {{4}, {1}, {1}, {3}, {0}}));
  });
}

TEST_CASE("depthwise convolutions take dilated and large windows") {
  for (const Window& window :
       {Window{{3, 2}, {1, 2}, {4, 3}, {5, 0}, {3, 2}}, Window{{9, 8}, {2, 1}, {1, 2}, {4, 9}, {4, 6}}}) {
    check_gpu_kernel(in(Element::f16, "depthwise 1x1x4"),
                     [&](Builder& b) { return depthwise(b, stored_image(b, 2, 8, 6, 11), window); });
  }
}

TEST_CASE("pools keep NaN, round up and count pads, along up to three axes") {
  const Window small{{3, 2}, {2, 2}, {1, 2}, {1, 0}, {0, 1}, Window::Padding::given, true};
  const Window large{{8, 7}, {3, 2}, {1, 1}, {2, 3}, {1, 0}, Window::Padding::given, true};
  const Window cube{{2, 3, 2}, {1, 2, 1}, {2, 1, 1}, {1, 1, 0}, {0, 1, 1}};
  const Window only_pads{{2}, {1}, {1}, {3}, {2}};
  for (const Pool::Kind kind : {Pool::Kind::max, Pool::Kind::average, Pool::Kind::average_with_pads}) {
    check_gpu_kernel(in(Element::f16, "pool", with_specials),
                     [&](Builder& b) { return inner(emit(Pool{kind, small}, {stored_image(b, 2, 16, 7, 9)})); });
    check_gpu_kernel(in(Element::f32, "pool", with_specials), [&](Builder& b) {
      b.output(emit(Pool{kind, large}, {b.input({2, 3, 12, 9})}));
      b.output(emit(Pool{kind, only_pads}, {b.input({2, 3, 5})}));
      return emit(Pool{kind, cube}, {b.input({2, 3, 4, 5, 6})});
    });
  }
}

TEST_CASE("resizing takes vectors of channels, any axes, integers and a region") {
  for (const Resize::Mode mode : {Resize::Mode::nearest, Resize::Mode::linear}) {
    check_gpu_kernel(in(Element::f16, "resize", with_specials), [&](Builder& b) {
      return inner(emit(Resize{.axes = {2, 3}, .mode = mode}, {stored_image(b, 2, 16, 3, 5), b.list({6, 11})}));
    });
  }
  check_gpu_kernel(in(Element::f32, "resize"), [](Builder& b) {
    const Resize op{.axes = {0, 1, 2, 3}, .mode = Resize::Mode::cubic, .antialias = true};
    return emit(op, {b.input({2, 3, 19, 4}), b.list({3, 5, 4, 7})});
  });
  for (const Element element : {Element::f32, Element::i8}) {
    check_gpu_kernel(in(Element::f32, "resize", integers), [&](Builder& b) {
      const Resize op{.axes = {0, 1},
                      .mode = element == Element::f32 ? Resize::Mode::linear : Resize::Mode::nearest,
                      .coordinates = Resize::Coordinates::tf_crop_and_resize,
                      .extrapolation = 200};
      const Value region = b.graph().constant(Tensor::of<float>({4}, {-0.3F, 0.2F, 0.9F, 1.4F}));
      return emit(op, {b.input({4, 6, 8}, element), b.list({7, 5}), region});
    });
  }
}

TEST_CASE("global pools take teams of every size, in one launch or two") {
  for (const Extents& sizes : {Extents{2, 72, 1, 3}, Extents{3, 40, 7, 6}, Extents{1, 24, 28, 27}}) {
    check_gpu_kernel(in(Element::f16, "reduce across"), [&](Builder& b) {
      return reduce(Reduce::Kind::mean, stored_image(b, sizes[0], sizes[1], sizes[2], sizes[3]), {2, 3});
    });
  }
  check_ways({.ways = {"reduce across", "reduce across in parts, reduce across"}},
             [](Builder& b) { return reduce(Reduce::Kind::mean, stored_image(b, 2, 24, 41, 37), {2, 3}); });
  check_ways({.precision = Element::f32, .ways = {"reduce along", "reduce along in parts, reduce across"}},
             [](Builder& b) { return reduce(Reduce::Kind::sum, b.input({5, 3, 2004}), {0, 2}); });
}

TEST_CASE("a long sum on the GPU stays accurate") {
  const auto positive = [](const Fact& fact) { return Random(1).tensor(fact.shape.extents(), 0.1, 0.2); };
  check_gpu_kernel({.tolerance = 3e-7, .input = positive, .gpu = {"in parts", {Element::f32}}},
                   [](Builder& b) { return reduce(Reduce::Kind::sum, b.input({400004}), {0}); });
}

TEST_CASE("reductions on the GPU take every kind of element, NaN and empty lanes") {
  const std::pair<Reduce::Kind, Element> cases[] = {{Reduce::Kind::sum, Element::i8},
                                                    {Reduce::Kind::mean, Element::i64},
                                                    {Reduce::Kind::max, Element::i32},
                                                    {Reduce::Kind::min, Element::boolean},
                                                    {Reduce::Kind::sum, Element::f64}};
  for (const auto& [kind, element] : cases) {
    check_gpu_kernel(in(Element::f32, "reduce", integers), [&](Builder& b) {
      b.output(reduce(kind, b.input({3, 2, 8}, element), {1}));
      return reduce(kind, b.input({3, 300}, element), {1});
    });
  }
  for (const Reduce::Kind kind : {Reduce::Kind::max, Reduce::Kind::min}) {
    check_gpu_kernel(in(Element::f32, "reduce", with_specials),
                     [&](Builder& b) { return reduce(kind, b.input({70, 12}), {0}); });
    check_gpu_kernel(in(Element::f32, ""), [&](Builder& b) { return reduce(kind, b.input({3, 0, 2}), {1}); });
  }
}

TEST_CASE("each way to share a lane gives the reference's norm and softmax") {
  const auto spoil = [](std::vector<Tensor>& inputs) {
    inputs[0].set(3, NAN);
    inputs[0].set(inputs[0].count() - 1, INFINITY);
  };
  const std::pair<int64_t, std::vector<std::string>> cases[] = {{760, {"128x1 held", "32x4 held"}},
                                                                {21, {"32x1 held", "4x8 held"}}};
  for (const auto& [length, sharings] : cases) {
    const auto ways = [&](const std::string& kernel) {
      std::vector<std::string> names;
      for (const std::string& sharing : sharings) names.push_back(text("{} {}", kernel, sharing));
      return names;
    };
    check_ways({.ways = ways("normalize"), .spoil = spoil}, [&](Builder& b) {
      const Value y = emit(Normalize{1, 1e-5F}, {stored(b, {5, length})});
      return inner(y * weights(b, {length}) + weights(b, {length}));
    });
    check_ways({.ways = ways("softmax"), .spoil = spoil}, [&](Builder& b) {
      return emit(Softmax{1}, {stored(b, {5, length}) * 8}) * static_cast<double>(length);
    });
  }
}

TEST_CASE("a lane too long for registers is read again") {
  check_gpu_kernel(in(Element::f16, "normalize 512x4 reread"),
                   [](Builder& b) { return emit(Normalize{1, 1e-5F, false}, {stored(b, {3, 16392})}); });
  check_gpu_kernel(in(Element::f32, "softmax 512x8 reread"),
                   [](Builder& b) { return emit(Softmax{1}, {b.input({3, 4099})}) * 4099; });
}

TEST_CASE("a norm on the GPU keeps its variance beside a large mean") {
  const auto offset = [](const Fact& fact) { return Random(1).tensor(fact.shape.extents(), 999, 1001); };
  check_gpu_kernel({.tolerance = 5e-4, .input = offset, .gpu = {"reread", {Element::f32}}},
                   [](Builder& b) { return emit(Normalize{1, 1e-5F}, {b.input({2, 3, 3000})}); });
}

TEST_CASE("softmax across the contiguous axis needs no copy") {
  const auto masked = [](const Fact& fact) {
    Tensor tensor = with_specials(fact);
    for (int64_t i = 0; i < fact.dim(0).value(); ++i) tensor.set(i * tensor.count() / fact.dim(0).value(), -INFINITY);
    return tensor;
  };
  for (const auto& [length, kernel] : {std::pair{5, "1x8 held"}, {19, "1x8 reread"}, {70, "128x1 held"}}) {
    check_gpu_kernel(in(Element::f32, kernel, masked),
                     [&](Builder& b) { return emit(Softmax{0}, {b.input({length, 3, 7})}); });
  }
}

}  // namespace
}  // namespace sprat::test
