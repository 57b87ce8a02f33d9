// Builds a graph from its stored form. Every shape rule runs again, so nothing that the file claims is relied on.
#pragma once

#include "serialization/compiled/decoder.hpp"
#include "serialization/model.hpp"

namespace sprat::compiled {

struct StoredValues {
  Values constants;
  Values outputs;
};

// `graph` has its inputs already. The outputs are not added, since only the caller knows their names.
StoredValues read_graph(Decoder& decoder, const CustomOperators& custom, const schema::Graph& stored, Graph& graph);

}  // namespace sprat::compiled
