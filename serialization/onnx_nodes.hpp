// Adds the nodes of an ONNX graph to a sprat graph.
#pragma once

#include "serialization/onnx_names.hpp"

namespace sprat {

// Imports the file's main graph, whose inputs are in `scope`, and returns its outputs.
// The file has been summarized, which bounds how far its functions nest and expand.
Values import_nodes(OnnxFile& file, Graph& graph, Scope scope);

// Throws unless sprat knows this version of the default domain.
void check_opsets(const Opsets& opsets);

}  // namespace sprat
