// Making, copying and comparing tensors.
#include "ops/core/tensor.hpp"

#include <algorithm>

namespace sprat {

size_t byte_size_of(Element element, const Extents& extents) {
  if (extents.rank() > max_rank) {
    fail(ErrorCode::too_large, "a tensor has {} axes, but at most {} are allowed", extents.rank(), max_rank);
  }
  int64_t bytes = 0;
  if (__builtin_mul_overflow(count_of(extents), size_of(element), &bytes)) {
    fail(ErrorCode::too_large, "{}{} is too large: its size in bytes overflows 64 bits", element, extents);
  }
  return bytes;
}

Tensor::Tensor(Element element, Extents extents) : Tensor(element, std::move(extents), nullptr) {
  try {
    data_ = allocate(byte_size());
  } catch (const Error& error) {
    throw error.within(to_string(*this));
  }
}

Tensor::Tensor(Element element, Extents extents, std::shared_ptr<std::byte> data, Place place)
    : element_(element),
      place_(place),
      count_(static_cast<int64_t>(byte_size_of(element, extents) / size_of(element))),
      extents_(std::move(extents)),
      data_(std::move(data)) {}

Tensor Tensor::mapped(Element element, Extents extents, std::shared_ptr<std::byte> data) {
  Tensor tensor(element, std::move(extents), std::move(data));
  tensor.mapped_ = true;
  return tensor;
}

Tensor Tensor::scalar(Element element, double value) {
  Tensor tensor(element, {});
  tensor.set(0, value);
  return tensor;
}

Tensor Tensor::list(const Extents& values) {
  Tensor tensor(Element::i64, {std::ssize(values)});
  std::ranges::copy(values, tensor.data<int64_t>());
  return tensor;
}

Tensor Tensor::reshaped(Extents extents) const {
  Tensor tensor(element_, std::move(extents), data_, place_);
  require(tensor.count_ == count_, "{} cannot be reshaped to {}", *this, tensor.extents_);
  tensor.mapped_ = mapped_;
  return tensor;
}

Tensor Tensor::detached() const {
  if (!mapped_) return *this;
  // In chunks, so that the original and the copy are never both whole in memory.
  constexpr size_t chunk = size_t{4} << 20;
  Tensor copy(element_, extents_);
  for (size_t done = 0; done < byte_size(); done += chunk) {
    const std::span part(bytes() + done, std::min(chunk, byte_size() - done));
    std::memcpy(copy.bytes() + done, part.data(), part.size());
    evict_pages(part);
  }
  evict();  // The pages that two chunks shared.
  return copy;
}

void Tensor::evict() const {
  if (mapped_) evict_pages({bytes(), byte_size()});
}

bool operator==(const Tensor& a, const Tensor& b) {
  if (a.count_ != b.count_ || a.element_ != b.element_ || a.extents_ != b.extents_) return false;
  return a.count_ <= 0 || a.bytes() == b.bytes() || std::memcmp(a.bytes(), b.bytes(), a.byte_size()) == 0;
}

std::string to_string(const Tensor& tensor) {
  return tensor ? to_string(tensor.element()) + to_string(tensor.extents()) : "no tensor";
}

}  // namespace sprat
