// Operators that move elements: merged with each other, absorbed by their reader, or made cheaper.
#include <algorithm>
#include <limits>

#include "graph/passes/passes.hpp"
#include "ops/algebra/matmul.hpp"
#include "ops/indexing/gather.hpp"
#include "ops/movement/movement.hpp"
#include "ops/movement/shapes.hpp"
#include "ops/windows/conv.hpp"

namespace sprat::passes {
namespace {

Rule reshape_of_reshape() {
  const Any x;
  return {"Reshape of Reshape", reshaped(shared(reshaped(x))),
          [=](const Match& m) { return reshape(m[x], m.root().shape()); }};
}

Rule transpose_of_transpose() {
  const Any x;
  const Pattern inner = shared(node<Transpose>(x));
  const Pattern outer = node<Transpose>(inner);
  return {"Transpose of Transpose", outer, [=](const Match& m) {
            Extents axes = m.as<Transpose>(outer).axes;
            for (int64_t& axis : axes) axis = m.as<Transpose>(inner).axes[axis];
            return transpose(m[x], axes);
          }};
}

Pattern matrices_transposed(const Pattern& x) {
  const auto swaps_last_two = [](const Node& node) {
    const auto* op = node.as<Transpose>();
    return op && op->axes.rank() >= 2 && op->axes == last_two_swapped(op->axes.rank());
  };
  return shared(node_if(swaps_last_two, {x}));
}

// Dynamo transposes a batch of matrices as a 3-D tensor, between two Reshapes of the leading axes.
Rule transpose_between_reshapes() {
  const Pattern batch = shared(reshaped(Any()));
  const Pattern swapped = matrices_transposed(batch);
  return {"Transpose between Reshapes", reshaped(swapped), [=](const Match& m) {
            Shape shape = m.root().shape();
            const int rank = shape.rank();
            if (rank < 2 || !std::equal(shape.end() - 2, shape.end(), m[swapped].shape().end() - 2)) return decline;
            std::swap(shape[rank - 1], shape[rank - 2]);
            return transpose(reshape(m[batch], shape), last_two_swapped(rank));
          }};
}

Rule transpose_into_matmul() {
  const Any a;
  const Any b;
  const Pattern product = node<MatMul>(a, matrices_transposed(b));
  return {"Transpose into MatMul", product, [=](const Match& m) {
            return emit(MatMul{.transpose_b = !m.as<MatMul>(product).transpose_b}, {m[a], m[b]});
          }};
}

// Positions `start` up to `end` of one axis of `whole`.
struct Piece {
  Value whole;
  Dim start;
  Dim end;
};

std::optional<Piece> as_piece(Value value, int axis) {
  const Node* node = producer_of(value);
  if (!node || !node->as<Slice>() || sliced_axis(*node) != axis || filling(node->inputs[4]) != 1) return {};
  const auto starts = node->inputs[1].fact().dims();
  if (!starts || at_most(0, starts->front()) != true) return {};
  const Value whole = node->inputs.front();
  const Dim start = min(starts->front(), whole.shape()[axis]);
  return Piece{whole, start, start + value.shape()[axis]};
}

Rule concat_of_slices() {
  return {"Concat of adjacent Slices", node<Concat>(), [](const Match& m) {
            const Node& concat = m.root_node();
            const int axis = concat.as<Concat>()->axis;
            Values parts;
            std::optional<Piece> last;
            for (const Value part : concat.inputs) {
              const std::optional<Piece> piece = as_piece(part, axis);
              if (last && piece && last->whole == piece->whole && last->end == piece->start) {
                last->end = piece->end;
                parts.back() = slice(last->whole, axis, last->start, last->end);
              } else {
                last = piece;
                parts.push_back(part);
              }
            }
            return parts.size() == concat.inputs.size() ? decline : emit(*concat.op(), parts);
          }};
}

// As in DenseNet, where each Concat repeats the last. Nested, they are all written in place.
Rule concat_of_concat() {
  return {"Concat that extends another", node<Concat>(), [](const Match& m) {
            const Node& concat = m.root_node();
            Value joined = concat.inputs.front();
            auto rest = concat.inputs.begin() + 1;
            for (; concat.inputs.end() - rest > 1; ++rest) {
              const Value longer = graph_of(joined).find(*concat.op(), {joined, *rest});
              if (!longer) break;
              joined = longer;
            }
            if (joined == concat.inputs.front()) return decline;
            Values parts{joined};
            parts.insert(parts.end(), rest, concat.inputs.end());
            return emit(*concat.op(), parts);
          }};
}

struct Run {
  int64_t start;
  int64_t end;
  int64_t step;
};

// The Slice that takes these indices from an axis of this size, if they rise evenly and are not out of range.
std::optional<Run> as_run(const Tensor& indices, const Dim& size) {
  constexpr int64_t far = std::numeric_limits<int32_t>::max();
  if (!indices || indices.count() == 0) return {};
  const auto first = indices.get<int64_t>(0);
  const auto last = indices.get<int64_t>(indices.count() - 1);
  if (first < -far || last > far || first > last || (first < 0) != (last < 0)) return {};
  if (at_most(std::max(last + 1, -first), size) == false) return {};
  // A Slice stops at the end of the axis where a Gather fails, and only one element too few is sure to be noticed.
  if (!size.is_known() && indices.count() > 1) return {};
  const int64_t step = indices.count() > 1 ? (last - first) / (indices.count() - 1) : 1;
  for (int64_t i = 0; i < indices.count(); ++i) {
    if (step == 0 || indices.get<int64_t>(i) != first + i * step) return {};
  }
  return Run{first, last == -1 ? std::numeric_limits<int64_t>::max() : last + 1, step};
}

// A Slice is a view, where a Gather is a copy.
Rule gather_as_slice() {
  const Any x;
  const Any indices;
  const Pattern gather = node<Gather>(x, indices);
  return {"Gather as Slice", gather, [=](const Match& m) {
            const int axis = m.as<Gather>(gather).axis;
            const std::optional<Run> run = as_run(m[indices].fact().constant, m[x].shape()[axis]);
            if (!run) return decline;
            const auto list = [&](int64_t number) { return integers_like(m[x], {number}); };
            const Value part = emit(Slice{}, {m[x], list(run->start), list(run->end), list(axis), list(run->step)});
            return reshape(part, m.root().shape());
          }};
}

Rule gather_of_everything() {
  const Any x;
  const Pattern range = shared(node<Range>(all(0), Any(), all(1)));
  const Pattern gather = node<Gather>(x, range | shared(reshaped(range)));
  return {"Gather of a whole axis", gather, [=](const Match& m) {
            const bool is_whole = m[range].shape().front() == m[x].shape()[m.as<Gather>(gather).axis];
            return is_whole ? reshape(m[x], m.root().shape()) : decline;
          }};
}

Rule pad_into_conv() {
  const Any x;
  const Any pads;
  const Any axes;
  const Any weights;
  const Pattern padded = shared(node<Pad>(x, all(0), pads, axes));
  const Pattern conv = node<Conv>(padded, weights);
  return {"Pad into Conv", conv, [=](const Match& m) {
            Conv wider = m.as<Conv>(conv);
            const std::optional<Extents> amounts = m[pads].fact().integers();
            const std::optional<Extents> padded_axes = m[axes].fact().integers();
            if (m.as<Pad>(padded).mode != Pad::Mode::constant || !amounts || !padded_axes) return decline;
            if (wider.window.padding != Window::Padding::given) return decline;
            for (int i = 0; i < padded_axes->rank(); ++i) {
              const int spatial = axis_in((*padded_axes)[i], m[x].rank()) - 2;
              const int64_t before = (*amounts)[i];
              const int64_t after = (*amounts)[padded_axes->rank() + i];
              if (before == 0 && after == 0) continue;
              if (before < 0 || after < 0 || spatial < 0) return decline;
              wider.window.pads_before[spatial] += before;
              wider.window.pads_after[spatial] += after;
            }
            return emit(wider, {m[x], m[weights]});
          }};
}

Rules movement_rules() {
  return {reshape_of_reshape(),    transpose_of_transpose(), transpose_between_reshapes(),
          transpose_into_matmul(), concat_of_slices(),       concat_of_concat(),
          gather_as_slice(),       gather_of_everything(),   pad_into_conv()};
}

const Registered<Topic> topics{{"movement", Phase::simplifications, movement_rules, Preference::first}};

}  // namespace
}  // namespace sprat::passes
