// The C API's element types, tensors and tensor files.
#include "runtime/api/tensor.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>

#include "ops/pointwise/pointwise.hpp"
#include "runtime/api/boundary.hpp"

namespace sprat::api {
namespace {

static_assert(SPRAT_MAX_RANK == max_rank);

struct ElementTraits {
  std::string name = "unknown";
  size_t size = 0;
};

// Real models nest two deep. The limit ends a view that holds itself.
constexpr int max_nesting = 16;

Element element_from(sprat_element number) {
  return number >= SPRAT_SEQUENCE && number <= SPRAT_MAP ? static_cast<Element>(number) : element_numbered(number);
}

size_t size_in_view(Element element) {
  if (!is_boxed(element)) return size_of(element);
  return element == Element::string ? sizeof(sprat_string) : sizeof(sprat_view);
}

const ElementTraits& traits_of(sprat_element number) {
  static const auto table = [] {
    std::array<ElementTraits, SPRAT_MAP + 1> traits;
    const auto add = [&](sprat_element first, sprat_element last) {
      for (sprat_element each = first; each <= last; ++each) {
        traits[each] = {to_string(element_from(each)), size_in_view(element_from(each))};
      }
    };
    add(SPRAT_FLOAT32, SPRAT_UINT64);
    add(SPRAT_BFLOAT16, SPRAT_FLOAT6E3M2);
    add(SPRAT_SEQUENCE, SPRAT_MAP);
    return traits;
  }();
  return table[number >= 0 && number < std::ssize(table) ? number : SPRAT_UNKNOWN];
}

Tensor converted(const Tensor& source, Element element) {
  if (element == source.element()) return source.owned();
  require(!is_boxed(source.element()) && !is_boxed(element), "{} cannot be converted to {}", source, element);
  return evaluate(Cast{.to = element}, {&source, 1});
}

Tensor copy_strings(std::span<const sprat_string> given, const Extents& extents) {
  std::vector<std::string> strings;
  strings.reserve(given.size());
  for (const auto& [data, size] : given) {
    require(data || size == 0, "the data of string {} is null", strings.size());
    strings.emplace_back(std::string_view(data, size));
  }
  return Tensor::strings(extents, std::move(strings));
}

Tensor container_of(Element element, std::vector<Tensor> items) {
  for (const Tensor& item : items) require(item.place() == Place::cpu, "an item of a {} lies on a GPU", element);
  require(element != Element::optional || items.size() <= 1, "an optional has at most 1 item, not {}", items.size());
  const auto is_column = [&](const Tensor& item) { return item.extents() == Extents{items[0].count()}; };
  require(element != Element::map || (items.size() == 2 && std::ranges::all_of(items, is_column)),
          "a map has 2 items: a vector of keys, and a vector of as many values");
  return Tensor::container(element, std::move(items));
}

Tensor borrow_nested(const sprat_view& view, int depth) {
  const Element element = element_from(view.element);
  require(view.rank >= 0 && view.rank <= max_rank, "the rank is {}, not from 0 to {}", view.rank, max_rank);
  Extents extents(view.shape, view.shape + view.rank);
  const int64_t count = count_of(extents);
  const auto size = static_cast<int64_t>(size_in_view(element));
  require(count <= std::numeric_limits<int64_t>::max() / size, "no memory can hold {}{}", element, extents);
  require(view.data || count == 0, "the data of {}{} is null", element, extents);
  const size_t alignment = size_of(element);
  require(reinterpret_cast<uintptr_t>(view.data) % alignment == 0, "{} data must be aligned to {} bytes", element,
          alignment);
  if (!is_boxed(element)) {
    return {element, std::move(extents), unowned(view.data), place_of(view.device)};
  }
  require(place_of(view.device) == Place::cpu, "a {} cannot lie in a GPU's memory", element);
  if (element == Element::string) {
    return copy_strings(std::span(static_cast<const sprat_string*>(view.data), count), extents);
  }
  require(view.rank == 1, "the view of a {} must have rank 1, not {}", element, view.rank);
  if (depth == max_nesting) fail(ErrorCode::too_large, "containers nest over {} deep", max_nesting);
  std::vector<Tensor> items;
  for (const sprat_view& item : std::span(static_cast<const sprat_view*>(view.data), count)) {
    items.push_back(borrow_nested(item, depth + 1));
  }
  return container_of(element, std::move(items));
}

sprat_view view_over(const void* data, const Tensor& tensor) {
  sprat_view view = view_of(tensor);
  view.data = data;
  if (is_container(tensor.element())) {
    view.rank = 1;
    view.shape[0] = std::ssize(tensor.items());
  }
  return view;
}

// The elements as a view has them. The result points into both arguments.
const void* expose(const Tensor& tensor, Storage& storage) {
  if (!is_boxed(tensor.element())) return tensor.bytes();
  if (is_container(tensor.element())) {
    return storage.array(tensor.items(), [&](const Tensor& item) { return view_of(item, storage); });
  }
  return storage.array(std::span(tensor.data<const std::string*>(), tensor.count()),
                       [](const std::string* string) { return sprat_string{string->c_str(), string->size()}; });
}

}  // namespace

Tensor borrow_from_cpu(const sprat_view* view) {
  Tensor tensor = borrow(*non_null(view, "view"));
  require(tensor.place() == Place::cpu, "{} lies in a GPU's memory, where only a model can read it", tensor);
  return tensor;
}

sprat_view view_of(const Tensor& tensor, Storage& storage) { return view_over(expose(tensor, storage), tensor); }

Place place_of(sprat_device device) {
  require(device == SPRAT_CPU || device == SPRAT_CUDA, "the device is {}, not SPRAT_CPU or SPRAT_CUDA", device);
  return device == SPRAT_CUDA ? Place::gpu : Place::cpu;
}

Tensor borrow(const sprat_view& view) { return borrow_nested(view, 0); }

sprat_view view_of(const Tensor& tensor) {
  sprat_view view{
      tensor.bytes(), static_cast<sprat_element>(tensor.element()), tensor.rank(), {}, device_of(tensor.place())};
  std::ranges::copy(tensor.extents(), view.shape);
  return view;
}

}  // namespace sprat::api

using namespace sprat;
using namespace sprat::api;

sprat_tensor::sprat_tensor(NamedTensor named) : NamedTensor(std::move(named)), data(expose(tensor, storage)) {}

const char* sprat_element_name(sprat_element element) { return traits_of(element).name.c_str(); }

size_t sprat_element_size(sprat_element element) { return traits_of(element).size; }

sprat_error* sprat_tensor_copy(const sprat_view* view, sprat_element element, sprat_tensor** tensor) {
  return guarded([&] {
    sprat_tensor*& result = cleared(tensor, "tensor");
    result = new sprat_tensor({.tensor = converted(borrow_from_cpu(view), element_from(element))});
  });
}

sprat_error* sprat_tensor_read(const char* path, sprat_tensor** tensor) {
  return sprat_tensor_read_as(path, SPRAT_UNKNOWN, tensor);
}

sprat_error* sprat_tensor_read_as(const char* path, sprat_element expected, sprat_tensor** tensor) {
  return guarded([&] {
    sprat_tensor*& result = cleared(tensor, "tensor");
    const Element element = expected == SPRAT_UNKNOWN ? Element::undefined : element_from(expected);
    result = new sprat_tensor(read_tensor(non_null(path, "path"), element));
  });
}

sprat_error* sprat_tensor_write(const char* path, const char* name, const sprat_view* view) {
  return guarded([&] { write_tensor(non_null(path, "path"), {name ? name : "", borrow_from_cpu(view)}); });
}

sprat_view sprat_tensor_view(const sprat_tensor* tensor) {
  return tensor ? view_over(tensor->data, tensor->tensor) : sprat_view{};
}

const char* sprat_tensor_name(const sprat_tensor* tensor) { return tensor ? tensor->name.c_str() : ""; }

void sprat_tensor_destroy(sprat_tensor* tensor) { delete tensor; }
