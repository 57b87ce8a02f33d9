// Where in a graph the size behind each symbol can be read.
#pragma once

#include <utility>
#include <vector>

#include "ops/core/emitter.hpp"

namespace sprat {

class Symbols {
 public:
  // The first value that had `symbol` as a size.
  struct Source {
    Dim symbol;
    Value value;
    int axis = 0;
  };

  // Notes the symbols that `value` is the first to have. A size that could not be computed from known symbols becomes
  // a symbol itself.
  void introduce(Value value, Shape& shape);

  // Null for a symbol of another graph.
  const Source* source(const Dim& symbol) const;
  bool covers(const Dim& dim) const;

 private:
  const Dim& stand_in(const Dim& expression);

  std::vector<Source> sources_;
  std::vector<std::pair<Dim, Dim>> stand_ins_;
};

}  // namespace sprat
