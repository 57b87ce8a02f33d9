// How names tie the nodes of an ONNX graph together.
#pragma once

#include "serialization/onnx/file.hpp"

namespace sprat {

// The value behind each name. That of an omitted input is null.
using Scope = HashMap<std::string_view, Value>;

// The names that the subgraphs of `node`, nested ones included, read from outside. Each is listed once.
std::vector<std::string_view> captured_names(const proto::Node& node);
// Those, and its inputs that are not omitted.
std::vector<std::string_view> names_read_by(const proto::Node& node);

// The inputs that a subgraph is given. Before IR version 4, its initializers are listed among them.
// They are copied into the arena, since a copy to the heap leaks if it runs out of memory.
const Repeated<proto::ValueInfo>& parameters_of(const proto::Graph& subgraph, google::protobuf::Arena& arena);

// Each node after those whose outputs it reads, and otherwise as listed. `scope` has what is defined before them.
// Throws on a cycle, and on a name that is defined twice or not at all.
std::vector<const proto::Node*> sorted_nodes(const Repeated<proto::Node>& nodes, const Scope& scope);

}  // namespace sprat
