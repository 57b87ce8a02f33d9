// Where in a graph the size behind each symbol can be read.
#pragma once

#include <map>

#include "ops/core/emitter.hpp"

namespace sprat {

class Symbols {
 public:
  // The first value that had a symbol as a size.
  struct Source {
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
  struct Order {
    bool operator()(const Dim& a, const Dim& b) const;
  };

  std::map<Dim, Source, Order> sources_;
  // Equal expressions get one symbol, so that they stay provably equal.
  std::map<Dim, Dim, Order> stand_ins_;
};

}  // namespace sprat
