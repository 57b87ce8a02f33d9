// Making, copying and comparing tensors.
#include "ops/core/tensor.hpp"

#include <algorithm>

#include "ops/core/counted.hpp"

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
  require(!is_container(element), "a tensor is needed, not a {}", element);
  data_ = within(*this, [&] { return allocate(byte_size()); });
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
  require(!is_boxed(element), "a number is needed, not a {}", element);
  Tensor tensor(element, {});
  tensor.set(0, value);
  return tensor;
}

Tensor Tensor::list(const Extents& values) {
  Tensor tensor(Element::i64, {std::ssize(values)});
  std::ranges::copy(values, tensor.data<int64_t>());
  return tensor;
}

Tensor Tensor::strings(const Extents& extents, std::vector<std::string> values) {
  struct Box {
    std::vector<std::string> values;
    std::vector<const std::string*> addresses;
    Budget::Claim claim;
  };
  require(std::ssize(values) == count_of(extents), "{} strings do not fill {}", values.size(), extents);
  const auto box = std::make_shared<Box>(std::move(values));
  size_t bytes = box->values.size() * sizeof(std::string);
  for (const std::string& value : box->values) {
    box->addresses.push_back(&value);
    bytes += value.size();
  }
  box->claim.add(bytes);
  return {Element::string, extents, {box, reinterpret_cast<std::byte*>(box->addresses.data())}};
}

Tensor Tensor::container(Element element, std::vector<Tensor> items) {
  struct Box {
    std::vector<Tensor> items;
    const std::vector<Tensor>* address = &items;
    Budget::Claim claim;
  };
  const auto box = std::make_shared<Box>(std::move(items));
  box->claim.add(box->items.size() * sizeof(Tensor));
  return {element, {}, {box, reinterpret_cast<std::byte*>(&box->address)}};
}

Tensor Tensor::owned() const {
  if (is_container(element_)) {
    std::vector<Tensor> copies = items();
    for (Tensor& item : copies) item = item.owned();
    return container(element_, std::move(copies));
  }
  if (data_.use_count() > 0) return *this;
  if (element_ == Element::string) {
    CountedStrings values(extents_);
    for (int64_t i = 0; i < count_; ++i) values.add(string(i));
    return values.finish();
  }
  Tensor copy(element_, extents_);
  std::copy_n(bytes(), byte_size(), copy.bytes());
  return copy;
}

Tensor Tensor::reshaped(Extents extents) const {
  Tensor tensor(element_, std::move(extents), data_, place_);
  require(tensor.count_ == count_, "{} cannot be reshaped to {}", *this, tensor.extents_);
  tensor.mapped_ = mapped_;
  return tensor;
}

Tensor Tensor::detached() const {
  if (!mapped_) return *this;
  Tensor copy(element_, extents_);
  move_bytes(0, byte_size(), copy.bytes());
  return copy;
}

void Tensor::evict(size_t bytes) const {
  if (mapped_) count_copied(data_, bytes, byte_size());
}

void Tensor::move_bytes(size_t begin, size_t end, std::byte* copy) const {
  for (size_t start = begin; start < end; start += huge_page) {
    const size_t count = std::min(huge_page, end - start);
    std::memcpy(copy + start, bytes() + start, count);
    evict(count);
  }
}

bool operator==(const Tensor& a, const Tensor& b) {
  if (a.count_ != b.count_ || a.element_ != b.element_ || a.extents_ != b.extents_) return false;
  if (is_container(a.element_)) return a.items() == b.items();
  if (a.element_ == Element::string) {
    return std::ranges::equal(std::span(a.data<const std::string*>(), a.count_),
                              std::span(b.data<const std::string*>(), b.count_),
                              [](const std::string* x, const std::string* y) { return *x == *y; });
  }
  return a.count_ <= 0 || a.bytes() == b.bytes() || std::memcmp(a.bytes(), b.bytes(), a.byte_size()) == 0;
}

std::string to_string(const Tensor& tensor) {
  if (is_container(tensor.element())) return text("{} of {}", tensor.element(), tensor.items().size());
  return tensor ? to_string(tensor.element()) + to_string(tensor.extents()) : "no tensor";
}

}  // namespace sprat
