// The C API's tensors and views, in terms of the library's own.
#pragma once

#include <sprat/sprat.h>

#include "runtime/api/storage.hpp"
#include "serialization/tensors/file.hpp"

struct sprat_tensor : sprat::NamedTensor {
  explicit sprat_tensor(sprat::NamedTensor named);

  sprat::api::Storage storage;
  const void* data;  // Of its view.
};

namespace sprat::api {

// Throws if there is no such device.
Place place_of(sprat_device device);
inline sprat_device device_of(Place place) { return place == Place::gpu ? SPRAT_CUDA : SPRAT_CPU; }

// A tensor over the caller's memory; only strings are copied. Throws if the view is malformed.
Tensor borrow(const sprat_view& view);
Tensor borrow_from_cpu(const sprat_view* view);
// Of a tensor that is not boxed.
sprat_view view_of(const Tensor& tensor);
// Of any tensor. The result points into both arguments.
sprat_view view_of(const Tensor& tensor, Storage& storage);

}  // namespace sprat::api
