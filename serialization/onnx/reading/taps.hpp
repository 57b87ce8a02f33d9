// The inner tensors of an ONNX file: listing them, and making outputs of them.
#pragma once

#include "serialization/onnx/file.hpp"

namespace sprat {

struct FileNode {
  std::string name;  // As origins have it.
  std::string operation;
  std::vector<std::string> inputs;  // With what its subgraphs read from outside.
  std::vector<std::string> outputs;
};

// Of the main graph, each after those that it reads.
std::vector<FileNode> list_nodes(const std::filesystem::path& file);

// Makes each of these tensors of the main graph an output, unless it is one.
void add_taps(OnnxFile& file, const std::vector<std::string>& taps);

}  // namespace sprat
