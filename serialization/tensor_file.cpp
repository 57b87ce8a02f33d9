// Picks a tensor file's format, and handles the .pb one.
#include "serialization/tensor_file.hpp"

#include <absl/strings/match.h>

#include "serialization/npy.hpp"
#include "serialization/onnx_tensor.hpp"
#include "serialization/raw_tensor.hpp"

namespace sprat {
namespace {

enum class Format : uint8_t { npy, pb };

Format format_of(const std::filesystem::path& file) {
  if (absl::EndsWithIgnoreCase(file.native(), ".npy")) return Format::npy;
  if (absl::EndsWithIgnoreCase(file.native(), ".pb")) return Format::pb;
  fail(ErrorCode::unsupported, "the name of a tensor file must end in .npy or .pb");
}

NamedTensor read_pb(const std::filesystem::path& file, const Mapping& mapping) {
  if (mapping.size > max_message_bytes) fail(ErrorCode::too_large, "a .pb file cannot be over 2 GB; use .npy");
  proto::Tensor stored;
  require(stored.ParseFromString(borrowed_cord(mapping.view())), "this is not an ONNX tensor, or it is cut short");
  return {stored.name(), TensorReader(file, mapping).read(stored).detached()};
}

void write_pb(const std::filesystem::path& file, const NamedTensor& named) {
  proto::Tensor stored;
  if (!named.name.empty()) stored.set_name(named.name);
  stored.set_data_type(static_cast<int>(named.tensor.element()));
  stored.mutable_dims()->Assign(named.tensor.extents().begin(), named.tensor.extents().end());
  stored.set_raw_data(borrowed_cord(raw_bytes(named.tensor)));
  if (stored.ByteSizeLong() > max_message_bytes) {
    fail(ErrorCode::too_large, "{} does not fit in the 2 GB that a .pb file can hold; use .npy", named.tensor);
  }
  const absl::Cord bytes = stored.SerializeAsCord();
  write_file(file, std::vector<std::string_view>(bytes.chunk_begin(), bytes.chunk_end()));
}

}  // namespace

NamedTensor read_tensor(const std::filesystem::path& file) {
  return within(file.native(), [&] {
    const Mapping mapping = map_file(file);
    refuse_placeholder(mapping.view());
    return format_of(file) == Format::pb ? read_pb(file, mapping) : NamedTensor{"", parse_npy(mapping.view())};
  });
}

void write_tensor(const std::filesystem::path& file, const NamedTensor& tensor) {
  within(file.native(), [&] {
    require(static_cast<bool>(tensor.tensor), "there is no tensor to write");
    if (format_of(file) == Format::pb) return write_pb(file, tensor);
    const std::string header = npy_header(tensor.tensor);
    write_file(file, std::array<std::string_view, 2>{header, raw_bytes(tensor.tensor)});
  });
}

}  // namespace sprat
