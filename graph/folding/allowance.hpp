// A bound on the constant folding of one model, so that a small file cannot ask for huge work while it loads.
// What is not folded is left to the runs, whose time and memory a caller can limit.
#pragma once

#include <cstdint>

namespace sprat {

// Work is counted in elements that are read or written, and in the terms of products.
class FoldingAllowance {
 public:
  // Until it ends, this thread's folding draws on the allowance. With no scope, it is free.
  class Scope {
   public:
    explicit Scope(FoldingAllowance& allowance);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    FoldingAllowance* outer_;
  };

  // For a model with this many weights.
  explicit FoldingAllowance(int64_t weight_count = 0);

  // False, and nothing is spent, if too little is left.
  static bool spend(double work);

 private:
  double left_;
};

}  // namespace sprat
