// Turns a TensorProto into a tensor, checking its size before any memory is taken.
#include "serialization/onnx/tensor.hpp"

#include <absl/strings/numbers.h>

#include "serialization/tensors/packing.hpp"
#include "serialization/tensors/raw.hpp"

namespace sprat {
namespace {

// Smaller tensors are copied: they are read often, and are then aligned.
constexpr size_t least_mapped_bytes = size_t{16} << 10;

Tensor from_bytes(Element element, const Extents& extents, std::string_view bytes, const Mapping& mapping) {
  const size_t needed = packed_size_of(element, extents);
  require(bytes.size() == needed, "{}{} takes {} bytes, but {} are stored", element, extents, needed, bytes.size());
  if (bits_of(element) < 8) return unpack(element, extents, bytes);
  std::shared_ptr<std::byte> shared = mapping.share(bytes);
  if (!shared || needed < least_mapped_bytes || element == Element::boolean) return copy_raw(element, extents, bytes);
  return Tensor::mapped(element, extents, std::move(shared));
}

void require_count(Element element, const Extents& extents, int64_t stored) {
  const int64_t needed = count_of(extents);
  require(stored == needed, "{}{} takes {} values, but {} are stored", element, extents, needed, stored);
}

template <class Stored>
Tensor from_values(Element element, const Extents& extents, const google::protobuf::RepeatedField<Stored>& values) {
  require_count(element, extents, values.size());
  Tensor tensor(element, extents);
  // A float16 is stored as the integer with the same bits.
  visit(is_narrow_float(element) ? Element::u16 : element, [&]<class T>(std::type_identity<T>) {
    std::transform(values.begin(), values.end(), tensor.data<T>(), convert<T, Stored>);
  });
  return tensor;
}

Tensor from_typed_field(const proto::Tensor& stored, Element element, const Extents& extents) {
  if (bits_of(element) <= 4) {  // Each value is one packed byte.
    return from_bytes(element, extents, std::string(stored.int32_data().begin(), stored.int32_data().end()), {});
  }
  switch (element) {
    case Element::f32:
      return from_values(element, extents, stored.float_data());
    case Element::f64:
      return from_values(element, extents, stored.double_data());
    case Element::i64:
      return from_values(element, extents, stored.int64_data());
    case Element::u32:
    case Element::u64:
      return from_values(element, extents, stored.uint64_data());
    default:
      return from_values(element, extents, stored.int32_data());
  }
}

const std::string* external_entry(const proto::Tensor& stored, std::string_view key) {
  for (const proto::Entry& entry : stored.external_data()) {
    if (entry.key() == key) return &entry.value();
  }
  return nullptr;
}

size_t external_number(const proto::Tensor& stored, std::string_view key, size_t fallback) {
  const std::string* digits = external_entry(stored, key);
  size_t number = fallback;
  if (digits) require(absl::SimpleAtoi(*digits, &number), "the {} '{}' is not a number of bytes", key, *digits);
  return number;
}

// Where in the dense tensor value `i` goes. A row of `indices` is one flat position, or one index for each axis.
int64_t dense_position(const Tensor& indices, int64_t i, const Extents& extents) {
  const Extents limits = indices.rank() == 1 ? Extents{count_of(extents)} : extents;
  int64_t position = 0;
  for (int axis = 0; axis < limits.rank(); ++axis) {
    const auto index = indices.get<int64_t>(i * limits.rank() + axis);
    require(index >= 0 && index < limits[axis], "the sparse index {} is outside {}", index, extents);
    position = position * limits[axis] + index;
  }
  return position;
}

}  // namespace

absl::Cord borrowed_cord(std::string_view bytes) {
  return absl::MakeCordFromExternal(bytes, [] {});
}

Tensor TensorReader::decode(const proto::Tensor& stored) {
  const Element element = element_numbered(stored.data_type());
  const Extents extents(stored.dims().begin(), stored.dims().end());
  if (element == Element::string) {
    require_count(element, extents, stored.string_data_size());
    return Tensor::strings(extents, {stored.string_data().begin(), stored.string_data().end()});
  }
  if (stored.data_location() == proto::Tensor::EXTERNAL) return read_external(stored, element, extents);
  if (stored.raw_data().empty()) return from_typed_field(stored, element, extents);
  absl::Cord raw = stored.raw_data();
  return from_bytes(element, extents, raw.Flatten(), mapping_);
}

Tensor TensorReader::read_external(const proto::Tensor& stored, Element element, const Extents& extents) {
  const std::string* location = external_entry(stored, "location");
  require(location != nullptr, "the data is external, but has no location");
  return within(text("external data '{}'", *location), [&] {
    const size_t offset = external_number(stored, "offset", 0);
    const size_t length = external_number(stored, "length", packed_size_of(element, extents));
    const Mapping& file = external_.open(*location);
    if (offset > file.size || length > file.size - offset) {
      refuse_placeholder(file.view());
      fail(ErrorCode::invalid, "{} bytes are needed from offset {}, but the file ends at {}; is it cut short?", length,
           offset, file.size);
    }
    return from_bytes(element, extents, file.view().substr(offset, length), file);
  });
}

Tensor TensorReader::decode(const proto::SparseTensor& stored) {
  const Tensor values = decode(stored.values());
  if (values.element() == Element::string) fail(ErrorCode::unsupported, "sparse strings are not supported");
  Tensor dense(values.element(), Extents(stored.dims().begin(), stored.dims().end()));
  std::memset(dense.bytes(), 0, dense.byte_size());
  if (values.count() == 0) return dense;

  const Tensor indices = decode(stored.indices());
  require(is_integer(indices.element()), "the sparse indices are {}, but must be integers", indices);
  require(indices.extents() == Extents{values.count()} || indices.extents() == Extents{values.count(), dense.rank()},
          "the sparse indices {} do not place the values {} in {}", indices, values, dense);
  const size_t size = size_of(values.element());
  for (int64_t i = 0; i < values.count(); ++i) {
    std::memcpy(dense.bytes() + dense_position(indices, i, dense.extents()) * size, values.bytes() + i * size, size);
  }
  return dense;
}

}  // namespace sprat
