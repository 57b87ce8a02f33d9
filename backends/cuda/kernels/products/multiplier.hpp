// What the steps of matrix products and convolutions share: their weights, their epilogue, and the choice of a way.
#pragma once

#include "backends/cuda/kernels/products/library_product.hpp"

namespace sprat::cuda {

class Multiplier {
 public:
  // Sees the second input as a `Product::right`. It may fail, unless the input is dense.
  using Arrange = std::function<std::optional<Strided>(const Strided& input)>;

  // Uploads the second input if it is constant. With `pads`, zeros fill its channels up to whole vectors.
  Multiplier(const Problem& problem, Device& device, int column_axis, bool pads, Arrange arrange);

  const Device& device() const { return device_; }
  InputSet packed() const { return {weights_ ? 0b10U : 0}; }

  View right(Binder& binder) const;
  // Takes the binder's output, and chooses among our kernels, cuBLASLt and `convolution`.
  void bind(Binder& binder, const Product& product, const std::optional<LibraryProduct>& convolution = {}) const;

 private:
  Device& device_;
  int column_axis_;
  Arrange arrange_;
  std::optional<View> weights_;
  std::optional<Program> program_;
  std::optional<LibraryEpilogue> library_epilogue_;
};

}  // namespace sprat::cuda
