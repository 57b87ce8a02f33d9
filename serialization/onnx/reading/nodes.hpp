// Adds the nodes of an ONNX graph to a sprat graph.
#pragma once

#include "serialization/onnx/reading/names.hpp"

namespace sprat {

// Imports the file's main graph, whose inputs are in `scope`, and returns its outputs.
// The file has been summarized, which bounds how far its functions nest and expand.
Values import_nodes(OnnxFile& file, const CustomOperators& custom, Graph& graph, Scope scope);
// Imports one node as if the main graph had it. `scope` has all that it reads.
Values import_node(OnnxFile& file, const CustomOperators& custom, Graph& graph, Scope scope, const proto::Node& node);

// Throws unless sprat knows this version of the default domain.
void check_opsets(const Opsets& opsets);

}  // namespace sprat
