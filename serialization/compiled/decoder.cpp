// Decodes the types that reflection cannot see into: tensors, sizes, operators and attributes.
#include "serialization/compiled/decoder.hpp"

#include <numeric>

#include "ops/stored.hpp"
#include "serialization/compiled/layout.hpp"
#include "serialization/tensors/raw.hpp"

namespace sprat::compiled {
namespace {

// Far above what real files spend.
constexpr size_t budget_per_byte = 64;
constexpr size_t least_budget = size_t{64} << 20;

Dim applied(Expression::Kind kind, const Dim& a, const Dim& b) {
  if (kind == Expression::Kind::floor_div) return floor_div(a, b);
  if (kind == Expression::Kind::broadcast) return broadcast(a, b);
  return kind == Expression::Kind::min ? min(a, b) : max(a, b);
}

}  // namespace

Decoder::Decoder(const schema::Index& index, size_t index_bytes, Mapping bulk)
    : index_(index), bulk_(std::move(bulk)), budget_(least_budget + budget_per_byte * index_bytes) {
  spend(index.tensors()->size() * sizeof(Tensor));
  tensors_.resize(index.tensors()->size());
  for (std::string& name : get<std::vector<std::string>>(index.symbols())) {
    symbols_.push_back(Dim::symbol(std::move(name)));
  }
}

void Decoder::spend(size_t bytes) {
  if (bytes > budget_) fail(ErrorCode::too_large, "the graph would take over {} times its size", budget_per_byte);
  budget_ -= bytes;
}

std::string_view Decoder::text_of(const flatbuffers::String* text) {
  const std::string_view view = flatbuffers::GetStringView(text);
  spend(view.size());
  return view;
}

size_t Decoder::position_among(std::span<const std::string_view> names, std::string_view name) {
  const auto found = std::ranges::find(names, name);
  require(!name.empty() && found != names.end(), "there is no choice '{}'", name);
  return found - names.begin();
}

const schema::Datum* Decoder::only_item(const schema::Datum& datum) {
  const size_t count = flatbuffers::VectorLength(datum.items());
  require(count <= 1, "there are {} values in the place of one", count);
  return count == 0 ? nullptr : datum.items()->Get(0);
}

Mapping Decoder::part(uint64_t offset, uint64_t size, size_t alignment) const {
  const size_t end = bulk_.size - tail_bytes;
  require(offset <= end && size <= end - offset, "{} bytes at {} do not lie within the {} of the weights", size, offset,
          end);
  require(offset % alignment == 0, "the offset {} is no multiple of {}", offset, alignment);
  return {{bulk_.data, bulk_.data.get() + offset}, size};
}

Dim& Decoder::symbol(uint64_t number) {
  require(number < symbols_.size(), "there is no symbol {}", number);
  return symbols_[number];
}

const Tensor& Decoder::tensor(uint64_t number) {
  require(number < tensors_.size(), "there is no tensor {}", number);
  if (!tensors_[number]) tensors_[number] = decode(*index_.tensors()->Get(number));
  return tensors_[number];
}

Tensor Decoder::decode(const schema::Tensor& stored) {
  const auto element = get<Element>(stored.element());
  const auto extents = get<Extents>(stored.extents());
  const size_t size = byte_size_of(element, extents);
  require(!is_container(element), "a constant cannot be a {}", element);
  if (element == Element::string) return Tensor::strings(extents, get<std::vector<std::string>>(stored.strings()));
  if (!stored.offset()) {
    const std::string_view bytes = bytes_of(flatbuffers::make_span(stored.bytes()));
    require(bytes.size() == size, "{}{} takes {} bytes, but there are {}", element, extents, size, bytes.size());
    spend(size);
    return copy_raw(element, extents, bytes);
  }
  const Mapping place = part(*stored.offset(), size, tensor_alignment);
  // Kernels count and index with bools.
  const auto is_bool = [](uint8_t byte) { return byte <= 1; };
  require(element != Element::boolean || std::ranges::all_of(place.view(), is_bool), "a bool is neither 0 nor 1");
  return {element, extents, place.data};
}

std::string Decoder::read(const schema::Datum& datum, Type<std::string> /*type*/) {
  return std::string(text_of(datum.text()));
}

Tensor Decoder::read(const schema::Datum& datum, Type<Tensor> /*type*/) {
  return datum.integers() ? tensor(read_list<std::array<int64_t, 1>>(datum)[0]) : Tensor();
}

// By arithmetic, which keeps an expression canonical and small whatever the file says.
Dim Decoder::read(const schema::Datum& datum, Type<Dim> /*type*/) {
  if (!datum.text()) return datum.integer();
  const auto kind = get<Expression::Kind>(&datum);
  if (kind == Expression::Kind::symbol) return symbol(datum.integer());
  if (kind == Expression::Kind::polynomial) {
    Dim sum = 0;
    for_each(datum.items(), [&](const schema::Datum* term) {
      const auto factors = get<std::vector<Dim>>(term);
      sum = sum + std::accumulate(factors.begin(), factors.end(), Dim(term->integer()), std::multiplies());
    });
    return sum;
  }
  const auto arguments = get<std::vector<Dim>>(&datum);
  require(!arguments.empty(), "a function of sizes has no arguments");
  return std::accumulate(arguments.begin() + 1, arguments.end(), arguments.front(), std::bind_front(applied, kind));
}

Shape Decoder::read(const schema::Datum& datum, Type<Shape> /*type*/) {
  auto shape = read_list<Shape>(datum);
  for (const Dim& size : shape) require(at_most(0, size).value_or(true), "the shape {} has a negative size", shape);
  return shape;
}

Op Decoder::read(const schema::Datum& datum, Type<Op> /*type*/) {
  const std::string_view name = text_of(datum.text());
  std::optional<Op> op;
  const bool found = any_stored_op([&]<class T>(const StoredOp<T>& entry) {
    if (entry.name == name) op = read_record<T>(datum);
    return op.has_value();
  });
  require(found, "there is no operator '{}'", name);
  return *std::move(op);
}

Attribute Decoder::read(const schema::Datum& datum, Type<Attribute> /*type*/) {
  const size_t kind = position_among(attribute_kinds, text_of(datum.text()));
  Attribute attribute;
  [&]<size_t... kinds>(std::index_sequence<kinds...>) {
    ((kind == kinds ? void(attribute.emplace<kinds>()) : void()), ...);
  }(std::make_index_sequence<attribute_kinds.size()>());
  std::visit([&]<class T>(T& value) { value = get<T>(only_item(datum)); }, attribute);
  const auto* tensor = std::get_if<Tensor>(&attribute);
  require(!tensor || *tensor, "an attribute lacks its tensor");
  return attribute;
}

}  // namespace sprat::compiled
