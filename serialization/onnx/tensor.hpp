// ONNX's TensorProto, in all the ways that it stores elements.
#pragma once

#include <absl/strings/cord.h>

#include "ops/core/hashed.hpp"
#include "ops/core/tensor.hpp"
#include "serialization/onnx/external_data.hpp"
#include "serialization/onnx/onnx.pb.h"

namespace sprat {

// Protocol Buffers can neither read nor write a longer message.
constexpr size_t max_message_bytes = std::numeric_limits<int32_t>::max();

// Refers to `bytes`, which must outlive it and whatever is parsed from it.
absl::Cord borrowed_cord(std::string_view bytes);

class TensorReader {
 public:
  // Large tensors whose bytes lie in `mapping`, or in an external file beside `file`, are not copied.
  TensorReader(std::filesystem::path file, Mapping mapping)
      : external_(std::move(file)), mapping_(std::move(mapping)) {}

  // `stored` is dense or sparse. Each is decoded once, however often the function that holds it is inlined.
  template <class Stored>
  Tensor read(const Stored& stored) {
    if (const auto found = decoded_.find(&stored); found != decoded_.end()) return found->second;
    return decoded_.emplace(&stored, decode(stored)).first->second;
  }

 private:
  Tensor decode(const proto::Tensor& stored);
  Tensor decode(const proto::SparseTensor& stored);
  Tensor read_external(const proto::Tensor& stored, Element element, const Extents& extents);

  ExternalData external_;
  Mapping mapping_;
  HashMap<const void*, Tensor> decoded_;
};

}  // namespace sprat
