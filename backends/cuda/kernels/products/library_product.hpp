// A product or convolution as a library call, with its epilogue inside the call or in a launch after it.
#pragma once

#include "backends/cuda/kernels/products/library.hpp"
#include "backends/cuda/kernels/products/library_epilogue.hpp"
#include "backends/cuda/kernels/products/product.hpp"

namespace sprat::cuda {

struct LibraryProduct {
  LibraryCall call;  // With no epilogue.
  Extents y;         // The output's matrix, with its rows split into three axes.
};

// Each is empty if the library is disabled, or has no such call.
std::optional<LibraryProduct> cublas_product(const Product& product, const Device& device);
// `x` and `window` are those of the Conv that `product` stands for.
std::optional<LibraryProduct> cudnn_convolution(const Product& product, const View& x, const Window& window,
                                                const Extents& output, const Device& device);
// The same for a ConvTranspose, as the gradient of a convolution's input.
std::optional<LibraryProduct> cudnn_input_gradient(const Product& product, const View& x, Window window,
                                                   const Extents& output, const Device& device);
std::optional<LibraryProduct> cudnn_weight_gradient(const View& x, const View& dy, const Window& window, int64_t groups,
                                                    const Device& device);

// What the ways of one step share. All of it must outlive them.
struct ProductBinding {
  Binder& binder;
  Device& device;
  const Product& product;
  const Extents& order;  // Of the output's axes.
  const Epilogue& epilogue;
  bool has_program;
  const std::optional<LibraryEpilogue>& library_epilogue;
};

Ways library_ways(const ProductBinding& binding, const LibraryProduct& library);

}  // namespace sprat::cuda
