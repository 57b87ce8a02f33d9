// Encodes the types that reflection cannot see into: tensors, sizes, operators and attributes.
#include "serialization/compiled/encoder.hpp"

#include "ops/stored.hpp"
#include "serialization/compiled/layout.hpp"
#include "serialization/tensors/raw.hpp"

namespace sprat::compiled {
namespace {

// Shape rules read tensors up to this size. They lie in the index, under its checksum.
constexpr size_t max_inline_bytes = max_symbolic_count * sizeof(int64_t);
// FlatBuffers ends at 2 GB. This leaves room for what is added between two checks.
constexpr size_t max_index_bytes = size_t{1} << 30;

std::string_view zeros(size_t count) {
  static constexpr std::array<char, page_bytes> page{};
  return {page.data(), count};
}

}  // namespace

size_t Bulk::add(std::string_view bytes, size_t alignment) {
  const size_t offset = aligned(size_, alignment);
  const auto [known, is_new] = offsets_.try_emplace({bytes.data(), bytes.size(), alignment}, offset);
  if (is_new) {
    pieces_.insert(pieces_.end(), {zeros(offset - size_), bytes});
    size_ = offset + bytes.size();
  }
  return known->second;
}

std::vector<std::string_view> Bulk::pieces(size_t index_end) const {
  std::vector all{zeros(aligned(index_end, page_bytes) - index_end)};
  all.insert(all.end(), pieces_.begin(), pieces_.end());
  all.push_back(zeros(tail_bytes));
  return all;
}

Offset<schema::Datum> Encoder::finish(const Parts& parts, std::string_view name) {
  const size_t numbers = parts.integers.size() + parts.reals.size() + parts.items.size();
  if (builder_.GetSize() + name.size() + parts.text.size() + numbers * sizeof(int64_t) > max_index_bytes) {
    fail(ErrorCode::too_large, "the graph, without its weights, would take over {} bytes", max_index_bytes);
  }
  const auto string = [&](std::string_view text) { return text.empty() ? 0 : builder_.CreateSharedString(text); };
  const auto vector = [&](const auto& items) { return items.empty() ? 0 : builder_.CreateVector(items); };
  // One by one, since the order in which arguments are evaluated would show in the file.
  const auto stored_name = string(name);
  const auto stored_text = string(parts.text);
  const auto integers = vector(parts.integers);
  const auto reals = vector(parts.reals);
  const auto items = vector(parts.items);
  return schema::CreateDatum(builder_, stored_name, stored_text, parts.integer, parts.real, integers, reals, items);
}

std::string_view Encoder::name_at(std::span<const std::string_view> names, size_t number) {
  require(number < names.size() && !names[number].empty(), "the enumerator {} has no name", number);
  return names[number];
}

uint32_t Encoder::number_of(const Tensor& tensor) {
  const auto [known, is_new] = tensor_numbers_.try_emplace({tensor.bytes(), to_string(tensor)}, tensors_.size());
  if (is_new) tensors_.push_back(store(tensor));
  return known->second;
}

Offset<schema::Tensor> Encoder::store(const Tensor& tensor) {
  if (is_container(tensor.element())) fail(ErrorCode::unsupported, "a constant {} cannot be stored", tensor);
  const auto element = put(tensor.element());
  const auto extents = put(tensor.extents());
  if (tensor.element() == Element::string) {
    Parts strings;
    for (int64_t i = 0; i < tensor.count(); ++i) strings.items.push_back(put(tensor.string(i)));
    return schema::CreateTensor(builder_, element, extents, 0, finish(strings, {}));
  }
  if (tensor.byte_size() <= max_inline_bytes) {
    return schema::CreateTensor(builder_, element, extents,
                                builder_.CreateVector(tensor.data<uint8_t>(), tensor.byte_size()));
  }
  return schema::CreateTensor(builder_, element, extents, 0, 0, bulk_.add(raw_bytes(tensor), tensor_alignment));
}

uint32_t Encoder::number_of_symbol(const Dim& symbol) {
  const auto [known, is_new] = symbol_numbers_.try_emplace(Expression::of(symbol)->serial, symbol_names_.size());
  if (is_new) symbol_names_.push_back(to_string(symbol));
  return known->second;
}

Encoder::Parts Encoder::parts_of(const Tensor& tensor) {
  return tensor ? Parts{.integers = {number_of(tensor)}} : Parts{};
}

Encoder::Parts Encoder::parts_of(const Dim& dim) {
  const Expression* expression = Expression::of(dim);
  if (!expression) return {.integer = dim.value()};
  Parts parts = expression->terms.empty() ? parts_of(expression->arguments) : parts_of(expression->terms);
  parts.text = parts_of(expression->kind).text;
  if (dim.is_symbol()) parts.integer = number_of_symbol(dim);
  return parts;
}

Encoder::Parts Encoder::parts_of(const Term& term) {
  Parts parts = parts_of(term.factors);
  parts.integer = term.coefficient;
  return parts;
}

Encoder::Parts Encoder::parts_of(const Op& op) {
  Parts parts;
  const bool found = any_stored_op([&]<class T>(const StoredOp<T>& entry) {
    if (!op.as<T>()) return false;
    parts = parts_of(*op.as<T>());
    parts.text = entry.name;
    return true;
  });
  if (!found)
    fail(ErrorCode::unsupported, "{} cannot be stored: no call emitted it, nor is it a stored one", op.name());
  return parts;
}

Encoder::Parts Encoder::parts_of(const Attribute& attribute) {
  return {.text = attribute_kinds[attribute.index()],
          .items = {std::visit([&](const auto& value) { return put(value); }, attribute)}};
}

}  // namespace sprat::compiled
