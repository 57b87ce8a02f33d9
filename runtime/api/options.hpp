// The C API's load options, in terms of the library's own.
#pragma once

#include <sprat/sprat.h>

#include "runtime/options.hpp"
#include "runtime/source.hpp"

struct sprat_registry {
  sprat::CustomOperators operators;
};

namespace sprat::api {

// `options` may be null. The model itself checks the names, and whether the options go together.
Options read_options(const sprat_options* options);
Reading read_reading(const sprat_options* options);

}  // namespace sprat::api
