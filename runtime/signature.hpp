// Checks a run's inputs against what the model declares.
#pragma once

#include "serialization/model.hpp"

namespace sprat {

// Whether the ranks agree, and the sizes that are known.
bool may_have(const Shape& shape, const Extents& extents);

// Throws, naming the input, if the tensor is missing or does not fit.
void check_input(const Declaration& declared, const Tensor& given);

class Signature {
 public:
  // The declarations must outlive it.
  explicit Signature(std::span<const Declaration> inputs);

  // Puts each input's fallback where none is fed, and throws, naming the input, if one is missing or does not fit.
  // An optional input may be fed its item.
  void complete(std::span<Tensor> inputs) const;

 private:
  struct Axis {
    size_t input;
    int axis;
  };

  std::span<const Declaration> declarations_;
  std::vector<std::pair<Axis, Axis>> namesakes_;  // Free axes of one name, which the optimizer takes as equal.
};

}  // namespace sprat
