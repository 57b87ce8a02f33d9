// Which files an ONNX model's weights lie in.
#pragma once

#include <filesystem>
#include <set>

namespace sprat {

// Those that the main graph's initializers name as external data. None if `model` cannot be read as ONNX.
std::set<std::filesystem::path> weight_files_of(const std::filesystem::path& model);

}  // namespace sprat
