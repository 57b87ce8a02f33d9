// The C API's tensors and views, in terms of the library's own.
#pragma once

#include <sprat/sprat.h>

#include "serialization/tensor_file.hpp"

struct sprat_tensor : sprat::NamedTensor {};

namespace sprat::api {

// A tensor over the caller's memory. Throws if the view is malformed.
Tensor borrow(const sprat_view& view);

}  // namespace sprat::api
