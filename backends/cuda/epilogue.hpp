// A kernel's output as a matrix, and the generated code that runs the program which follows the kernel.
#pragma once

#include "backends/cuda/command.hpp"
#include "backends/cuda/source.hpp"

namespace sprat::cuda {

// The columns are the innermost axis of `order`, and the rows are all the others, in that order.
class Epilogue {
 public:
  // Takes the binder's output. `columns`, unless 0, is a multiple of the innermost axis's size to use in its place.
  Epilogue(Binder& binder, std::optional<Program> program, const Extents& order, int64_t columns = 0);

  const View& output() const { return output_; }
  int64_t rows() const { return rows_; }
  int64_t columns() const { return columns_; }
  // The most adjacent results that a kernel may hand over at once.
  int widest_vector() const;

  // Declares the struct `Finish`: see device/epilogue.cuh.
  std::string declaration() const { return declaration(0); }
  template <class Arguments>
  void attach(Launch<Arguments>& launch, EpilogueArguments& arguments) const {
    arguments.pitch = pitch_;
    launch.writes(arguments.target, output_);
    for (size_t i = 0; i < operands_.size(); ++i) {
      arguments.operands[i] = operands_[i].place;
      launch.reads(arguments.operands[i].data, operands_[i].view);
    }
  }

  // A task of its own, for sums that a library has left in `sums` after doing the first `done` instructions, of which
  // later ones read only the last result. `sums` fits the order by rows, and may be the output.
  Task finishing_task(const View& sums, int done) const;

 private:
  struct Operand {
    View view;
    MatrixOperand place;
    bool periodic;
    int step;
  };

  // Empty unless the view, which has the output's extents, is a matrix that kernels can read.
  std::optional<Operand> as_it_lies(const View& broadcast) const;
  Operand as_operand(Binder& binder, const View& broadcast) const;
  std::string declaration(int done) const;

  std::optional<Program> program_;
  Extents order_;
  int64_t columns_;
  int64_t rows_;
  View output_;
  int pitch_;
  std::vector<Operand> operands_;  // From the program's operand 1 on.
};

}  // namespace sprat::cuda
