// Picks a tensor file's format.
#include "serialization/tensors/file.hpp"

#include <absl/strings/match.h>

#include "serialization/onnx/value.hpp"
#include "serialization/tensors/npy.hpp"

namespace sprat {
namespace {

enum class Format : uint8_t { npy, pb };

Format format_of(const std::filesystem::path& file) {
  if (absl::EndsWithIgnoreCase(file.native(), ".npy")) return Format::npy;
  if (absl::EndsWithIgnoreCase(file.native(), ".pb")) return Format::pb;
  fail(ErrorCode::unsupported, "the name of a tensor file must end in .npy or .pb");
}

NamedTensor read_pb(const std::filesystem::path& file, const Mapping& mapping, Element expected) {
  if (mapping.size > max_message_bytes) fail(ErrorCode::too_large, "a .pb file cannot be over 2 GB; use .npy");
  TensorReader tensors(file, mapping);
  return parse_value(mapping.view(), expected, tensors);
}

void write_pb(const std::filesystem::path& file, const NamedTensor& named) {
  const absl::Cord bytes = serialize_value(named);
  write_file(file, std::vector<std::string_view>(bytes.chunk_begin(), bytes.chunk_end()));
}

}  // namespace

NamedTensor read_tensor(const std::filesystem::path& file, Element expected) {
  return within(file.native(), [&] {
    const Mapping mapping = map_file(file);
    // An empty sequence or optional without a name takes no bytes.
    if (mapping.size > 0 || !is_container(expected)) refuse_placeholder(mapping.view());
    return format_of(file) == Format::pb ? read_pb(file, mapping, expected)
                                         : NamedTensor{"", parse_npy(mapping.view())};
  });
}

void write_tensor(const std::filesystem::path& file, const NamedTensor& tensor) {
  within(file.native(), [&] {
    require(static_cast<bool>(tensor.tensor), "there is no tensor to write");
    if (format_of(file) == Format::pb) return write_pb(file, tensor);
    write_npy(file, tensor.tensor);
  });
}

}  // namespace sprat
