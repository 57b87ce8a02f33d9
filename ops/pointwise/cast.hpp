// Reading and writing runs of numbers of any type, as Cast converts them.
#pragma once

#include "ops/pointwise/pointwise.hpp"

namespace sprat {

// `Wide` must hold the values. It is float, or for reading also double, int64_t or uint64_t. The source may be mapped.
template <class Wide>
void read_numbers(const Tensor& tensor, int64_t first, std::span<Wide> numbers);
template <class Wide>
void write_numbers(const Cast& cast, std::span<Wide> numbers, const Tensor& tensor, int64_t first);

}  // namespace sprat
