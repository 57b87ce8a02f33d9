// Compiles decision trees, and walks several at once so that their loads overlap and no jump depends on data.
#include "ops/ml/forest.hpp"

#include <array>
#include <cmath>
#include <numeric>

#include "ops/shape_rules.hpp"

namespace sprat {

struct Forest::Compiled {
  // A leaf leads to itself.
  struct Node {
    double threshold = 0;
    uint32_t feature = 0;
    std::array<uint32_t, 3> next{};  // If the feature is at most the threshold, above it, or NaN.
  };
  struct Weight {
    double value = 0;
    int64_t target = 0;
  };

  uint32_t leaf_count = 0;
  int64_t least_features = 0;
  int64_t target_count = 0;
  Trees::Aggregate aggregate = Trees::Aggregate::sum;
  std::vector<uint32_t> roots;
  std::vector<Node> nodes;
  std::vector<uint32_t> weight_starts;  // Of each leaf, and then their end.
  std::vector<Weight> weights;
};

namespace {

using Compiled = Forest::Compiled;
using Node = Compiled::Node;
using Aggregate = Trees::Aggregate;

constexpr int64_t most_targets = 1 << 20;
constexpr double infinity = std::numeric_limits<double>::infinity();

// Takes away the branches that none leads to, until only cycles could be left.
void refuse_cycles(const Trees& trees) {
  std::vector<int64_t> parents(trees.leaf_count + trees.branches.size());
  for (const Trees::Branch& branch : trees.branches) {
    ++parents[branch.if_true];
    ++parents[branch.if_false];
  }
  std::vector<int64_t> taken;
  for (int64_t node = trees.leaf_count; node < std::ssize(parents); ++node) {
    if (parents[node] == 0) taken.push_back(node);
  }
  for (size_t i = 0; i < taken.size(); ++i) {
    const Trees::Branch& branch = trees.branches[taken[i] - trees.leaf_count];
    for (const int64_t child : {branch.if_true, branch.if_false}) {
      if (--parents[child] == 0 && child >= trees.leaf_count) taken.push_back(child);
    }
  }
  require(taken.size() == trees.branches.size(), "the nodes of a tree form a cycle");
}

// Spells one branch's test as comparisons. Those after the first become new nodes.
class Speller {
 public:
  Speller(std::vector<Node>& nodes, const Trees::Branch& branch) : nodes_(nodes), branch_(branch) {}

  Node spell() {
    using enum Trees::Test;
    const auto yes = static_cast<uint32_t>(branch_.if_true);
    const auto no = static_cast<uint32_t>(branch_.if_false);
    const double threshold = branch_.threshold;
    if (branch_.test == member) {
      std::vector<double> sorted = branch_.members;
      std::ranges::sort(sorted);
      return among(sorted, yes, no);
    }
    if (std::isnan(threshold)) return among({}, no, branch_.test == unequal ? yes : no);
    // clang-format off
    switch (branch_.test) {
      case at_most: return split_after(threshold, yes, no);
      case above: return split_after(threshold, no, yes);
      case below: return split_before(threshold, yes, no);
      case at_least: return split_before(threshold, no, yes);
      case equal: return among({&threshold, 1}, yes, no);
      default: return among({&threshold, 1}, no, yes);
    }
    // clang-format on
  }

 private:
  Node split_after(double threshold, uint32_t low, uint32_t high) const {
    const bool nan_passes = branch_.nan_passes || branch_.test == Trees::Test::unequal;
    const auto if_nan = static_cast<uint32_t>(nan_passes ? branch_.if_true : branch_.if_false);
    return {threshold, static_cast<uint32_t>(branch_.feature), {low, high, if_nan}};
  }

  Node split_before(double threshold, uint32_t low, uint32_t high) const {
    return split_after(std::nextafter(threshold, -infinity), threshold == -infinity ? high : low, high);
  }

  // A binary search.
  Node among(std::span<const double> sorted, uint32_t found, uint32_t absent) {
    if (sorted.empty()) return split_after(0, absent, absent);
    if (sorted.size() == 1) return split_after(sorted[0], add(split_before(sorted[0], absent, found)), absent);
    const size_t half = sorted.size() / 2;
    const uint32_t low = add(among(sorted.first(half), found, absent));
    return split_after(sorted[half - 1], low, add(among(sorted.subspan(half), found, absent)));
  }

  uint32_t add(const Node& node) {
    nodes_.push_back(node);
    return nodes_.size() - 1;
  }

  std::vector<Node>& nodes_;
  const Trees::Branch& branch_;
};

void group_weights(const Trees& trees, Compiled& forest) {
  std::vector<uint32_t>& starts = forest.weight_starts;
  starts.resize(trees.leaf_count + 1);
  for (const Trees::Weight& weight : trees.weights) ++starts[weight.leaf];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  forest.weights.resize(trees.weights.size());
  for (const auto& [leaf, target, value] : trees.weights) {
    require(target >= 0 && target < trees.target_count, "a leaf has a weight for target {} of {}", target,
            trees.target_count);
    forest.weights[--starts[leaf]] = {value, target};
  }
}

std::shared_ptr<const Compiled> compile(const Trees& trees) {
  require(trees.target_count >= 1 && trees.target_count <= most_targets, "there must be 1 to {} targets, not {}",
          most_targets, trees.target_count);
  refuse_cycles(trees);
  Compiled forest{.leaf_count = static_cast<uint32_t>(trees.leaf_count),
                  .target_count = trees.target_count,
                  .aggregate = trees.aggregate,
                  .roots = {trees.roots.begin(), trees.roots.end()},
                  .nodes = std::vector<Node>(trees.leaf_count + trees.branches.size())};
  for (uint32_t leaf = 0; leaf < forest.leaf_count; ++leaf) forest.nodes[leaf].next.fill(leaf);
  for (size_t i = 0; i < trees.branches.size(); ++i) {
    const int64_t feature = trees.branches[i].feature;
    require(feature >= 0 && std::in_range<int32_t>(feature), "a node tests feature {}, which cannot exist", feature);
    forest.least_features = std::max(forest.least_features, feature + 1);
    const Node first = Speller(forest.nodes, trees.branches[i]).spell();
    forest.nodes[forest.leaf_count + i] = first;
  }
  group_weights(trees, forest);
  return std::make_shared<Compiled>(std::move(forest));
}

// Each lane takes one row down one tree.
constexpr int lanes = 8;

template <class T>
void descend(const Compiled& forest, const std::array<const T*, lanes>& rows, std::array<uint32_t, lanes>& at) {
  const Node* const nodes = forest.nodes.data();
  for (uint32_t highest = std::ranges::max(at); highest >= forest.leaf_count;) {
    highest = 0;
#pragma GCC unroll 8
    for (int lane = 0; lane < lanes; ++lane) {
      const Node& node = nodes[at[lane]];
      const double x = rows[lane][node.feature];
      at[lane] = node.next[size_t{!(x <= node.threshold)} + size_t{std::isnan(x)}];
      highest = std::max(highest, at[lane]);
    }
  }
}

void add_leaf(const Compiled& forest, uint32_t leaf, double* totals) {
  for (uint32_t i = forest.weight_starts[leaf]; i < forest.weight_starts[leaf + 1]; ++i) {
    const auto [value, target] = forest.weights[i];
    if (forest.aggregate <= Aggregate::sum) {
      totals[target] += value;
    } else {
      totals[target] =
          forest.aggregate == Aggregate::min ? std::fmin(totals[target], value) : std::fmax(totals[target], value);
    }
  }
}

// All the rows pass through a tree while it is in the cache. Few rows fill the lanes with several trees.
template <class T>
void add_trees(const Compiled& forest, const T* x, int64_t rows, int64_t features, double* totals) {
  size_t tree = 0;
  int64_t row = 0;
  while (tree < forest.roots.size()) {
    std::array<uint32_t, lanes> at{};
    std::array<const T*, lanes> inputs;
    std::array<double*, lanes> outputs;
    inputs.fill(x);
    int used = 0;
    for (; used < lanes && tree < forest.roots.size(); ++used) {
      at[used] = forest.roots[tree];
      inputs[used] = x + row * features;
      outputs[used] = totals + row * forest.target_count;
      if (++row < rows) continue;
      row = 0;
      ++tree;
    }
    descend(forest, inputs, at);
    for (int lane = 0; lane < used; ++lane) add_leaf(forest, at[lane], outputs[lane]);
  }
}

template <class T>
void score_rows(const Compiled& forest, const T* x, int64_t rows, int64_t features, T* scores) {
  constexpr int64_t totals_a_block = 2048;
  const int64_t targets = forest.target_count;
  const int64_t block = std::clamp<int64_t>(totals_a_block / targets, 1, 256);
  const bool adds = forest.aggregate <= Aggregate::sum;
  const size_t divisor = forest.aggregate == Aggregate::average ? std::max<size_t>(forest.roots.size(), 1) : 1;
  absl::InlinedVector<double, totals_a_block> totals;
  for (int64_t first = 0; first < rows; first += block) {
    const int64_t count = std::min(block, rows - first);
    totals.assign(count * targets, adds ? 0 : std::numeric_limits<double>::quiet_NaN());
    add_trees(forest, x + first * features, count, features, totals.data());
    std::ranges::transform(totals, scores + first * targets, [&](double total) {
      return static_cast<T>(!adds && std::isnan(total) ? 0 : total / static_cast<double>(divisor));
    });
  }
}

}  // namespace

Forest::Forest(const Trees& trees) : compiled(compile(trees)) {}

int64_t Forest::tree_count() const { return std::ssize(compiled->roots); }

void Forest::score(Element element, const std::byte* x, int64_t rows, int64_t features, std::byte* scores) const {
  const auto score_as = [&]<class T>(T /*type*/) {
    score_rows(*compiled, reinterpret_cast<const T*>(x), rows, features, reinterpret_cast<T*>(scores));
  };
  element == Element::f32 ? score_as(float{}) : score_as(double{});
}

Fact Forest::infer(Facts inputs) const {
  const Fact& x = inputs[0];
  require_rank(x, 2, "the input");
  require(x.element == Element::f32 || x.element == Element::f64, "the input must be float32 or float64, not {}", x);
  require(may_be_size(x.dim(1) - compiled->least_features), "the trees test {} features, but the input has {}",
          compiled->least_features, x.dim(1));
  return {x.element, {x.dim(0), compiled->target_count}};
}

void Forest::reference(Tensors inputs, const Tensor& output) const {
  score(output.element(), inputs[0].bytes(), inputs[0].extents()[0], inputs[0].extents()[1], output.bytes());
}

}  // namespace sprat
