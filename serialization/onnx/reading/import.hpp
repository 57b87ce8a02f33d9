// Reads ONNX models. The other files in this folder are the steps of that.
#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "serialization/model.hpp"

namespace sprat {

class OnnxFile;

// Errors name the file. External data is read only from the model's own folder.
// `taps` are tensors of the main graph. Each that is no output yet becomes one, after the model's own.
ImportedModel import_onnx(const std::filesystem::path& file, const std::vector<std::string>& taps = {},
                          const CustomOperators& custom = {});
// Constants are copied out of `bytes`. External data is refused.
ImportedModel import_onnx(std::span<const std::byte> bytes, const std::vector<std::string>& taps = {},
                          const CustomOperators& custom = {});
ImportedModel import_onnx(OnnxFile&& file, const std::vector<std::string>& taps, const CustomOperators& custom);

Summary summarize_onnx(const std::filesystem::path& file);

}  // namespace sprat
