// The task that serves matrix products and convolutions: it cuts products into blocks, and shares those among threads.
#pragma once

#include "backends/cpu/epilogue.hpp"
#include "backends/cpu/multiply.hpp"

namespace sprat::cpu {

// The left operands of a batch of products of one shape, each of which fills a part of the epilogue's matrix.
class GemmRows {
 public:
  struct Product {
    int64_t right = 0;  // The packed matrix of its first group.
    int64_t first_row = 0;
  };

  virtual ~GemmRows() = default;

  // Writes the `starts` of a RowTable for these rows, of an input that begins at `source`. Rows that cannot be read
  // where they lie are put together in `room`.
  virtual void locate(const float* source, int64_t batch, Interval some, const float** starts, float* room) const = 0;
  virtual Product product(int64_t /*batch*/) const { return {}; }
  // The rows of `matrix` that these rows read.
  virtual Interval reads(Interval some) const { return some; }

  View input;
  Link::Matrix matrix;  // The input, if a chain may feed it.
  int64_t batches = 1;
  int64_t rows = 0;
  int64_t segments = 1;
  int64_t room_floats = 0;  // For each row.
  int64_t groups = 1;       // Each has its own part of every segment, its own packed matrix and its own columns.
};

// Of the MatMul that is being bound.
std::unique_ptr<GemmRows> matrix_rows(Binder& binder);

// Where the sums of a product go.
class GemmTarget {
 public:
  virtual ~GemmTarget() = default;

  // For these rows, at row 0 and column 0. `target`, unless null, takes the place of `matrix`.
  virtual Finish finish(Interval rows, float* target, float* room) const = 0;
  // Computes the columns of these panels. The product's first sum belongs at this row and column.
  virtual void multiply(const Cpu& cpu, const RowTable& left, const Panels& right, Interval panels,
                        const Finish& finish, int64_t row, int64_t column, std::byte* scratch) const {
    cpu::multiply(cpu, left, right, panels, finish.at(row, column), scratch);
  }
  virtual void complete(const Finish& finish, Interval rows, Interval columns) const = 0;

  Link::Matrix matrix;  // With no buffer unless it may feed a chain.
  double cycles_an_element = 0;
  int64_t room_floats = 0;   // For each row.
  int64_t column_grain = 1;  // Threads share the columns only at multiples of this.
  size_t scratch_bytes = 0;  // For `multiply`, besides what cpu::multiply needs.
};

// Leaves the sums to an Epilogue, or to what is used as one.
template <class Output>
class OutputTarget : public GemmTarget {
 public:
  explicit OutputTarget(Output given) : output_(std::move(given)) {
    matrix = output_.matrix();
    cycles_an_element = output_.cycles_an_element();
  }

  Finish finish(Interval /*rows*/, float* target, float* /*room*/) const final { return output_.finish(target); }
  void complete(const Finish& finish, Interval rows, Interval columns) const final {
    output_.complete(finish, rows, columns);
  }

 protected:
  const Output& output() const { return output_; }

 private:
  Output output_;
};

// The ways to multiply by these weights, the best guess first: with paired products, if they are prepared, and without.
inline int gemm_ways(const PackedMatrices& right) { return right.shape.pairing != nullptr ? 2 : 1; }
inline PackedMatrices for_way(PackedMatrices right, int way) {
  if (way > 0) right.shape.pairing = nullptr;
  return right;
}

Task gemm_task(std::string_view kernel, const Cpu& cpu, int threads, std::unique_ptr<const GemmRows> left,
               const PackedMatrices& right, std::unique_ptr<const GemmTarget> target);
Task gemm_task(std::string_view kernel, const Cpu& cpu, int threads, std::unique_ptr<const GemmRows> left,
               const PackedMatrices& right, Epilogue epilogue);

// Adds that task, in each of its ways.
void add_product(Binder& binder, std::string_view kernel, const Cpu& cpu, std::unique_ptr<const GemmRows> left,
                 const PackedMatrices& right, const std::optional<Program>& program, const Extents& output_order);

}  // namespace sprat::cpu
