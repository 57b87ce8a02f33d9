// The step of an operator that is a matrix product by its second input, constant or not.
#pragma once

#include "backends/cpu/gemm.hpp"

namespace sprat::cpu {

struct ProductRecipe {
  std::string_view kernel;
  // Sees dense weights as the packer wants them.
  std::function<Strided(const Strided& weights)> packing_layout;
  std::function<std::unique_ptr<const GemmRows>(Binder& binder)> rows;
  Extents output_order;
};

Step product_step(const Problem& problem, Device& device, const ProductRecipe& recipe);

}  // namespace sprat::cpu
