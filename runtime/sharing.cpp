#include "runtime/sharing.hpp"

#include <algorithm>

namespace sprat {
namespace {

bool overlap_any(const Tensor& tensor, std::span<const Tensor> others) {
  return std::ranges::any_of(others, [&](const Tensor& other) { return other && overlap(tensor, other); });
}

}  // namespace

bool overlap(const Tensor& a, const Tensor& b) {
  if (is_container(b.element())) return overlap_any(a, b.items());
  return std::less()(a.bytes(), b.bytes() + b.byte_size()) && std::less()(b.bytes(), a.bytes() + a.byte_size());
}

Tensor laid_in(const Tensor& memory, Element element, const Extents& extents) {
  return {element, extents, unowned(memory.bytes()), memory.place()};
}

Tensor borrowed(const Tensor& tensor) {
  if (!tensor || tensor.element() == Element::string) return tensor;
  if (!is_container(tensor.element())) return laid_in(tensor, tensor.element(), tensor.extents());
  std::vector<Tensor> items = tensor.items();
  std::ranges::transform(items, items.begin(), borrowed);
  return Tensor::container(tensor.element(), std::move(items));
}

void unshare(Tensor& tensor, std::span<const Tensor> others) {
  if (!is_boxed(tensor.element()) && overlap_any(tensor, others)) tensor = borrowed(tensor).owned();
}

void Separator::add(const Tensor& tensor, Tensor* owner) {
  if (is_container(tensor.element())) {
    for (const Tensor& item : tensor.items()) add(item, nullptr);
  } else if (!is_boxed(tensor.element()) && tensor.count() > 0) {
    const auto begin = reinterpret_cast<uintptr_t>(tensor.bytes());
    regions_.push_back({begin, begin + tensor.byte_size(), owner});
  }
}

void Separator::separate(std::span<Tensor> outputs, std::span<const Tensor> destinations) {
  regions_.clear();
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (destinations.empty() || !destinations[i]) add(outputs[i], &outputs[i]);
  }
  std::ranges::sort(regions_, {}, &Region::begin);
  Region kept{};  // The one that ends last, of those that have stayed.
  for (const Region& next : regions_) {
    Tensor* moved = next.begin < kept.end ? (next.owner ? next.owner : kept.owner) : nullptr;
    if (moved) *moved = borrowed(*moved).owned();
    if (moved ? moved == kept.owner : next.end > kept.end) kept = next;
  }
}

}  // namespace sprat
