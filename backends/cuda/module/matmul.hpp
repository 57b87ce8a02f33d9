// A product as the arguments of cublasLtMatmul. They are plain structs that need no GPU, and are made for each call.
#pragma once

#include <cublasLt.h>

#include "backends/cuda/module/table.hpp"

namespace sprat::cuda::module {

// d = epilogue(alpha op(a) b + beta c), by columns. So `d` is the transpose of `y`, `a` is `w` and `b` is `x`.
struct Matmul {
  struct Matrix {
    cublasLtMatrixLayoutOpaque_t layout;
    void* address;
  };

  // Throws a refusal for what cuBLASLt cannot do exactly.
  Matmul(const Operation& operation, const Pointers& pointers);
  // For the heuristic: no addresses, but for the bias one that shows its alignment.
  explicit Matmul(const Operation& operation);
  Matmul(const Matmul&) = delete;
  Matmul& operator=(const Matmul&) = delete;

  cublasLtMatmulDescOpaque_t description;
  cublasLtMatmulPreferenceOpaque_t preference;
  Matrix a, b, c, d;
  float alpha = 1;
  float beta = 0;
};

// Throws no_memory, or else a refusal.
void check(cublasStatus_t status);

}  // namespace sprat::cuda::module
