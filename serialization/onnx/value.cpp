// Reads and writes tensors and containers as ONNX's messages.
#include "serialization/onnx/value.hpp"

#include "ops/movement/movement.hpp"
#include "serialization/tensors/packing.hpp"
#include "serialization/tensors/raw.hpp"

namespace sprat {
namespace {

Tensor read_map(const proto::Map& stored, TensorReader& tensors);

Tensor read_items(const proto::Items& stored, Element container, TensorReader& tensors) {
  // A TensorProto parses as this message too, but for its elements.
  require(stored.unknown_fields().empty(), "this is not an ONNX {}, or it holds sparse tensors", container);
  std::vector<Tensor> items;
  for (const proto::Tensor& item : stored.tensors()) items.push_back(tensors.read(item).detached());
  for (const proto::Items& item : stored.sequences()) items.push_back(read_items(item, Element::sequence, tensors));
  for (const proto::Items& item : stored.optionals()) items.push_back(read_items(item, Element::optional, tensors));
  for (const proto::Map& item : stored.maps()) items.push_back(read_map(item, tensors));
  require(container != Element::optional || items.size() <= 1, "an optional has at most 1 item, not {}", items.size());
  return Tensor::container(container, std::move(items));
}

Tensor read_keys(const proto::Map& stored) {
  const Element element = element_numbered(stored.key_type());
  if (element == Element::string) {
    return Tensor::strings({stored.string_keys_size()}, {stored.string_keys().begin(), stored.string_keys().end()});
  }
  require(is_integer(element), "a map's keys must be integers or strings, not {}", element);
  Tensor keys(element, {stored.keys_size()});
  for (int i = 0; i < stored.keys_size(); ++i) keys.set(i, stored.keys(i));
  return keys;
}

Tensor read_map(const proto::Map& stored, TensorReader& tensors) {
  const Tensor keys = read_keys(stored);
  std::vector<Tensor> values = read_items(stored.values(), Element::sequence, tensors).items();
  require(std::ssize(values) == keys.count(), "a map has {} keys, but {} values", keys.count(), values.size());
  for (Tensor& value : values) {
    if (value.count() != 1 || is_container(value.element())) {
      fail(ErrorCode::unsupported, "each of a map's values must be one number or string, not {}", value);
    }
    value = value.reshaped({1});
  }
  return Tensor::container(Element::map,
                           {keys, values.empty() ? Tensor(Element::f32, {0}) : evaluate(Concat{}, values)});
}

void store_map(const Tensor& map, proto::Map& stored);

void store_items(const Tensor& container, proto::Items& stored) {
  // ONNX reads an optional as absent only if its kind is undefined, and a sequence only if it is not.
  stored.set_elem_type(container.element() == Element::optional ? proto::KIND_UNDEFINED : proto::KIND_TENSOR);
  for (const Tensor& item : container.items()) {
    if (item.element() == Element::sequence) {
      stored.set_elem_type(proto::KIND_SEQUENCE);
      store_items(item, *stored.add_sequences());
    } else if (item.element() == Element::optional) {
      stored.set_elem_type(proto::KIND_OPTIONAL);
      store_items(item, *stored.add_optionals());
    } else if (item.element() == Element::map) {
      stored.set_elem_type(proto::KIND_MAP);
      store_map(item, *stored.add_maps());
    } else {
      stored.set_elem_type(proto::KIND_TENSOR);
      store_tensor(item, *stored.add_tensors());
    }
  }
}

void store_map(const Tensor& map, proto::Map& stored) {
  const Tensor& keys = map.items()[0];
  const Tensor& values = map.items()[1];
  stored.set_key_type(static_cast<int>(keys.element()));
  stored.mutable_values()->set_elem_type(proto::KIND_TENSOR);
  for (int64_t i = 0; i < keys.count(); ++i) {
    if (keys.element() == Element::string) {
      stored.add_string_keys(keys.string(i));
    } else {
      stored.add_keys(keys.get<int64_t>(i));
    }
    const Tensor value(values.element(), {}, unowned(values.bytes() + i * size_of(values.element())));
    store_tensor(value, *stored.mutable_values()->add_tensors());
  }
}

template <class Message>
Message parse(std::string_view bytes, std::string_view kind) {
  Message stored;
  require(stored.ParseFromString(borrowed_cord(bytes)), "this is not an ONNX {}, or it is cut short", kind);
  return stored;
}

template <class Message>
absl::Cord serialize(const NamedTensor& named, void (*store)(const Tensor&, Message&)) {
  Message stored;
  if (!named.name.empty()) stored.set_name(named.name);
  store(named.tensor, stored);
  if (stored.ByteSizeLong() > max_message_bytes) {
    fail(ErrorCode::too_large, "{} does not fit in the 2 GB that a .pb file can hold; use .npy", named.tensor);
  }
  return stored.SerializeAsCord();
}

}  // namespace

NamedTensor parse_value(std::string_view bytes, Element expected, TensorReader& tensors) {
  if (expected == Element::map) {
    const auto stored = parse<proto::Map>(bytes, "map");
    return {stored.name(), read_map(stored, tensors)};
  }
  if (is_container(expected)) {
    const auto stored = parse<proto::Items>(bytes, to_string(expected));
    return {stored.name(), read_items(stored, expected, tensors)};
  }
  const auto stored = parse<proto::Tensor>(bytes, "tensor");
  return {stored.name(), tensors.read(stored).detached()};
}

absl::Cord serialize_value(const NamedTensor& named) {
  const Element element = named.tensor.element();
  if (element == Element::map) return serialize(named, store_map);
  return is_container(element) ? serialize(named, store_items) : serialize(named, store_tensor);
}

void store_tensor(const Tensor& tensor, proto::Tensor& stored) {
  stored.set_data_type(static_cast<int>(tensor.element()));
  stored.mutable_dims()->Assign(tensor.extents().begin(), tensor.extents().end());
  if (tensor.element() == Element::string) {
    for (int64_t i = 0; i < tensor.count(); ++i) stored.add_string_data(tensor.string(i));
  } else {
    stored.set_raw_data(bits_of(tensor.element()) < 8 ? absl::Cord(pack(tensor)) : borrowed_cord(raw_bytes(tensor)));
  }
}

}  // namespace sprat
