// A ByteProduct's constant weights, less their zero points.
#pragma once

#include "backends/cpu/kernel.hpp"
#include "ops/quantized/bytes.hpp"

namespace sprat::cpu {

constexpr InputSet packed_inputs{1U << ByteProduct::weights | 1U << ByteProduct::weight_zeros};

inline bool has_packable_weights(const Problem& problem) {
  return problem.inputs[ByteProduct::weights].constant.count() > 0 &&
         problem.inputs[ByteProduct::weight_zeros].constant;
}

// The weights as [channels of the output][terms], where a convolution's terms are [input channels][taps].
class ByteWeights {
 public:
  ByteWeights(const ByteProduct& op, Facts inputs);

  int operator()(int64_t channel, int64_t term) const {
    return (data_[channel * channel_stride_ + term * term_stride_] ^ flip_) - zeros_[channel];
  }
  // Makes the packing once. `format` need not spell the zero points.
  const Packing& pack(Device& device, std::string_view format, Packing::Size size, Weights::Fill fill) const;

  const Tensor& tensor;
  const int64_t channels;
  const int64_t terms;

 private:
  const uint8_t* data_;
  int64_t channel_stride_;
  int64_t term_stride_;
  uint8_t flip_;  // Makes signed bytes unsigned, and the zero points have moved with them.
  std::vector<int> zeros_;
};

}  // namespace sprat::cpu
