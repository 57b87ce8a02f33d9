// What generated epilogues are made of. A kernel takes one as its template argument `Finish`, and for each N adjacent
// results in one row of its output calls
//
//   Finish::store(arguments.epilogue, row, column, values);
//
// N is a power of two up to `Epilogue::widest_vector()`, and divides the column.
#pragma once

#include "backends/cuda/device/epilogue.hpp"
#include "backends/cuda/device/functions.cuh"

namespace sprat::cuda {

template <class T, bool Periodic, int Step, int N>
SPRAT_DEVICE void load_operand(const MatrixOperand& operand, int row, int column, float (&values)[N]) {
  const Division at = Periodic ? divide(row, operand.period) : Division{0, row};
  const T* start =
      static_cast<const T*>(operand.data) + (at.quotient * operand.period_pitch + at.remainder * operand.pitch);
  if constexpr (Step == 1) {
    load(start + column, values);
  } else {
    const float value = load(start);
    SPRAT_UNROLL for (int i = 0; i < N; ++i) values[i] = value;
  }
}

template <class T, int N>
SPRAT_DEVICE void store_result(const EpilogueArguments& epilogue, int row, int column, const float (&values)[N]) {
  store(static_cast<T*>(epilogue.target) + (row * epilogue.pitch + column), values);
}

template <class Sum, int N, class Finish>
SPRAT_DEVICE void finish_sums(const FinishingArguments& arguments) {
  if (thread_number() >= arguments.vectors) return;
  const auto [row, vector] = divide(thread_number(), arguments.vectors_a_row);
  float values[N];
  load_operand<Sum, false, 1>(arguments.sums, row, vector * N, values);
  Finish::store(arguments.epilogue, row, vector * N, values);
}

}  // namespace sprat::cuda
