// A model's summary and types, as the C API shows them.
#pragma once

#include <sprat/sprat.h>

#include "runtime/api/storage.hpp"
#include "serialization/model.hpp"

namespace sprat::api {

// The results point into both arguments.
sprat_port expose(const Declaration& declared, Storage& storage);
sprat_summary expose(const Summary& summary, Storage& storage);

// A type as the caller wrote it. Throws if it is malformed.
Fact fact_from(sprat_element element, const sprat_dim* shape, int32_t rank,
               const std::function<Dim(const std::string& name)>& free_size);

}  // namespace sprat::api
