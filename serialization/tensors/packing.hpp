// Elements of fewer than 8 bits, which a file packs from the lowest bit up and a tensor gives a byte each.
#pragma once

#include <string>
#include <string_view>

#include "ops/core/tensor.hpp"

namespace sprat {

// In bytes, for any element that is not boxed.
size_t packed_size_of(Element element, const Extents& extents);

// `bytes` has the packed size.
Tensor unpack(Element element, const Extents& extents, std::string_view bytes);
std::string pack(const Tensor& tensor);

}  // namespace sprat
