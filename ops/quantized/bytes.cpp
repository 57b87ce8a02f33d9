// The shape rules and references of ByteProduct and Recode.
#include "ops/quantized/bytes.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "ops/pointwise/pointwise.hpp"
#include "ops/quantized/integer_products.hpp"
#include "ops/quantized/quantize.hpp"
#include "ops/shape_rules.hpp"

namespace sprat {

float Levels::centred(float x) const {
  return std::min<float>(std::max<float>(std::nearbyint(x), static_cast<float>(low - zero)),
                         static_cast<float>(high - zero));
}

bool converts_bytes(const Op& op, Facts inputs) {
  const auto* quantize = op.as<Quantize>();
  const bool has_bytes = quantize != nullptr ? quantize->to == Element::u8 && quantize->precision == Element::f32 &&
                                                   inputs[0].element == Element::f32
                                             : op.as<Dequantize>() != nullptr && inputs[0].element == Element::u8;
  return has_bytes && inputs[1].rank() == 0;
}

Extents running_along(int64_t count, int axis, int rank) {
  Extents extents(rank - axis, 1);
  extents[0] = count;
  return extents;
}

Fact ByteProduct::infer(Facts inputs) const {
  require(to == Element::i32 || to == Element::f32 || to == Element::u8,
          "the output is {}, but must be int32, float32 or uint8", to);
  const size_t count = to != Element::u8 ? biases : residual ? addend + 1 : addend;
  require(inputs.size() == count, "there are {} inputs, but must be {}", inputs.size(), count);
  require(inputs[input].element == Element::u8 && is_byte(inputs[weights].element),
          "the factors are {} and {}, but must be uint8, and int8 or uint8", inputs[input].element,
          inputs[weights].element);
  if (!conv) require_rank(inputs[weights], 2, "the weights");
  const std::array factors{Fact{Element::f32, inputs[input].shape}, Fact{Element::f32, inputs[weights].shape}};
  Fact output{to, product().infer(factors).value().shape};

  const auto require_like = [&](size_t index, const Fact& wanted) {
    require(index >= count || (inputs[index].element == wanted.element &&
                               std::ranges::equal(inputs[index].shape, wanted.shape, may_equal)),
            "input {} must be {}", index, wanted);
  };
  require_like(input_zero, {});
  for (const Input index : {weight_zeros, biases, scales}) {
    require_like(index, {Element::f32, Shape{inputs[weights].shape[weights_axis()]}});
  }
  require_like(addend, output);
  return output;
}

void ByteProduct::reference(Tensors inputs, const Tensor& output) const {
  if (output.count() == 0) return;
  const auto centred = [](const Tensor& bytes, const Tensor& zeros) {
    const Tensor ones(Element::f32, zeros.extents());
    std::fill_n(ones.data<float>(), ones.count(), 1.0F);
    return evaluate(Dequantize{}, std::array{bytes, ones, zeros});
  };
  const int64_t channels = inputs[weight_zeros].count();
  const Tensor zeros = inputs[weight_zeros].reshaped(running_along(channels, weights_axis(), inputs[weights].rank()));
  const Tensor sums = evaluate(IntegerSums{product()},
                               std::array{centred(inputs[input], inputs[input_zero]), centred(inputs[weights], zeros)});
  if (to != Element::u8) return Cast{to}.reference({&sums, 1}, output);

  const int64_t run = count_of(between(output.extents(), output_axis(output.rank()) + 1, output.rank()));
  for (int64_t i = 0; i < output.count(); ++i) {
    const int64_t channel = i / run % channels;
    float t = (sums.get<float>(i) + inputs[biases].get<float>(channel)) * inputs[scales].get<float>(channel);
    if (residual) {
      t = (residual->inner ? residual->inner->centred(t) : t) * residual->gain +
          (inputs[addend].get<float>(i) - residual->zero) * residual->scale;
    }
    output.set(i, levels.centred(t) + static_cast<float>(levels.zero));
  }
}

Fact Recode::infer(Facts inputs) const {
  require(is_byte(inputs[0].element) && is_byte(inputs[1].element) && inputs[1].shape == Shape{256},
          "the input and the table are {} and {}, but must be of bytes, with 256 in the table", inputs[0], inputs[1]);
  return {inputs[1].element, inputs[0].shape};
}

void Recode::reference(Tensors inputs, const Tensor& output) const {
  std::transform(inputs[0].bytes(), inputs[0].bytes() + output.count(), output.bytes(),
                 [table = inputs[1].bytes()](std::byte code) { return table[static_cast<uint8_t>(code)]; });
}

}  // namespace sprat
