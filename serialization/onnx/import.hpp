// Reads ONNX models.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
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

// Errors name the file. External data is read only from the model's own folder.
// `taps` are tensors of the main graph. Each that is no output yet becomes one, after the model's own.
ImportedModel import_onnx(const std::filesystem::path& file, const std::vector<std::string>& taps = {},
                          const CustomOperators& custom = {});
// Constants are copied out of `bytes`. External data is refused.
ImportedModel import_onnx(std::span<const std::byte> bytes, const std::vector<std::string>& taps = {},
                          const CustomOperators& custom = {});

Summary summarize_onnx(const std::filesystem::path& file);

}  // namespace sprat
