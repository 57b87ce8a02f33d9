// A model as its file gives it, in either format.
#pragma once

#include "backends/options.hpp"
#include "graph/journal.hpp"
#include "serialization/compiled/compiled.hpp"

namespace sprat {

// The switch that makes a load pack afresh, whatever a compiled file holds.
constexpr std::string_view saved_packings = "saved-packings";

// One from ONNX has no numbered constants and no attachments.
struct Source : CompiledModel {
  bool is_compiled = false;
  std::filesystem::path file;  // Empty if there is none.
};

struct Reading {
  std::vector<std::string> taps;
  CustomOperators custom;
  bool copy = false;  // A compiled file is copied and wholly checked, not mapped.
};

// These tell the format by the contents.
Source read_source(const std::filesystem::path& file, const Reading& reading);
Source read_source(std::span<const std::byte> bytes, const Reading& reading);
Summary summarize_source(const std::filesystem::path& file);

// With what a compiled model remembers of its own options. Throws if they ask to undo a rewrite.
Options options_for(const Source& source, Options options);

// Runs the passes, unless the model is compiled, and notes the options that a compiled file would remember.
// Layouts are left for each load to choose, so that the graph suits every device.
void rewrite(Source& source, const Options& options, Journal& journal);

// With these besides its own attachments. Refuses to replace the source's own file.
void write_source(const std::filesystem::path& file, const Source& source, Attachments attachments = {});

}  // namespace sprat
