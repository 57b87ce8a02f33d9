// What an ONNX file says of itself, read without building a graph.
#pragma once

#include "serialization/onnx_file.hpp"

namespace sprat {

// Throws if the local functions would expand past the limits. Inputs have no fallbacks yet.
Summary summarize(const OnnxFile& file);

// Gives each input that has an initializer its fallback.
void read_fallbacks(OnnxFile& file, std::vector<Declaration>& inputs);

}  // namespace sprat
