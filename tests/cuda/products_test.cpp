// Every way in which the GPU can do a product, a convolution or attention, and not only the one that it would choose.
#include <catch2/catch_test_macros.hpp>
#include <cmath>
#include <limits>

#include "ops/algebra/matmul.hpp"
#include "ops/gradients/conv.hpp"
#include "ops/movement/movement.hpp"
#include "tests/cuda/ways.hpp"

namespace sprat::test {
namespace {

constexpr float infinity = std::numeric_limits<float>::infinity();

Window window_of(const Extents& kernel, const Extents& strides, const Extents& dilations, const Extents& pads_before,
                 const Extents& pads_after) {
  return {kernel, strides, dilations, pads_before, pads_after};
}

TEST_CASE("every tiling of the tensor-core product matches the reference") {
  const Check check{.ways = {"mma gemm 128x128", "mma gemm 128x32", "mma gemm 64x64", "mma gemm 128x64",
                             "mma gemm 64x64/2", "mma gemm 64x32/4", "mma gemm 32x32/4", "mma gemm 16x16/8"}};
  const auto product = [](int64_t rows, int64_t depth, int64_t columns) {
    return [=](Builder& b) {
      const Value y = emit(MatMul{}, {stored(b, {rows, depth}), weights(b, {depth, columns})});
      return inner(apply(Function::gelu, y + weights(b, {columns})));
    };
  };
  SECTION("with several tiles") { check_ways(check, product(131, 40, 136)); }
  SECTION("with more steps than stages") { check_ways(check, product(5, 1800, 8)); }
}

TEST_CASE("every tiling of the tensor-core convolution matches the reference") {
  const Check check{.ways = {"mma conv 128x128", "mma conv 128x32", "mma conv 64x64", "mma conv 128x64",
                             "mma conv 64x64/2", "mma conv 64x32/4", "mma conv 32x32/4", "mma conv 16x16/8"}};
  check_ways(check, [](Builder& b) {
    const Conv conv{window_of({3, 2}, {2, 1}, {1, 3}, {1, 2}, {0, 1}), 2};
    const Value y = emit(conv, {stored_image(b, 2, 48, 9, 7), weights(b, {16, 24, 3, 2})});
    return apply(Function::silu, y + stored_image(b, 2, 16, 4, 7));
  });
}

TEST_CASE("a stem is gathered from the model's input, or padded for cuDNN in one launch") {
  const auto stem = [](Builder& b) {
    const Conv conv{window_of({5, 3}, {2, 1}, {1, 1}, {2, 1}, {2, 1})};
    return inner(emit(conv, {b.input({2, 3, 11, 13}), weights(b, {24, 3, 5, 3})}) + weights(b, {24, 1, 1}));
  };
  check_ways({.ways = {"mma conv 128x32", "mma conv 64x64", "mma conv 128x64", "mma conv 64x64/2", "mma conv 64x32/4",
                       "mma conv 32x32/4", "mma conv 16x16/8", "pad channels, cudnn conv"}},
             stem);
  check_ways({Element::f32, {"plain conv 64x64", "plain conv 32x32", "pad channels, cudnn conv"}}, stem);
}

TEST_CASE("the libraries take a bias and a residual in either order, and a ReLU only in 16 bits") {
  const auto block = [](int64_t size, bool bias_first) {
    return [=](Builder& b) {
      const Value y = emit(Conv{square_window(size)}, {stored_image(b, 2, 16, 5, 7), weights(b, {24, 16, size, size})});
      const Value bias = weights(b, {24, 1, 1});
      const Value residual = stored_image(b, 2, 24, 6 - size, 8 - size);
      return inner(relu(bias_first ? y + bias + residual : y + residual + bias));
    };
  };
  check_ways({Element::f16, {"cudnn conv", "cudnn conv, epilogue"}}, block(3, true));
  check_ways({Element::bf16, {"cudnn conv", "cublas conv", "cublas conv, epilogue", "mma conv 64x64"}},
             block(1, false));
  const auto spoil = [](std::vector<Tensor>& inputs) { inputs[0].set(100, NAN); };
  check_ways({Element::f32, {"cudnn conv, epilogue", "cublas conv, epilogue"}, spoil}, block(1, true));
}

TEST_CASE("a product writes into its part of a Concat") {
  check_ways({.ways = {"cublas conv", "cudnn conv, epilogue", "mma conv 32x32/4"}}, [](Builder& b) {
    const Value x = stored_image(b, 2, 16, 3, 5);
    const Value y = emit(Conv{square_window(1)}, {x, weights(b, {8, 16, 1, 1})});
    return inner(emit(Concat{1}, {y + weights(b, {8, 1, 1}), x}));
  });
}

TEST_CASE("cuDNN takes groups, one spatial axis and weights that vary") {
  check_ways({Element::f32, {"copy, cudnn conv", "plain conv 32x32", "thin conv 4x4"}}, [](Builder& b) {
    const Value x = transpose(stored(b, {2, 17, 12}), {0, 2, 1});
    return inner(emit(Conv{window_of({3}, {2}, {2}, {1}, {1}), 3}, {x, b.input({24, 4, 3})}));
  });
}

TEST_CASE("batches of products broadcast, and may have odd sizes") {
  const auto product = [](const Extents& left, const Extents& right) {
    return [=](Builder& b) { return emit(MatMul{}, {stored(b, left), stored(b, right)}); };
  };
  const std::vector<std::string> own{"mma gemm 32x32/4", "thin gemm 4x4", "plain gemm 64x64"};
  check_ways({.ways = own}, product({2, 1, 7, 19}, {3, 19, 35}));
  check_ways({.ways = {"cublas gemm"}}, product({3, 7, 16}, {3, 16, 24}));
  check_ways({.ways = {"cublas gemm"}}, product({7, 16}, {2, 16, 24}));
}

TEST_CASE("a single row streams its weights") {
  for (const Element precision : {Element::f32, Element::f16}) {
    check_ways({precision, {"thin gemm 1x4", "cublas gemm, epilogue"}}, [](Builder& b) {
      const Value y = emit(MatMul{true}, {stored(b, {1, 1100}), weights(b, {7, 1100})});
      return apply(Function::sigmoid, y + weights(b, {7}));
    });
  }
}

TEST_CASE("a NaN or an infinity reaches only the results whose windows hold it") {
  const auto spoil = [](std::vector<Tensor>& inputs) {
    inputs[0].set(0, NAN);
    inputs[0].set(inputs[0].count() - 1, infinity);
  };
  check_ways({.ways = {"mma conv 32x32/4", "thin conv 4x4", "plain conv 32x32"}, .spoil = spoil}, [](Builder& b) {
    const Conv conv{window_of({3, 3}, {1, 1}, {1, 1}, {1, 1}, {1, 1})};
    return relu(emit(conv, {stored_image(b, 1, 8, 5, 6), weights(b, {8, 8, 3, 3})}));
  });
}

TEST_CASE("transposed convolutions run on the tensor cores") {
  const auto transposed = [](const Window& window) {
    return [=](Builder& b) {
      const Value filters = weights(b, {16, 4, window.kernel[0], window.kernel[1]});
      const ConvTranspose op{window, 2, {0, 0}};
      const Value y = emit(op, {stored_image(b, 2, 16, 3, 5), filters});
      return y + weights(b, {8, 1, 1});
    };
  };
  check_ways({.ways = {"mma upsampling conv 64x64", "plain upsampling conv 32x32"}},
             transposed(window_of({2, 3}, {2, 3}, {1, 1}, {0, 0}, {0, 0})));
  check_ways({.ways = {"mma transposed conv 64x64", "plain transposed conv 32x32"}},
             transposed(window_of({4, 3}, {2, 3}, {1, 2}, {1, 0}, {1, 2})));
}

TEST_CASE("cuDNN and our kernels take the gradients of a convolution") {
  const Window window = window_of({3, 3}, {2, 1}, {1, 1}, {1, 1}, {1, 1});
  for (const Element precision : {Element::f32, Element::f16}) {
    for (const int64_t groups : {1, 2}) {
      CAPTURE(groups);
      const Extents filters{32, 16 / groups, 3, 3};
      check_ways({precision, {"copy, cudnn input gradient", "plain transposed conv 32x32"}}, [&](Builder& b) {
        const Values inputs{stored_image(b, 2, 32, 3, 5), stored(b, filters), b.list({2, 16, 6, 5})};
        return inner(emit(ConvGradInput{window, groups}, inputs));
      });
      check_ways({precision, {"cudnn weight gradient", "plain weight gradient 32x32"}}, [&](Builder& b) {
        const Values inputs{stored_image(b, 2, 16, 6, 5), stored_image(b, 2, 32, 3, 5), b.list(filters)};
        return inner(emit(ConvGradWeight{window, groups}, inputs));
      });
    }
  }
}

// [batch, heads, positions, depth], as a product leaves them.
Value split_heads(Builder& b, int64_t heads, int64_t positions, int64_t depth) {
  return transpose(stored(b, {2, positions, heads, depth}), {0, 2, 1, 3});
}

TEST_CASE("every way of attention reads its heads in place") {
  const Check check{
      .ways = {"cudnn attention", "mma attention 64", "mma attention 16", "plain attention 16", "plain attention 1"}};
  check_ways(check, [](Builder& b) {
    const Values inputs{split_heads(b, 2, 19, 40), split_heads(b, 2, 270, 40), split_heads(b, 2, 270, 24)};
    return inner(emit(Attention{0.3F}, inputs));
  });
}

TEST_CASE("attention takes heads of any size, keys that are shared and masks that broadcast") {
  const auto attention = [](int64_t depth) {
    return [=](Builder& b) {
      const Values inputs{split_heads(b, 2, 67, depth), split_heads(b, 1, 9, depth), split_heads(b, 1, 9, depth),
                          b.input({2, 1, 1, 9})};
      return emit(Attention{0.2F}, inputs);
    };
  };
  check_ways({Element::bf16, {"mma attention 64", "mma attention 16"}}, attention(128));
  check_ways({Element::f32, {"plain attention 16"}}, attention(131));
}

TEST_CASE("cuDNN takes a whole mask in f16") {
  check_ways({.ways = {"cudnn attention"}}, [](Builder& b) {
    const Values inputs{split_heads(b, 3, 5, 16), split_heads(b, 3, 24, 16), split_heads(b, 3, 24, 16),
                        stored(b, {2, 1, 5, 24})};
    return inner(emit(Attention{0.5F}, inputs));
  });
}

TEST_CASE("cuDNN takes any other mask as a copy, and rows that are masked throughout can become zeros") {
  const auto hide_second_batch = [](std::vector<Tensor>& inputs) {
    for (int64_t key = 0; key < 21; ++key) inputs[3].set(21 + key, -infinity);
  };
  check_ways({.ways = {"pad channels, cudnn attention, finish"}, .spoil = hide_second_batch}, [](Builder& b) {
    const Values inputs{split_heads(b, 3, 5, 16), split_heads(b, 3, 21, 16), split_heads(b, 3, 21, 16),
                        b.input({2, 1, 1, 21})};
    return inner(emit(Attention{0.5F, true}, inputs));
  });
}

TEST_CASE("cuDNN takes heads of an odd size once they are padded") {
  check_ways({.ways = {"pad channels, pad channels, pad channels, cudnn attention, finish"}}, [](Builder& b) {
    return inner(
        emit(Attention{0.5F}, {split_heads(b, 3, 5, 15), split_heads(b, 3, 21, 15), split_heads(b, 3, 21, 9)}));
  });
}

TEST_CASE("our attention takes masked rows and NaN as the reference does") {
  constexpr int64_t keys = 150;
  const auto spoil = [](std::vector<Tensor>& inputs) {
    const Tensor& mask = inputs[3];
    for (int64_t key = 0; key < keys; ++key) {
      mask.set(key, -infinity);
      if (key < 140) mask.set(keys + key, -infinity);
      mask.set(2 * keys + key, std::numeric_limits<float>::lowest());
    }
    mask.set(3 * keys + 70, NAN);
    mask.set(4 * keys + 70, infinity);
  };
  const Check check{.ways = {"mma attention 64", "mma attention 16", "plain attention 16", "plain attention 1"},
                    .spoil = spoil};
  for (const bool zero_nan_weights : {false, true}) {
    check_ways(check, [&](Builder& b) {
      const Values inputs{stored(b, {6, 8}), stored(b, {keys, 8}), stored(b, {keys, 8}), b.input({6, keys})};
      return emit(Attention{1, zero_nan_weights}, inputs);
    });
  }
}

}  // namespace
}  // namespace sprat::test
