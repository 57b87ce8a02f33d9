// What an ONNX file says of itself, read without building a graph.
#pragma once

#include "serialization/onnx/file.hpp"

namespace sprat {

// The operators that the importer handles itself, and not through the registry.
constexpr std::string_view structural_operators[] = {"Constant", "If", "Loop", "Scan", "SequenceMap"};

bool is_built_in(std::string_view domain, std::string_view name);

// Gives sizes of the same name the same symbol.
class Declarer {
 public:
  Declaration declare(const proto::ValueInfo& value);

 private:
  Declaration declare(const proto::Type& type);
  Dim size_of(const proto::Type::Dimension& dim);

  HashMap<std::string, Dim> symbols_;
};

// Empty if sprat has no such type.
std::optional<Element> supported_element(int number);

// Throws if the model is past the limits on its size. Inputs have no fallbacks yet.
Summary summarize(const OnnxFile& file, const CustomOperators& custom = {});

// What a container holds, or a map's values. Null for any other type.
const proto::Type* item_type_of(const proto::Type& type);

// Gives each input that is optional or has an initializer its fallback.
void read_fallbacks(OnnxFile& file, std::vector<Declaration>& inputs);

}  // namespace sprat
