// Quantized operators.
#include "tests/ops/calls.hpp"

namespace sprat::test {
namespace {

Tensor typed(Element element, const Extents& extents, const std::vector<double>& values) {
  Tensor tensor(element, extents);
  for (int64_t i = 0; i < tensor.count(); ++i) tensor.set(i, values[i % values.size()]);
  return tensor;
}

Tensor bytes(const Extents& extents, const std::vector<double>& values) { return typed(Element::u8, extents, values); }
Tensor byte(double value) { return bytes({}, {value}); }
Tensor real(double value) { return Tensor::scalar(Element::f32, value); }

Tensor run_microsoft(const std::string& name, const std::vector<Input>& inputs, const Attributes& attributes = {}) {
  return run("com.microsoft." + name, inputs, attributes, 1);
}

}  // namespace

TEST_CASE("QuantizeLinear rounds ties to even before it adds the zero point, and saturates") {
  const Tensor x = floats({1, 3, 5, -1, 1000, -inf});
  CHECK(run("QuantizeLinear", {x, real(2), byte(3)}) == bytes({6}, {3, 5, 5, 3, 255, 0}));
  CHECK(run("QuantizeLinear", {x, real(2)}, {{"output_dtype", 22}}) == typed(Element::i4, {6}, {0, 2, 2, 0, 7, -8}));
  CHECK(run("QuantizeLinear", {x, real(2)}, {{"output_dtype", 17}}) ==
        typed(Element::f8e4m3fn, {6}, {0.5, 1.5, 2.5, -0.5, 448, -448}));
  CHECK(run("QuantizeLinear", {floats({2.5001}), real(1)}, {{"precision", 10}}) == bytes({1}, {2}));
  CHECK_THROWS_WITH(run("QuantizeLinear", {x, real(2)}, {{"output_dtype", 7}}), says("at most 16 bits"));
}

TEST_CASE("scales serve an axis, or blocks of which the last may be short") {
  const Tensor x = counting({2, 3}, Element::u8);
  CHECK(run("DequantizeLinear", {x, floats({1, 2}), bytes({2}, {1, 3})}, {{"axis", 0}}) ==
        floats({2, 3}, {-1, 0, 1, 0, 2, 4}));
  CHECK(run("DequantizeLinear", {x, floats({1, 2, 3})}) == floats({2, 3}, {0, 2, 6, 3, 8, 15}));
  CHECK(run("DequantizeLinear", {x, floats({2, 2}, {1, 2, 3, 4})}, {{"block_size", 2}}) ==
        floats({2, 3}, {0, 1, 4, 9, 12, 20}));
  CHECK(run("DequantizeLinear", {x, floats({1, 3}, {1, 2, 3})}, {{"block_size", 2}, {"axis", 0}}) ==
        floats({2, 3}, {0, 2, 6, 3, 8, 15}));
  CHECK_THROWS_WITH(run("DequantizeLinear", {x, floats({1, 2})}), says("does not fit"));
  CHECK_THROWS_WITH(run("DequantizeLinear", {x, floats({1, 2, 3}), bytes({2}, {0})}), says("zero points"));
}

TEST_CASE("DynamicQuantizeLinear covers 0, even if there is nothing else") {
  const Lowered mixed = lowered("DynamicQuantizeLinear", {floats({-102, 0, 408})}, {}, 11, 3);
  CHECK(mixed.tensor(0) == bytes({3}, {0, 51, 255}));
  CHECK(mixed.tensor(1) == real(2));
  CHECK(mixed.tensor(2) == byte(51));
  const Lowered zeros = lowered("DynamicQuantizeLinear", {floats({0, 0})}, {}, 11, 3);
  CHECK(zeros.tensor(0) == bytes({2}, {0}));
  CHECK(zeros.tensor(1) == real(1));
}

TEST_CASE("MatMulInteger neither saturates nor rounds") {
  CHECK(run("MatMulInteger", {bytes({1001}, {255}), typed(Element::i8, {1001, 1}, {127})}) ==
        Tensor::of<int32_t>({1}, {1001 * 255 * 127}));
  CHECK(run("MatMulInteger", {bytes({2, 1}, {5}), bytes({1, 2}, {7}), bytes({2}, {1, 2}), bytes({2}, {0, 8})}) ==
        Tensor::of<int32_t>({2, 2}, {28, -4, 21, -3}));
  CHECK_THROWS_WITH(run("MatMulInteger", {ints({1}), ints({1})}), says("8 bits"));
}

TEST_CASE("quantized convolutions pad with the zero point") {
  const Tensor x = bytes({1, 1, 2}, {12, 13});
  const Tensor weights = typed(Element::i8, {2, 1, 2}, {1, -1, 2, 3});
  const Tensor zeros = typed(Element::i8, {2}, {0, 1});
  const Attributes pads{{"pads", Ints{1, 0}}};
  CHECK(run("ConvInteger", {x, weights, byte(10), zeros}, pads) == Tensor::of<int32_t>({1, 2, 2}, {-2, -1, 4, 8}));
  const Tensor bias = Tensor::of<int32_t>({2}, {0, 1});
  CHECK(run("QLinearConv", {x, real(2), byte(10), weights, floats({1, 2}), zeros, real(4), byte(101), bias}, pads) ==
        bytes({1, 2, 2}, {100, 101, 106, 110}));
}

TEST_CASE("quantized products scale their sums") {
  const Tensor a = bytes({1, 2}, {3, 4});
  const Tensor b = bytes({2, 2}, {1, 2, 3, 4});  // With a zero point of 1 for `a`, the sums are 11 and 16.
  CHECK(run("QLinearMatMul", {a, real(1), byte(1), b, real(2), byte(0), real(4), byte(1)}) == bytes({1, 2}, {7, 9}));
  CHECK(run_microsoft("MatMulIntegerToFloat", {a, b, real(2), floats({1, 2}), byte(1), {}, floats({1, 0})}) ==
        floats({1, 2}, {23, 64}));
  CHECK(run_microsoft("QGemm", {a, real(1), byte(1), b, real(2), byte(0), Tensor::of<int32_t>({2}, {1, 2})},
                      {{"transB", 1}, {"alpha", 0.5F}}) == floats({1, 2}, {9, 20}));
  CHECK(run_microsoft("DynamicQuantizeMatMul", {floats({1, 2}, {255, 1.2}), b, real(1)}) == floats({1, 2}, {258, 514}));
}

TEST_CASE("QLinear operators are float ones between a Dequantize and a Quantize") {
  const Tensor x = bytes({1, 2, 2}, {0, 4, 8, 16});
  CHECK(run_microsoft("QLinearAdd", {x, real(1), byte(4), byte(3), real(2), {}, real(2), byte(9)}) ==
        bytes({1, 2, 2}, {10, 12, 14, 18}));
  CHECK(run_microsoft("QLinearLeakyRelu", {x, real(1), byte(4), real(1), byte(9)}, {{"alpha", 0.5F}}) ==
        bytes({1, 2, 2}, {7, 9, 13, 21}));
  CHECK(run_microsoft("QLinearGlobalAveragePool", {x, real(1), byte(0), real(1), byte(0)}, {{"channels_last", 1}}) ==
        bytes({1, 1, 2}, {4, 10}));
  CHECK(run_microsoft("QLinearSoftmax", {bytes({2}, {5}), real(1), {}, real(1.0 / 256), byte(0)}, {{"opset", 13}}) ==
        bytes({2}, {128}));
  CHECK(run_microsoft("QLinearConcat",
                      {real(2), byte(0), bytes({1}, {6}), real(1), byte(0), bytes({1}, {6}), real(4), byte(1)},
                      {{"axis", 0}}) == bytes({2}, {3, 10}));
  CHECK_THROWS_WITH(run_microsoft("QLinearMul", {x, real(1)}), says("is missing"));
}

TEST_CASE("Unpack undoes Pack") {
  CHECK(run("Pack", {bytes({3}, {1, 2, 7})}, {{"bits", 3}}) == bytes({2}, {0b11'010'001, 1}));
  CHECK(run("Pack", {bytes({4}, {2, 1, 0, 1})}, {{"radix", 3}, {"group_size", 3}}) == bytes({2}, {5 + 32, 0}));
  for (const Attributes& packing :
       {Attributes{{"bits", 4}}, Attributes{{"bits", 7}, {"axis", 0}}, Attributes{{"radix", 11}, {"group_size", 18}}}) {
    const Tensor codes = Random(1).tensor({21, 21}, 0, 10, Element::u8);
    Attributes wide = packing;
    wide["output_type"] = 12;
    CHECK(run("Unpack", {run("Pack", {codes}, wide), Tensor::scalar(Element::i64, 21)}, packing) == codes);
  }
  CHECK_THROWS_WITH(run("Pack", {bytes({1}, {8})}, {{"bits", 3}}), says("must be below 8"));
  CHECK_THROWS_WITH(run("Unpack", {bytes({1}, {8}), ints({3})}, {{"bits", 3}}), says("take 2 words"));
}

TEST_CASE("MatMulNBits reads blocks of codes") {
  // Two blocks, of 16 and 2 codes. The codes are 9 and 10 in turn.
  const Attributes sizes{{"K", 18}, {"N", 1}, {"block_size", 16}};
  const Tensor a = typed(Element::f32, {1, 18}, {1});
  const Tensor codes = bytes({1, 2, 8}, {0xA9});
  const Tensor scales = floats({1, 100});
  const auto product = [&](const Input& zeros, const Input& groups = {}, const Input& bias = {}) {
    return run_microsoft("MatMulNBits", {a, codes, scales, zeros, groups, bias}, sizes).get<float>(0);
  };
  CHECK(product({}) == 324);
  CHECK(product(bytes({1}, {0xA9})) == 8 - 100);
  CHECK(product(floats({9.5, 9}), {}, floats({1})) == 101);
  CHECK(product({}, typed(Element::i32, {18}, {0, 1})) == 9 + 1800);
  CHECK_THROWS_WITH(product({}, typed(Element::i32, {18}, {2})), says("out of range"));
}

TEST_CASE("GatherBlockQuantized dequantizes only the rows that it picks") {
  const Tensor table = bytes({2, 1}, {0x21, 0xA9});
  CHECK(run_microsoft("GatherBlockQuantized", {table, ints({1, 0}), floats({2, 1}, {1, 3})}, {{"block_size", 16}}) ==
        floats({2, 2}, {3, 6, -7, -6}));
}

TEST_CASE("DequantizePacked decodes GGUF blocks") {
  const Tensor block = bytes({18}, {0x00, 0x40, 0xA3, 0x88});  // The scale is 2.
  const auto decode = [&](const std::string& format, int64_t count) {
    return run("DequantizePacked", {block}, {{"format", format}, {"shape", Ints{count}}});
  };
  CHECK(decode("gguf:q4_0", 32).get<float>(0) == -10);
  CHECK(decode("gguf:q4_0", 32).get<float>(16) == 4);
  CHECK(decode("gguf:q2_0", 64).get<float>(0) == 4);
  CHECK_THROWS_WITH(decode("gguf:q4_0", 64), says("takes 36 bytes"));
  CHECK_THROWS_WITH(decode("gguf:iq1_s", 256), says("not supported"));
}

}  // namespace sprat::test
