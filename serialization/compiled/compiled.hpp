// Writes and reads .sprat files, which docs/format.md describes.
#pragma once

#include <set>

#include "serialization/file.hpp"
#include "serialization/model.hpp"

namespace sprat {

// The format that is written, and the newest that is read.
constexpr uint32_t compiled_format = 1;

// What has been done to a graph since its import. Its bodies are as they were imported.
struct Rewrites {
  bool optimized = false;
  Place place = Place::cpu;  // For which it was optimized.
  std::string layout;        // The option, as it is spelled. Each load applies it anew.
  std::set<std::string, std::less<>> disabled;

  bool operator==(const Rewrites&) const = default;
};

// What a file holds for the runtime, by keys of the runtime's choosing. It means nothing to the format.
struct Attachments {
  // Each starts on a page of the file. Like the constants, they are left out of the checksum that every load checks.
  // To be written, a blob need not own its bytes.
  std::map<std::string, Mapping, std::less<>> blobs;
  // Small, and checked at every load.
  std::map<std::string, std::string, std::less<>> records;
};

// The constants that the nodes and outputs of `graph` read, each once; not those of its bodies. A constant's place in
// this list is its number in a file that is written from the graph.
std::vector<Tensor> numbered_constants(const Graph& graph);

// The same arguments give the same bytes. The file appears whole or not at all. Errors name it.
void write_compiled(const std::filesystem::path& file, const ImportedModel& model, const Rewrites& rewrites = {},
                    const Attachments& attachments = {});

struct CompiledModel {
  // Its large constants lie in the file's memory, aligned, and keep it alive. They do not count as `is_mapped`, so
  // nothing copies or evicts them.
  ImportedModel model;
  // By number: the very tensors that the graph has, so with the same `bytes()`.
  std::vector<Tensor> constants;
  Rewrites rewrites;
  Attachments attachments;
};

// By the first bytes. A file that cannot be read is not.
bool is_compiled(std::span<const std::byte> bytes);
bool is_compiled(const std::filesystem::path& file);

// A file whose length, structure and graph's checksum have been checked. Errors name the file.
class CompiledFile {
 public:
  // Touches no weight. The file must not be changed while anything read from it lives; a rename may replace it.
  static CompiledFile map(const std::filesystem::path& file);
  // These two copy everything, and check the weights as well.
  static CompiledFile copy(const std::filesystem::path& file);
  static CompiledFile copy(std::span<const std::byte> bytes);

  // Reads all constants and blobs, and throws unless they have the checksum that they were written with.
  void check_weights() const;

  uint32_t format() const;
  // Needs no custom operator. Inputs have their fallbacks.
  Summary summary() const;
  Rewrites rewrites() const;
  Attachments attachments() const;
  CompiledModel read(const CustomOperators& custom = {}) const;

 private:
  CompiledFile(std::string name, Mapping bytes);

  std::string name_;
  Mapping bytes_;
};

}  // namespace sprat
