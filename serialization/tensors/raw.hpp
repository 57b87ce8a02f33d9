// What the tensor formats share: elements as little-endian bytes.
#pragma once

#include <algorithm>
#include <bit>
#include <string_view>

#include "ops/core/tensor.hpp"

namespace sprat {

static_assert(std::endian::native == std::endian::little, "tensors are read and written as they lie in memory");

inline std::string_view raw_bytes(const Tensor& tensor) { return {tensor.data<char>(), tensor.byte_size()}; }

// `bytes` has the tensor's size.
inline Tensor copy_raw(Element element, const Extents& extents, std::string_view bytes) {
  Tensor tensor(element, extents);
  if (element == Element::boolean) {
    // In a file any byte but zero is true; in a bool only 1 is.
    std::ranges::transform(bytes, tensor.data<bool>(), [](char byte) { return byte != 0; });
  } else {
    std::ranges::copy(bytes, tensor.data<char>());
  }
  return tensor;
}

}  // namespace sprat
