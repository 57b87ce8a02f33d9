// Reads ONNX's two ways of listing decision trees.

#include <cmath>

#include "ops/core/hashed.hpp"
#include "ops/ml/common.hpp"
#include "ops/ml/forest.hpp"
#include "ops/pointwise/pointwise.hpp"

namespace sprat {
namespace {

void require_length(std::string_view name, int64_t length, int64_t needed) {
  require(length == needed, "the attribute '{}' has {} entries, but needs {}", name, length, needed);
}

Extents read_integers(Arguments& call, std::string_view name, int64_t length) {
  Extents values = call.integers(name);
  require_length(name, std::ssize(values), length);
  return values;
}

Tensor checked_numbers(const Tensor& values, std::string_view name, int64_t length) {
  require(is_plain(values.element()), "the attribute '{}' must hold numbers, not {}", name, values.element());
  require_length(name, std::max<int64_t>(values.count(), 0), length);
  return values;
}

// The fields that both ways share, of each of `count` nodes.
std::vector<Trees::Branch> read_branches(Arguments& call, const Tensor& thresholds, int64_t count) {
  call.ignore({"nodes_hitrates", "nodes_hitrates_as_tensor"});
  const Extents features = read_integers(call, "nodes_featureids", count);
  const Extents if_true = read_integers(call, "nodes_truenodeids", count);
  const Extents if_false = read_integers(call, "nodes_falsenodeids", count);
  const Extents nan_passes = call.integers("nodes_missing_value_tracks_true", Extents());
  if (!nan_passes.empty()) require_length("nodes_missing_value_tracks_true", std::ssize(nan_passes), count);
  std::vector<Trees::Branch> branches(count);
  for (int64_t i = 0; i < count; ++i) {
    branches[i] = {.feature = features[i],
                   .threshold = thresholds.get<double>(i),
                   .nan_passes = !nan_passes.empty() && nan_passes[i] != 0,
                   .if_true = if_true[i],
                   .if_false = if_false[i]};
  }
  return branches;
}

template <class Enum>
Enum numbered(int64_t number, Enum last, std::string_view name) {
  require(number >= 0 && number <= static_cast<int>(last), "the attribute '{}' holds {}, but must be from 0 to {}",
          name, number, static_cast<int>(last));
  return static_cast<Enum>(number);
}

// The sets follow one another, with NaN after each.
void read_members(Arguments& call, std::vector<Trees::Branch>& branches) {
  const Tensor values = call.tensor("membership_values", {});
  require(is_float(values.element()), "the attribute 'membership_values' must hold floats, not {}", values.element());
  int64_t next = 0;
  for (Trees::Branch& branch : branches) {
    if (branch.test != Trees::Test::member) continue;
    require(next < values.count(), "the attribute 'membership_values' has too few sets");
    for (; next < values.count() && !std::isnan(values.get<double>(next)); ++next) {
      branch.members.push_back(values.get<double>(next));
    }
    ++next;
  }
}

// Branches and leaves are in two lists, and are referred to by position.
Trees read_by_position(Arguments& call) {
  const Extents targets = call.integers("leaf_targetids");
  Trees trees{
      .leaf_count = std::ssize(targets),
      .target_count = call.integer("n_targets"),
      .aggregate = numbered(call.integer("aggregate_function", 1), Trees::Aggregate::max, "aggregate_function")};
  const Tensor weights = checked_numbers(call.tensor("leaf_weights", {}), "leaf_weights", trees.leaf_count);
  for (int64_t i = 0; i < trees.leaf_count; ++i) trees.weights.push_back({i, targets[i], weights.get<double>(i)});

  const Extents true_is_leaf = call.integers("nodes_trueleafs");
  const int64_t count = std::ssize(true_is_leaf);
  const Extents false_is_leaf = read_integers(call, "nodes_falseleafs", count);
  const Tensor tests = checked_numbers(call.tensor("nodes_modes", {}), "nodes_modes", count);
  const auto node_at = [&](int64_t position, int64_t is_leaf) {
    const int64_t limit = is_leaf != 0 ? trees.leaf_count : count;
    require(position >= 0 && position < limit, "a tree refers to {} {} of {}", is_leaf != 0 ? "leaf" : "node", position,
            limit);
    return is_leaf != 0 ? position : trees.leaf_count + position;
  };
  trees.branches = read_branches(call, checked_numbers(call.tensor("nodes_splits", {}), "nodes_splits", count), count);
  for (int64_t i = 0; i < count; ++i) {
    Trees::Branch& branch = trees.branches[i];
    branch.test = numbered(tests.get<int64_t>(i), Trees::Test::member, "nodes_modes");
    branch.if_true = node_at(branch.if_true, true_is_leaf[i]);
    branch.if_false = node_at(branch.if_false, false_is_leaf[i]);
  }
  read_members(call, trees.branches);
  for (const int64_t root : call.integers("tree_roots")) trees.roots.push_back(node_at(root, 0));
  return trees;
}

Trees::Test test_named(std::string_view name) {
  constexpr std::string_view names[] = {"BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE",
                                        "BRANCH_GT",  "BRANCH_EQ", "BRANCH_NEQ"};
  const auto* found = std::ranges::find(names, name);
  require(found != std::end(names), "the attribute 'nodes_modes' holds '{:.30}', which is no mode", name);
  return static_cast<Trees::Test>(found - names);
}

// The attributes that list the leaves' weights.
struct WeightNames {
  std::string_view trees, nodes, targets, floats, tensor;
};

// Branches and leaves are in one list, and are referred to by the ids of their tree and of themselves.
class ListedById {
 public:
  explicit ListedById(Arguments& call)
      : call_(call), tree_ids_(call.integers("nodes_treeids")), modes_(call.strings("nodes_modes")) {
    const int64_t count = std::ssize(tree_ids_);
    require_length("nodes_modes", std::ssize(modes_), count);
    const Extents ids = read_integers(call, "nodes_nodeids", count);
    trees_.leaf_count = std::ranges::count(modes_, "LEAF");
    numbers_by_id_.reserve(count);
    for (int64_t i = 0, leaves = 0; i < count; ++i) {
      numbers_.push_back(modes_[i] == "LEAF" ? leaves++ : trees_.leaf_count + i - leaves);
      const bool is_new = numbers_by_id_.try_emplace({tree_ids_[i], ids[i]}, numbers_.back()).second;
      require(is_new, "tree {} has two nodes with the id {}", tree_ids_[i], ids[i]);
    }
  }

  Trees read(const WeightNames& names, int64_t target_count) && {
    trees_.target_count = target_count;
    link_branches();
    find_roots();
    read_weights(names);
    return std::move(trees_);
  }

 private:
  int64_t number_of(int64_t tree, int64_t id) const {
    const auto found = numbers_by_id_.find({tree, id});
    require(found != numbers_by_id_.end(), "tree {} has no node {}", tree, id);
    return found->second;
  }

  void link_branches() {
    const int64_t count = std::ssize(numbers_);
    const Tensor thresholds = optional_list(call_, {"nodes_values", "nodes_values_as_tensor"});
    std::vector<Trees::Branch> listed = read_branches(call_, checked_numbers(thresholds, "nodes_values", count), count);
    trees_.branches.reserve(count - trees_.leaf_count);
    for (int64_t i = 0; i < count; ++i) {
      if (numbers_[i] < trees_.leaf_count) continue;
      Trees::Branch& branch = trees_.branches.emplace_back(std::move(listed[i]));
      branch.test = test_named(modes_[i]);
      branch.if_true = number_of(tree_ids_[i], branch.if_true);
      branch.if_false = number_of(tree_ids_[i], branch.if_false);
    }
  }

  // The first node of each tree that no other leads to.
  void find_roots() {
    std::vector<bool> is_child(numbers_.size());
    for (const Trees::Branch& branch : trees_.branches) is_child[branch.if_true] = is_child[branch.if_false] = true;
    HashSet<int64_t> rooted;
    for (size_t i = 0; i < numbers_.size(); ++i) {
      if (!is_child[numbers_[i]] && rooted.insert(tree_ids_[i]).second) trees_.roots.push_back(numbers_[i]);
    }
  }

  void read_weights(const WeightNames& names) {
    const Extents tree_ids = call_.integers(names.trees);
    const int64_t count = std::ssize(tree_ids);
    const Extents ids = read_integers(call_, names.nodes, count);
    const Extents targets = read_integers(call_, names.targets, count);
    const Tensor values = checked_numbers(optional_list(call_, {names.floats, names.tensor}), names.floats, count);
    for (int64_t i = 0; i < count; ++i) {
      // Some converters give branches weights too, which no row ends on.
      const int64_t node = number_of(tree_ids[i], ids[i]);
      if (node < trees_.leaf_count) trees_.weights.push_back({node, targets[i], values.get<double>(i)});
    }
  }

  Arguments& call_;
  Extents tree_ids_;
  std::vector<std::string> modes_;
  std::vector<int64_t> numbers_;  // As Trees numbers each listed node.
  HashMap<std::pair<int64_t, int64_t>, int64_t> numbers_by_id_;
  Trees trees_;
};

Value scores_of(Value x, const Trees& trees, const Tensor& base = {}) {
  const Value scores = emit(Forest(trees), {as_rows(x, x.element() == Element::f32 ? Element::f32 : Element::f64)});
  if (!base) return scores;
  return scores + constant_like(scores, checked_numbers(base, "base_values", trees.target_count));
}

Tensor read_base(Arguments& call) { return optional_list(call, {"base_values", "base_values_as_tensor"}); }

Value lower_ensemble(Arguments& call) {
  const Transform transform = numbered(call.integer("post_transform", 0), Transform::probit, "post_transform");
  return transformed(scores_of(call[0], read_by_position(call)), transform);
}

Value lower_regressor(Arguments& call) {
  using enum Trees::Aggregate;
  constexpr WeightNames names{"target_treeids", "target_nodeids", "target_ids", "target_weights",
                              "target_weights_as_tensor"};
  Trees trees = ListedById(call).read(names, call.integer("n_targets"));
  trees.aggregate =
      std::array{sum, average, min, max}[call.choice("aggregate_function", {"SUM", "AVERAGE", "MIN", "MAX"})];
  return cast(transformed(scores_of(call[0], trees, read_base(call)), read_transform(call)), Element::f32);
}

// Converters give two classes a single score, that of the second, under either's id. It is a probability already if
// it cannot be negative and is not to be made into one.
Value binary_scores(Value x, Trees trees, Tensor base, Transform transform) {
  if (base.count() == 2 && is_float(base.element())) {
    base = Tensor::of<double>({1}, {base.get<double>(trees.weights[0].target == 0 ? 0 : 1)});
  }
  trees.target_count = 1;
  for (Trees::Weight& weight : trees.weights) weight.target = 0;
  const bool is_probability = (transform == Transform::none || transform == Transform::probit) &&
                              std::ranges::all_of(trees.weights, [](const auto& weight) { return weight.value >= 0; });
  return with_complement(scores_of(x, trees, base), is_probability ? 1 : 0);
}

Values lower_classifier(Arguments& call) {
  constexpr WeightNames names{"class_treeids", "class_nodeids", "class_ids", "class_weights",
                              "class_weights_as_tensor"};
  const Tensor classes = read_classes(call);
  const Transform transform = read_transform(call);
  const Tensor base = read_base(call);
  Trees trees = ListedById(call).read(names, classes.count());
  const auto all_go_to = [&](int64_t target) {
    return std::ranges::count(trees.weights, target, &Trees::Weight::target) == std::ssize(trees.weights);
  };
  const bool has_one_score = classes.count() == 2 && all_go_to(0) != all_go_to(1);
  const Value scores =
      has_one_score ? binary_scores(call[0], std::move(trees), base, transform) : scores_of(call[0], trees, base);
  return {best_label(scores, classes), cast(transformed(scores, transform), Element::f32)};
}

const Registered<Lowering> lowerings{
    {"ai.onnx.ml.TreeEnsemble", 1, 1, Work::arithmetic, lower_ensemble},
    {"ai.onnx.ml.TreeEnsembleClassifier", 1, 1, Work::movement, lower_classifier},
    {"ai.onnx.ml.TreeEnsembleRegressor", 1, 1, Work::movement, lower_regressor},
};

}  // namespace
}  // namespace sprat
