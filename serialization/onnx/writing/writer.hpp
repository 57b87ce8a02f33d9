// Writes a graph as an ONNX file, for people to look at.
#pragma once

#include <filesystem>
#include <functional>

#include "serialization/model.hpp"

namespace sprat {

// `prepare` rewrites the graph before it is written, and each branch of an If once that has its inputs' types.
// The file appears whole or not at all.
void write_onnx(const std::filesystem::path& file, const ImportedModel& model,
                const std::function<void(Graph&)>& prepare);

}  // namespace sprat
