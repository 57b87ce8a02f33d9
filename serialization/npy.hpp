// NumPy's .npy format: a header that holds a Python dictionary, then the elements.
#pragma once

#include <string>
#include <string_view>

#include "ops/core/tensor.hpp"

namespace sprat {

Tensor parse_npy(std::string_view bytes);

// What comes before the elements.
std::string npy_header(const Tensor& tensor);

}  // namespace sprat
