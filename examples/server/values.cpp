// Datatypes, and rows of tensors.
#include "values.hpp"

namespace server {

using sprat::Element;

std::string_view datatype_of(Element element) {
  static constexpr std::pair<Element, std::string_view> datatypes[] = {
      {Element::boolean, "BOOL"}, {Element::u8, "UINT8"},    {Element::u16, "UINT16"}, {Element::u32, "UINT32"},
      {Element::u64, "UINT64"},   {Element::i8, "INT8"},     {Element::i16, "INT16"},  {Element::i32, "INT32"},
      {Element::i64, "INT64"},    {Element::f16, "FP16"},    {Element::bf16, "BF16"},  {Element::f32, "FP32"},
      {Element::f64, "FP64"},     {Element::string, "BYTES"}};
  for (const auto& [known, datatype] : datatypes) {
    if (known == element) return datatype;
  }
  return {};
}

bool is_unsigned(Element element) { return datatype_of(element).starts_with('U'); }

bool is_served(const sprat::Port& port) {
  return port.element == Element::unknown || !datatype_of(port.element).empty();
}

std::string_view bytes_of(const sprat::View& view) {
  return {static_cast<const char*>(view.data()), view.count() * size_of(view.element())};
}

int64_t rows_of(const sprat::View& view) { return view.rank() == 0 ? 0 : view.raw().shape[0]; }

Value join_rows(std::span<const Value* const> parts) {
  const Value& first = *parts.front();
  std::vector<int64_t> shape = first.view.shape();
  shape[0] = 0;
  for (const Value* part : parts) shape[0] += rows_of(part->view);
  std::vector<char> joined;
  joined.reserve(bytes_of(first.view).size() / rows_of(first.view) * shape[0]);
  for (const Value* part : parts) {
    const std::string_view bytes = bytes_of(part->view);
    joined.insert(joined.end(), bytes.begin(), bytes.end());
  }
  return own(first.name, std::move(joined), first.view.element(), shape);
}

Value slice_rows(const Value& whole, int64_t first, int64_t count) {
  const std::string_view bytes = bytes_of(whole.view);
  std::vector<int64_t> shape = whole.view.shape();
  const size_t row_bytes = bytes.size() / std::exchange(shape[0], count);
  return {whole.name, sprat::View(bytes.data() + first * row_bytes, whole.view.element(), shape), whole.owner};
}

}  // namespace server
