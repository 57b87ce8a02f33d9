// RMSNorm, LayerNorm and GroupNorm, spelled out. LayerNorm is RMSNorm of what is left once the mean is subtracted.
#include "graph/passes/passes.hpp"
#include "ops/movement/shapes.hpp"
#include "ops/reductions/normalize.hpp"
#include "ops/reductions/reduce.hpp"

namespace sprat::passes {
namespace {

// The first axis, if the node takes the mean over all axes from one on, and keeps them.
std::optional<int> lane_start(const Node& node) {
  const Reduce& reduce = *node.as<Reduce>();
  const std::optional<Extents> axes = Reduce::axes(facts_of(node.inputs));
  if (reduce.kind != Reduce::Kind::mean || !reduce.keep_axes || !axes || axes->empty()) return {};
  const int first = node.inputs.front().rank() - axes->rank();
  return axes->front() == first ? std::optional(first) : std::nullopt;
}

Rule rms_norm() {
  const Floats x;
  const Scalar epsilon;
  const Pattern mean_square = node<Reduce>(x * x);
  const Pattern guarded = mean_square + epsilon;
  const Pattern root = apply(Function::sqrt, guarded);
  return {"RMSNorm", x / root | x * (1 / root | apply(Function::pow, guarded, -0.5)), [=](const Match& m) {
            const std::optional<int> axis = lane_start(m.node(mean_square));
            if (!axis) return m.refuse("the reduction is not a mean over the last axes that keeps them");
            if (!(m.number(epsilon) >= 0)) return m.refuse("epsilon is negative");
            return emit(Normalize{*axis, static_cast<float>(m.number(epsilon)), false}, {m[x]});
          }};
}

Rule layer_norm() {
  const Floats x;
  const Pattern mean = node<Reduce>(x);
  const Pattern normalized = node<Normalize>(x - mean);
  return {"LayerNorm", normalized, [=](const Match& m) {
            const auto& op = m.as<Normalize>(normalized);
            if (lane_start(m.node(mean)) != op.axis) return m.refuse("the mean and the variance have different axes");
            return emit(Normalize{op.axis, op.epsilon, true}, {m[x]});
          }};
}

// Exporters merge a group's channels and pixels into one axis, which would copy an image that lies channels last.
Rule group_norm() {
  const Floats x;
  const Pattern merged = reshaped(x);
  const Pattern normalized = node<Normalize>(merged);
  return {"GroupNorm", reshaped(normalized), [=](const Match& m) {
            const Shape& image = m[x].shape();
            const Shape& groups = m[merged].shape();
            const auto& op = m.as<Normalize>(normalized);
            if (image.rank() < 3 || groups.rank() != 3 || op.axis != 2 || groups[0] != image[0]) return decline;
            if (!image[1].is_known() || !groups[1].is_known() || groups[1] == 0) return decline;
            if (m.root().shape() != image || image[1].value() % groups[1].value() != 0) return decline;
            Shape split = image;
            split[1] = image[1].value() / groups[1].value();
            split.insert(split.begin() + 1, groups[1]);
            return reshape(emit(op, {reshape(m[x], split)}), image);
          }};
}

Rules normalization_rules() { return {rms_norm(), layer_norm(), group_norm()}; }

const Registered<Topic> topics{{"normalization", Phase::idioms, normalization_rules}};

}  // namespace
}  // namespace sprat::passes
