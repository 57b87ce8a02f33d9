// A dense, row-major array. Copies of a Tensor share its elements.
#pragma once

#include <cstddef>
#include <cstring>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "ops/core/element.hpp"
#include "ops/core/extents.hpp"
#include "ops/core/memory.hpp"

namespace sprat {

// Throws if no tensor can have these extents.
size_t byte_size_of(Element element, const Extents& extents);

// Whose memory holds a tensor, or which processor runs a step.
enum class Place : uint8_t { cpu, gpu };

class Tensor {
 public:
  // No tensor at all; converts to false.
  Tensor() = default;
  // Uninitialized.
  Tensor(Element element, Extents extents);
  // Over memory that `data` keeps alive, or that outlives the tensor if `data` owns nothing.
  Tensor(Element element, Extents extents, std::shared_ptr<std::byte> data, Place place = Place::cpu);
  // Over part of a mapped file, so perhaps not aligned: read it through `bytes` or `get`, never `data`.
  static Tensor mapped(Element element, Extents extents, std::shared_ptr<std::byte> data);

  template <class T>
  static Tensor of(const Extents& extents, const std::vector<T>& values) {
    Tensor tensor(element_of<T>, extents);
    require(std::ssize(values) == tensor.count(), "{} values do not fill {}", values.size(), tensor.extents());
    std::copy(values.begin(), values.end(), tensor.data<T>());
    return tensor;
  }
  static Tensor scalar(Element element, double value);
  // An int64 vector.
  static Tensor list(const Extents& values);

  static Tensor strings(const Extents& extents, std::vector<std::string> values);
  // A sequence, an optional of at most one item, or a map of two: its keys and its values. It has rank 0.
  static Tensor container(Element element, std::vector<Tensor> items);

  explicit operator bool() const { return count_ >= 0; }
  Element element() const { return element_; }
  const Extents& extents() const { return extents_; }
  int rank() const { return extents_.rank(); }
  int64_t count() const { return count_; }
  size_t byte_size() const { return count_ * size_of(element_); }
  bool is_mapped() const { return mapped_; }
  // On the GPU, only a backend may touch the elements.
  Place place() const { return place_; }

  std::byte* bytes() const { return data_.get(); }
  template <class T>
  T* data() const {
    return reinterpret_cast<T*>(data_.get());
  }

  // Element `i`, converted. For references and small tensors: each call dispatches on the element type.
  template <class T>
  T get(int64_t i) const {
    if (is_small_float(element_)) return convert<T>(decode_small_float(element_, data<uint8_t>()[i]));
    return visit(element_, [&]<class Stored>(std::type_identity<Stored>) {
      Stored stored;
      std::memcpy(&stored, bytes() + i * sizeof stored, sizeof stored);
      return convert<T>(stored);
    });
  }
  template <class T>
  void set(int64_t i, T value) const {
    if (is_small_float(element_)) {
      data<uint8_t>()[i] = encode_small_float(element_, static_cast<double>(value));
      return;
    }
    visit(element_, [&]<class Stored>(std::type_identity<Stored>) { data<Stored>()[i] = convert<Stored>(value); });
  }

  const std::string& string(int64_t i) const { return *data<const std::string*>()[i]; }
  const std::vector<Tensor>& items() const { return **data<const std::vector<Tensor>*>(); }

  // This tensor, or a copy if it or an item of it lies in memory that it does not keep alive.
  Tensor owned() const;
  // Shares the elements.
  Tensor reshaped(Extents extents) const;
  // This tensor, or a copy if it is mapped: people overwrite model files, so a loaded model keeps no mapping.
  Tensor detached() const;
  // Says that all of it, or this many more of its bytes, have been copied: a mapped tensor's pages may then go.
  void evict() const { evict(byte_size()); }
  void evict(size_t bytes) const;
  // Copies these bytes to their place in `copy`, and evicts them as it goes.
  void move_bytes(size_t begin, size_t end, std::byte* copy) const;

  // Same type, extents and bits, or strings or items.
  friend bool operator==(const Tensor& a, const Tensor& b);

 private:
  Element element_ = Element::f32;
  Place place_ = Place::cpu;
  bool mapped_ = false;
  int64_t count_ = -1;
  Extents extents_;
  std::shared_ptr<std::byte> data_;
};

std::string to_string(const Tensor& tensor);  // "float32[1, 3]"

}  // namespace sprat

template <>
struct std::formatter<sprat::Tensor> : sprat::FormatByToString {};
