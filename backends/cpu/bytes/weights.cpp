#include "backends/cpu/bytes/weights.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace sprat::cpu {

ByteWeights::ByteWeights(const ByteProduct& op, Facts inputs)
    : tensor(inputs[ByteProduct::weights].constant),
      channels(tensor.extents()[op.weights_axis()]),
      terms(tensor.count() / channels),
      data_(reinterpret_cast<const uint8_t*>(tensor.bytes())),
      channel_stride_(op.weights_axis() == 0 ? terms : 1),
      term_stride_(op.weights_axis() == 0 ? 1 : channels),
      flip_(tensor.element() == Element::i8 ? 0x80 : 0),
      zeros_(channels) {
  for (int64_t channel = 0; channel < channels; ++channel) {
    zeros_[channel] = std::clamp(inputs[ByteProduct::weight_zeros].constant.get<int16_t>(channel) + flip_, 0, 255);
  }
}

const Packing& ByteWeights::pack(Device& device, std::string_view format, Packing::Size size,
                                 Weights::Fill fill) const {
  const XXH64_hash_t zeros = XXH3_64bits(zeros_.data(), zeros_.size() * sizeof(int));
  return device.weights.pack(tensor, text("{} by {} less {:x}", format, term_stride_, zeros), size, fill);
}

}  // namespace sprat::cpu
