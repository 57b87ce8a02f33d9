// The C API's element types, tensors and tensor files.
#include "runtime/api/tensor.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>

#include "runtime/api/boundary.hpp"

namespace sprat::api {
namespace {

static_assert(SPRAT_MAX_RANK == max_rank);

struct ElementTraits {
  std::string name = "unknown";
  size_t size = 0;
};

const ElementTraits& traits_of(sprat_element number) {
  static const auto table = [] {
    std::array<ElementTraits, static_cast<size_t>(std::ranges::max(plain_elements)) + 1> traits;
    for (const Element element : plain_elements) {
      traits[static_cast<size_t>(element)] = {to_string(element), size_of(element)};
    }
    return traits;
  }();
  return table[number >= 0 && number < std::ssize(table) ? number : SPRAT_UNKNOWN];
}

Tensor converted(const Tensor& source, Element element) {
  Tensor result(element, source.extents());
  visit(source.element(), [&]<class From>(std::type_identity<From>) {
    visit(element, [&]<class To>(std::type_identity<To>) {
      std::transform(source.data<From>(), source.data<From>() + source.count(), result.data<To>(), convert<To, From>);
    });
  });
  return result;
}

Tensor borrow_from_cpu(const sprat_view* view) {
  Tensor tensor = borrow(*non_null(view, "view"));
  require(tensor.place() == Place::cpu, "{} lies in a GPU's memory, where only a model can read it", tensor);
  return tensor;
}

}  // namespace

Place place_of(sprat_device device) {
  require(device == SPRAT_CPU || device == SPRAT_CUDA, "the device is {}, not SPRAT_CPU or SPRAT_CUDA", device);
  return device == SPRAT_CUDA ? Place::gpu : Place::cpu;
}

Tensor borrow(const sprat_view& view) {
  const Element element = element_numbered(view.element);
  require(view.rank >= 0 && view.rank <= max_rank, "the rank is {}, not from 0 to {}", view.rank, max_rank);
  Extents extents(view.shape, view.shape + view.rank);
  const int64_t count = count_of(extents);
  const auto size = static_cast<int64_t>(size_of(element));
  require(count <= std::numeric_limits<int64_t>::max() / size, "no memory can hold {}{}", element, extents);
  require(view.data || count == 0, "the data of {}{} is null", element, extents);
  require(reinterpret_cast<uintptr_t>(view.data) % size == 0, "{} data must be aligned to {} bytes", element, size);
  // Aliasing an empty pointer owns nothing and allocates nothing.
  auto* data = static_cast<std::byte*>(const_cast<void*>(view.data));
  return {element, std::move(extents), std::shared_ptr<std::byte>(std::shared_ptr<void>(), data),
          place_of(view.device)};
}

sprat_view view_of(const Tensor& tensor) {
  sprat_view view{
      tensor.bytes(), static_cast<sprat_element>(tensor.element()), tensor.rank(), {}, device_of(tensor.place())};
  std::ranges::copy(tensor.extents(), view.shape);
  return view;
}

}  // namespace sprat::api

using namespace sprat;
using namespace sprat::api;

const char* sprat_element_name(sprat_element element) { return traits_of(element).name.c_str(); }

size_t sprat_element_size(sprat_element element) { return traits_of(element).size; }

sprat_error* sprat_tensor_copy(const sprat_view* view, sprat_element element, sprat_tensor** tensor) {
  return guarded([&] {
    sprat_tensor*& result = cleared(tensor, "tensor");
    result = new sprat_tensor{{.tensor = converted(borrow_from_cpu(view), element_numbered(element))}};
  });
}

sprat_error* sprat_tensor_read(const char* path, sprat_tensor** tensor) {
  return guarded([&] {
    sprat_tensor*& result = cleared(tensor, "tensor");
    const NamedTensor read = read_tensor(non_null(path, "path"));
    result = new sprat_tensor{{read.name, read.tensor.detached()}};
  });
}

sprat_error* sprat_tensor_write(const char* path, const char* name, const sprat_view* view) {
  return guarded([&] { write_tensor(non_null(path, "path"), {name ? name : "", borrow_from_cpu(view)}); });
}

sprat_view sprat_tensor_view(const sprat_tensor* tensor) { return tensor ? view_of(tensor->tensor) : sprat_view{}; }

const char* sprat_tensor_name(const sprat_tensor* tensor) { return tensor ? tensor->name.c_str() : ""; }

void sprat_tensor_destroy(sprat_tensor* tensor) { delete tensor; }
