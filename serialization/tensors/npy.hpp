// NumPy's .npy format: a header that holds a Python dictionary, then the elements.
#pragma once

#include <filesystem>
#include <string_view>

#include "ops/core/tensor.hpp"

namespace sprat {

Tensor parse_npy(std::string_view bytes);

void write_npy(const std::filesystem::path& file, const Tensor& tensor);

}  // namespace sprat
