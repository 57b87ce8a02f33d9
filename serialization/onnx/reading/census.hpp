// Counts an ONNX file's operators and weights, and refuses a file that is past the limits before anything is built.
#pragma once

#include "serialization/onnx/file.hpp"

namespace sprat {

// Fills in the summary's operators and weights.
void take_census(const OnnxFile& file, const CustomOperators& custom, Summary& summary);

}  // namespace sprat
