// The C API's attributes, in terms of the library's own.
#pragma once

#include <sprat/builder.h>

#include "ops/registry.hpp"
#include "runtime/api/storage.hpp"

namespace sprat::api {

// Of any kind but a graph. The result owns its elements. Throws if the attribute is malformed.
Attribute copy_of(const sprat_attribute& given);
// The result points into all the arguments.
sprat_attribute expose(const std::string& name, const Attribute& attribute, Storage& storage);

// A copy, for a constant or an attribute.
Tensor constant_from(const sprat_view* view);

}  // namespace sprat::api
