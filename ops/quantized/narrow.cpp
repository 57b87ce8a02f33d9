// The shape rule and reference of NarrowMatMul, which follow from those of Dequantize and MatMul.
#include "ops/quantized/narrow.hpp"

#include <array>

#include "ops/algebra/matmul.hpp"
#include "ops/pointwise/pointwise.hpp"
#include "ops/quantized/quantize.hpp"
#include "ops/shape_rules.hpp"

namespace sprat {
namespace {

Tensor split_nibbles(const Tensor& bytes) {
  const Tensor codes(Element::u8, {bytes.extents()[0], 2 * bytes.extents()[1]});
  uint8_t* code = codes.data<uint8_t>();
  for (const uint8_t both : std::span(bytes.data<uint8_t>(), bytes.count())) {
    *code++ = both & 15;
    *code++ = both >> 4;
  }
  return codes;
}

}  // namespace

Tensor NarrowMatMul::widened(Tensors weights) const {
  if (weights.size() == 1) return evaluate(Cast{}, weights);
  return evaluate(Dequantize{{depth_axis(), block_size}},
                  std::array{nibbles ? split_nibbles(weights[0]) : weights[0], weights[1], weights[2]});
}

Fact NarrowMatMul::infer(Facts inputs) const {
  Fact weights{inputs[1].element, inputs[1].shape};
  require_rank(weights, 2, "the weights");
  require(!nibbles || (transpose_b && weights.element == Element::u8), "only transposed uint8 weights hold nibbles");
  if (nibbles) weights.shape[1] = weights.shape[1] * 2;
  if (is_narrow_float(weights.element)) {
    require(inputs.size() == 2, "{} weights take no scales", weights.element);
  } else {
    require(inputs.size() == 4, "{} weights need scales and zero points", weights.element);
    require(size_of(weights.element) == 1 && is_integer(weights.element),
            "the weights are {}, but must be 16-bit floats or 8-bit integers", weights.element);
    require(bits == 4 || (bits == 8 && !nibbles), "the codes cannot have {} bits", bits);
    require(block_size >= least_block_size, "a block has {} codes, but must have at least {}", block_size,
            least_block_size);
    Dequantize{{depth_axis(), block_size}}.infer(std::array{weights, inputs[2], inputs[3]});
  }
  return MatMul{transpose_b}.infer(std::array{inputs[0], Fact{Element::f32, weights.shape}});
}

void NarrowMatMul::reference(Tensors inputs, const Tensor& output) const {
  MatMul{transpose_b}.reference(std::array{inputs[0], widened(inputs.subspan(1))}, output);
}

}  // namespace sprat
