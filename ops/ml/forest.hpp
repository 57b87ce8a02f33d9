// Decision trees, compiled so that every branch is one comparison.
#pragma once

#include "ops/core/emitter.hpp"

namespace sprat {

// Trees as a file describes them. Nodes are numbered from the leaves on: `branches[i]` is node `leaf_count + i`.
struct Trees {
  // Both are in the order that TreeEnsemble numbers them.
  enum class Test : uint8_t { at_most, below, at_least, above, equal, unequal, member };
  enum class Aggregate : uint8_t { average, sum, min, max };

  struct Branch {
    Test test = Test::at_most;
    int64_t feature = 0;
    double threshold = 0;
    std::vector<double> members;
    bool nan_passes = false;
    int64_t if_true = 0;
    int64_t if_false = 0;
  };
  struct Weight {
    int64_t leaf = 0;
    int64_t target = 0;
    double value = 0;
  };

  int64_t leaf_count = 0;
  int64_t target_count = 1;
  Aggregate aggregate = Aggregate::sum;
  std::vector<int64_t> roots;
  std::vector<Branch> branches;
  std::vector<Weight> weights;
};

// From float32 or float64 [rows, features] to [rows, targets]. A target that no tree gives a weight is 0.
struct Forest {
  struct Compiled;

  // The nodes that `trees` refers to must exist. Throws if they form a cycle, or a feature or target is out of range.
  explicit Forest(const Trees& trees);

  static constexpr std::string_view name = "Forest";
  std::shared_ptr<const Compiled> compiled;

  int64_t tree_count() const;
  // Of `rows` dense rows of `features` each.
  void score(Element element, const std::byte* x, int64_t rows, int64_t features, std::byte* scores) const;

  Fact infer(Facts inputs) const;
  void reference(Tensors inputs, const Tensor& output) const;
  bool operator==(const Forest&) const = default;
};

}  // namespace sprat
