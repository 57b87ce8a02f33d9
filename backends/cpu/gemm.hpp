// The task that serves matrix products and convolutions: it cuts products into blocks, and shares those among threads.
#pragma once

#include "backends/cpu/epilogue.hpp"
#include "backends/cpu/multiply.hpp"

namespace sprat::cpu {

// A batch of products of one shape, each of which fills a part of the epilogue's matrix.
struct Gemm {
  struct Product {
    int64_t right = 0;  // Which of the packed matrices.
    int64_t first_row = 0;
    int64_t first_column = 0;
  };

  std::string_view kernel;
  int64_t batches = 1;
  int64_t rows = 0;
  int64_t segments = 1;
  PackedMatrices right;
  // Writes the `starts` of a RowTable for these rows.
  std::function<void(int64_t batch, Interval rows, const float** starts)> locate;
  std::function<Product(int64_t batch)> product;
};

Task gemm_task(const Cpu& cpu, int threads, Gemm gemm, Epilogue epilogue);

}  // namespace sprat::cpu
