// A model as a file gives it, whatever the format: what it says of itself, and its graph.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "graph/graph.hpp"

namespace sprat {

// An input or output as its file declares it.
struct Declaration {
  std::string name;
  std::optional<Element> element;
  std::optional<Shape> shape;
  // What an input holds if it is not fed.
  Tensor fallback;
  // Of a container, which has no shape: its items, or a map's values and the type of its keys.
  std::shared_ptr<const Declaration> item;
  std::optional<Element> key;
};

// Empty if only a run can tell the input's type or rank.
inline std::optional<Fact> fact_of(const Declaration& input) {
  if (input.item) return Fact{*input.element, {}};
  if (!input.element || !input.shape) return std::nullopt;
  return Fact{*input.element, *input.shape};
}

// What a file says of itself. It can be read even from a model that sprat cannot run.
struct Summary {
  std::string producer;
  int64_t ir_version = 0;
  std::map<std::string, int64_t> opsets;
  std::map<std::string, std::string> metadata;
  std::vector<Declaration> inputs;
  std::vector<Declaration> outputs;
  std::map<std::string, int64_t> operator_counts;  // Subgraphs and local functions included.
  std::vector<std::string> unsupported_operators;
  int64_t weight_count = 0;  // Elements.
  int64_t weight_bytes = 0;
};

struct ImportedModel {
  Summary summary;
  // Its inputs and outputs are the summary's. Large constants are mapped.
  std::unique_ptr<Graph> graph;
};

// The host's own operators, by domain and name. Each makes the procedure for one call, which takes those of `inputs`
// that are not omitted.
using CustomOperators =
    std::map<std::pair<std::string, std::string>, std::function<Procedure(const Call& call, const Values& inputs)>>;

}  // namespace sprat
