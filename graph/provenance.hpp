// How to make an operator or a procedure again, though it is a closure or private to its file: by lowering once more
// the call that emitted it.
#pragma once

#include "graph/graph.hpp"

namespace sprat {

// One of the things that a call emits. A compiled file holds this.
struct Emission {
  Call call;
  MaybeFacts inputs;  // Of the call; empty for an omitted one. Only small constants are kept.
  bool is_custom = false;
  std::string name;  // Of the operator or procedure.
  int ordinal = 0;   // Among those of that name.
};

struct Provenance {
  Emission emission;
  // What the lowering gave it, if it was made again for a file. Its shape rule need not check more than that leaves
  // open, so it may be given nothing else.
  std::optional<MaybeFacts> operands;
};

// Gives each thing that this call emits its provenance. Both arguments must outlive it.
Tracer tracer_of(const Call& call, const Values& inputs);

// What a custom operator is.
using MakeProcedure = std::function<Procedure(const Call& call, const Values& inputs)>;

// The node for a call of a custom operator, which takes those of `inputs` that are not omitted.
Node custom_node(const MakeProcedure& make, const Call& call, const Values& inputs);

// The action and provenance of the node that `emission` stands for. `custom` is needed if it is a custom operator's.
Node emit_again(const Emission& emission, const MakeProcedure& custom = {});

// Throws if a node that was made again is given other types, ranks or fixed sizes than its lowering gave it.
void check_operands(const Provenance& provenance, const Values& inputs);

}  // namespace sprat
