// A model's summary as the C API shows it.
#pragma once

#include <sprat/sprat.h>

#include "runtime/api/storage.hpp"
#include "serialization/onnx.hpp"

namespace sprat::api {

// The result points into both arguments.
sprat_summary expose(const Summary& summary, Storage& storage);

}  // namespace sprat::api
