// Random quantized networks, with the patterns that become steps on bytes and near misses of them. Scales are powers of
// two and the numbers are small, so float32 rounds nothing, and the result must equal that of the graph as written.
#include <catch2/catch_test_macros.hpp>

#include "ops/algebra/matmul.hpp"
#include "ops/movement/movement.hpp"
#include "ops/movement/shapes.hpp"
#include "ops/quantized/bytes.hpp"
#include "ops/quantized/quantize.hpp"
#include "ops/windows/pool.hpp"
#include "tests/backends/harness.hpp"

namespace sprat::test {
namespace {

class Network {
 public:
  Network(Builder& b, Random& random) : b_(b), random_(random), channels_(random.one_of({3, 4, 8})) {}

  Value grow() {
    values_ = {rounded(b_.input({1, channels_, 5, 5}) * 8)};
    for (int64_t layers = random_.between(2, 7); layers > 0; --layers) {
      const Value y = layer();
      if (random_.chance(0.1)) b_.output(y);
      values_.push_back(rounded(y));
    }
    return values_.back();
  }

 private:
  Value any() { return random_.chance(0.6) ? values_.back() : values_[random_.between(0, std::ssize(values_) - 1)]; }
  Value constant(const Tensor& tensor) { return b_.graph().constant(tensor); }

  Value rounded(Value x) {
    const Element element = random_.one_of({Element::i8, Element::u8});
    const auto zero = static_cast<double>(random_.between(100, 150) - (element == Element::i8 ? 128 : 0));
    const double scale = random_.one_of({0.125, 0.125, 0.25, 0.5});
    const Value bytes = quantize({element}, x, b_.number(scale), b_.number(zero));
    if (random_.chance(0.1)) b_.output(bytes);
    const bool differs = random_.chance(0.1);
    return dequantize(bytes, b_.number(differs ? random_.one_of({-0.25, 0.25}) : scale),
                      b_.number(differs ? zero + random_.one_of({0.0, 1.0, 0.5}) : zero));
  }

  // `axis` counts the output's channels, though the scales may run along the other.
  Value weights(const Extents& extents, int axis) {
    if (random_.chance(0.1)) axis = 1 - axis;
    const int64_t count = random_.chance(0.7) ? extents[axis] : 1;
    const Tensor scales(Element::f32, running_along(count, axis, extents.rank()));
    for (int64_t i = 0; i < count; ++i) scales.set(i, random_.one_of({0.03125, 0.0625, -0.03125}));
    const bool is_signed = random_.chance(0.6);
    const double zero = is_signed ? 0 : 120;
    return dequantize(constant(random_.tensor(extents, zero - 9, zero + 9, is_signed ? Element::i8 : Element::u8)),
                      constant(scales), b_.number(zero));
  }

  Value bias(const Extents& extents) {
    return dequantize(constant(random_.tensor(extents, -50, 50, Element::i32)), b_.number(0.03125), {});
  }

  Value clamped(Value x) {
    if (random_.chance(0.6)) return x;
    return emit(Pointwise{Function::clamp, random_.one_of({0.0, 0.0, -1.3, 2.0}), random_.one_of({6.0, 2.2, 1e30})},
                {x});
  }

  Value conv(Value x) {
    const int64_t size = random_.one_of({1, 3});
    const int64_t groups = x.shape()[1] == channels_ && random_.chance(0.3) ? channels_ : 1;
    Window window = square_window(size);
    window.pads_before = window.pads_after = {size / 2, size / 2};
    Value y = emit(Conv{window, groups}, {x, weights({channels_, x.shape()[1].value() / groups, size, size}, 0)});
    if (random_.chance(0.7)) y = y + bias(random_.chance(0.9) ? Extents{channels_, 1, 1} : Extents{5});
    return random_.chance(0.2) ? y * 0.5 + 1 : y;
  }

  Value layer() {
    switch (random_.between(0, 7)) {
      case 0:
        return clamped(conv(any()) + any());
      case 1:
        return clamped(any() + rounded(clamped(conv(any()))));
      case 2: {
        Window window = square_window(3);
        window.pads_before = window.pads_after = {1, 1};
        return emit(Pool{Pool::Kind::max, window}, {random_.chance(0.5) ? any() : conv(any())});
      }
      case 3: {
        const Value joined = rounded(emit(Concat{1}, {any(), conv(any())}));
        return random_.chance(0.5) ? conv(joined) : slice(joined, 1, 1, channels_ + 1);
      }
      case 4: {
        const Value x = any();
        return clamped(x * rounded(apply(Function::abs, random_.chance(0.7) ? x : any()))) * 0.125;
      }
      case 5: {
        const Value rows = transpose(any(), {0, 2, 3, 1});
        const bool transposed = random_.chance(0.5);
        const Value y = emit(MatMul{transposed}, {rows, weights({channels_, channels_}, transposed ? 0 : 1)});
        return transpose(y + bias({channels_}), {0, 3, 1, 2});
      }
      default:
        return clamped(conv(any()));
    }
  }

  Builder& b_;
  Random& random_;
  int64_t channels_;
  Values values_;
};

TEST_CASE("quantized networks give what they say") {
  for_seeds(300, [](Random& random) {
    check_cpu_kernel({.tolerance = 0}, [&](Builder& b) { return Network(b, random).grow(); });
  });
}

}  // namespace
}  // namespace sprat::test
