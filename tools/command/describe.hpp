// What a tensor or container holds, in one short line.
#pragma once

#include <sprat/sprat.hpp>
#include <string>

namespace sprat::command {

std::string describe_values(const View& value);

}  // namespace sprat::command
