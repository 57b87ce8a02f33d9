#include "runtime/source.hpp"

#include <algorithm>
#include <array>

#include "graph/optimize.hpp"
#include "runtime/compile/plan.hpp"
#include "serialization/onnx/reading/import.hpp"
#include "serialization/onnx/weight_files.hpp"

namespace sprat {
namespace {

constexpr std::array<std::string_view, 5> layout_names{"auto", "nchw", "nhwc", "nchw4", "nc1hwc0"};
constexpr std::string_view plain_arithmetic_key = "plain arithmetic";

Source read_compiled(const CompiledFile& file, const Reading& reading) {
  Source source{file.read(reading.custom), true};
  for (const std::string& tap : reading.taps) {
    if (std::ranges::count(source.model.summary.outputs, tap, &Declaration::name) > 0) continue;
    fail(ErrorCode::unsupported, "a compiled model has no inner tensors to tap: tap '{}' when compiling it", tap);
  }
  return source;
}

void refuse_undoing(const Rewrites& done, const Names& disabled) {
  for (const std::string& name : disabled) {
    if (!done.optimized || done.disabled.contains(name) || !pass_switches().contains(name)) continue;
    fail(ErrorCode::unsupported, "the model was compiled with '{}', which cannot be undone: disable it when compiling",
         name);
  }
}

bool was_read_from(const Source& source, const std::filesystem::path& file) {
  std::error_code missing;
  const auto is_file = [&](const std::filesystem::path& other) { return equivalent(file, other, missing); };
  if (is_file(source.file)) return true;
  return !source.is_compiled && exists(file, missing) && std::ranges::any_of(weight_files_of(source.file), is_file);
}

}  // namespace

Source read_source(const std::filesystem::path& file, const Reading& reading) {
  Source source = is_compiled(file)
                      ? read_compiled(reading.copy ? CompiledFile::copy(file) : CompiledFile::map(file), reading)
                      : Source{{import_onnx(file, reading.taps, reading.custom)}};
  source.file = file;  // Not in the braces: if the copy throws there, GCC 14 destroys the model twice.
  return source;
}

Source read_source(std::span<const std::byte> bytes, const Reading& reading) {
  if (!is_compiled(bytes)) return {{import_onnx(bytes, reading.taps, reading.custom)}};
  return read_compiled(CompiledFile::copy(bytes), reading);
}

Summary summarize_source(const std::filesystem::path& file) {
  return is_compiled(file) ? CompiledFile::map(file).summary() : summarize_onnx(file);
}

Options options_for(const Source& source, Options options) {
  if (!source.is_compiled) return options;
  const Rewrites& done = source.rewrites;
  refuse_undoing(done, options.disabled);
  options.disabled.insert(done.disabled.begin(), done.disabled.end());
  options.optimize &= done.optimized;
  options.plain_arithmetic |= source.attachments.records.contains(plain_arithmetic_key);
  const auto* layout = std::ranges::find(layout_names, done.layout);
  if (options.layout == ImageLayout::automatic && options.place == Place::cpu && layout != layout_names.end()) {
    options.layout = static_cast<ImageLayout>(layout - layout_names.begin());
  }
  return options;
}

void rewrite(Source& source, const Options& options, Journal& journal) {
  Rewrites& done = source.rewrites;
  // Some of what the passes make for the CPU has no kernel on a GPU.
  if (!source.is_compiled || (done.place == Place::cpu && options.place == Place::gpu)) {
    run_passes(*source.model.graph, options, journal);
    done = {.optimized = options.optimize, .place = options.place};
  }
  done.layout = layout_names.at(static_cast<size_t>(options.layout));
  done.disabled = options.disabled;
  done.disabled.erase(std::string(saved_packings));
  source.attachments = {};
  if (options.plain_arithmetic) source.attachments.records.emplace(plain_arithmetic_key, "");
}

void write_source(const std::filesystem::path& file, const Source& source, Attachments attachments) {
  require(!was_read_from(source, file), "{}: the model was read from this file, so must be compiled to another",
          file.native());
  attachments.records.insert(source.attachments.records.begin(), source.attachments.records.end());
  write_compiled(file, source.model, source.rewrites, attachments);
}

}  // namespace sprat
