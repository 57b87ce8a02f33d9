#include "graph/layouts/blocking.hpp"

#include <algorithm>
#include <numeric>

#include "graph/rewriting/queries.hpp"
#include "ops/indexing/gather.hpp"
#include "ops/movement/movement.hpp"
#include "ops/movement/shapes.hpp"
#include "ops/pointwise/fused.hpp"
#include "ops/reductions/reduce.hpp"
#include "ops/sampling/resize.hpp"
#include "ops/shape_rules.hpp"
#include "ops/windows/blocked.hpp"
#include "ops/windows/pool.hpp"

namespace sprat::layouts {
namespace {

using namespace passes;  // NOLINT(google-build-using-namespace)

constexpr int image_rank = 4;

int64_t channels_of(Value image) { return image.shape()[1].value(); }
bool is_spatial(int64_t axis) { return axis >= 2; }

bool transposes_by(const Node* node, const Extents& axes) {
  const auto* op = node ? node->as<Transpose>() : nullptr;
  return op && op->axes == axes;
}

bool reshapes(const Node* node) { return node && node->op() && node->op()->reshapes(); }

const Node* only_reader(const Node& node) {
  const std::span<const Use> uses = uses_of(node.outputs[0]);
  return uses.size() == 1 ? uses.front().node : nullptr;
}

bool is_blocked_form(Value blocked, Value image) {
  if (!blocked.shape().back().is_known() || blocked.shape().back() == 0) return false;
  Shape plain = between(blocked.shape(), 0, image_rank);
  plain[1] = plain[1] * blocked.shape().back();
  return plain == image.shape();
}

// Elementwise operands broadcast, so they may lack the channels.
bool has_channels(Value operand, Value result) {
  return operand.rank() >= image_rank - 1 && operand.shape()[operand.rank() - 3] == result.shape()[1];
}

size_t first_operand(const Node& node) {
  if (const auto* fused = node.as<Fused>()) return fused->head_inputs;
  return node.as<Pointwise>() ? 0 : node.inputs.size();
}

bool knows_channels_of_operands(const Node& node) {
  return std::all_of(node.inputs.begin() + first_operand(node), node.inputs.end(), [](Value operand) {
    return operand.rank() < image_rank - 1 || operand.shape()[operand.rank() - 3].is_known();
  });
}

bool resizes_only_pixels(const Node& node, const Resize& op) {
  const Fact& target = node.inputs[1].fact();
  if (node.inputs.size() > 2 || op.aspect != Resize::Aspect::stretch) return false;
  if (op.coordinates == Resize::Coordinates::tf_half_pixel_for_nn) return false;  // It shifts even at a scale of 1.
  for (int i = 0; i < op.axes.rank(); ++i) {
    if (is_spatial(op.axes[i])) continue;
    if (node.outputs[0].shape()[op.axes[i]] != node.inputs[0].shape()[op.axes[i]]) return false;
    if (is_float(target.element) && (!target.constant || target.constant.get<double>(i) != 1)) return false;
  }
  return std::ranges::any_of(op.axes, is_spatial);
}

// The first channel of a Slice that takes a stretch of them.
std::optional<int64_t> first_sliced_channel(const Node& node) {
  const std::optional<Extents> starts = node.inputs[1].fact().integers();
  if (sliced_axis(node) != 1 || filling(node.inputs[4]) != 1 || !starts || starts->front() < 0) return {};
  return starts->front();
}

// Emits the blocked form of one node. Conversions stand for no node of the file.
class Blocker {
 public:
  Blocker(const Node& node, int64_t lanes) : node_(node), graph_(graph_of(node.outputs[0])), lanes_(lanes) {
    graph_.set_origins({});
  }

  // Null if these lanes do not suit it.
  Value form() {
    const Op& op = *node_.op();
    const Value x = node_.inputs[0];
    if (const auto* pool = op.as<Pool>()) return emit_own(over_lanes(*pool), {blocked(x)});
    if (const auto* resize = op.as<Resize>()) return resized(*resize);
    if (const auto* concat = op.as<Concat>()) return joined(*concat);
    if (op.as<Slice>()) return sliced();
    if (op.as<Reduce>()) {
      return emit_own(Reduce{op.as<Reduce>()->kind},
                      {blocked(x), integers_like(x, *Reduce::axes(facts_of(node_.inputs)))});
    }

    Values inputs = node_.inputs;
    for (Value& input : std::span(inputs).subspan(first_operand(node_))) input = operand(input);
    const auto* conv = head_of(node_).as<Conv>();
    if (!conv) return emit_own(op, inputs);
    inputs[0] = blocked(x);
    const auto* fused = op.as<Fused>();
    return emit_own(fused ? Op(Fused{BlockedConv{*conv}, fused->head_inputs, fused->program}) : BlockedConv{*conv},
                    inputs);
  }

 private:
  Value emit_own(Op op, Values inputs) {
    graph_.set_origins(node_.origins);
    const Value result = emit(std::move(op), std::move(inputs));
    graph_.set_origins({});
    return result;
  }

  // Null unless the image exists in these blocks.
  Value found_blocked(Value image) const {
    const Node* producer = producer_of(image);
    const Value source = producer && producer->as<Reblock>() ? producer->inputs[0] : arrives_from(image);
    return source && source.shape().back() == lanes_ ? source : Value();
  }

  Value blocked(Value image) {
    if (const Value found = found_blocked(image)) return found;
    const Op convert = Reblock{{channels_of(image)}, lanes_};
    if (const Value converted = graph_.find(convert, {image})) return converted;
    const Tensor& constant = image.fact().constant;
    return constant ? graph_.constant(evaluate(convert, std::array{constant})) : emit(convert, {image});
  }

  Value operand(Value given) {
    if (given.rank() == 0) return given;
    const Value image = with_rank(given, image_rank);
    if (has_channels(given, node_.outputs[0])) return blocked(image);
    return reshape(image, sprat::joined(image.shape(), {1}));
  }

  // The lanes are one more spatial axis, on which a window has one tap.
  static Pool over_lanes(Pool pool) {
    Window& window = pool.window;
    for (Extents* ones : {&window.kernel, &window.strides, &window.dilations}) ones->push_back(1);
    for (Extents* zeros : {&window.pads_before, &window.pads_after}) zeros->push_back(0);
    return pool;
  }

  Value resized(Resize resize) {
    Extents entries;
    for (int i = 0; i < resize.axes.rank(); ++i) {
      if (is_spatial(resize.axes[i])) entries.push_back(i);
    }
    resize.axes.erase(std::ranges::remove_if(resize.axes, std::not_fn(is_spatial)).begin(), resize.axes.end());
    const Value target = gather(node_.inputs[1], integers_like(node_.inputs[1], entries), 0);
    return emit_own(std::move(resize), {blocked(node_.inputs[0]), target});
  }

  Value joined(const Concat& concat) {
    Values parts = node_.inputs;
    Extents channels(parts.size());
    std::ranges::transform(parts, channels.begin(), channels_of);
    const auto fills_blocks = [&](int64_t count) { return count % lanes_ == 0; };
    if (concat.axis != 1 || std::all_of(channels.begin(), channels.end() - 1, fills_blocks)) {
      for (Value& part : parts) part = blocked(part);
      return emit_own(concat, parts);
    }
    for (Value& part : parts) {
      if (const Value found = found_blocked(part)) part = found;
    }
    return emit_own(Reblock{channels, lanes_}, parts);
  }

  Value sliced() {
    const int64_t first = *first_sliced_channel(node_);
    if (first % lanes_ != 0) return {};
    const Value whole = blocked(node_.inputs[0]);
    const Dim end = ceil_div(node_.outputs[0].shape()[1] + first, lanes_);
    graph_.set_origins(node_.origins);
    return slice(whole, 1, first / lanes_, end);
  }

  const Node& node_;
  Graph& graph_;
  int64_t lanes_;
};

bool reads_and_makes_images(const Node& node) {
  return node.op() && is_image(node.outputs[0]) && knows_channels_of_operands(node) &&
         std::ranges::all_of(images_read_by(node), is_image);
}

}  // namespace

bool is_image(Value value) {
  return graph_of(value).is_typed(value) && value.element() == Element::f32 && value.rank() == image_rank &&
         value.shape()[1].is_known() && value.shape()[1] != 0;
}

const Op& head_of(const Node& node) {
  const auto* fused = node.as<Fused>();
  return fused && fused->head ? *fused->head : *node.op();
}

bool starts_region(const Node& node) {
  if (!reads_and_makes_images(node)) return false;
  if (head_of(node).as<Conv>()) return node.inputs[1].shape().is_known();
  const auto* resize = node.as<Resize>();
  return resize ? resizes_only_pixels(node, *resize) : node.as<Pool>() != nullptr;
}

bool extends_region(const Node& node) {
  if (!reads_and_makes_images(node)) return false;
  if (node.as<Slice>()) return first_sliced_channel(node).has_value();
  if (node.as<Reduce>()) {
    const std::optional<Extents> axes = Reduce::axes(facts_of(node.inputs));
    return axes && !contains(*axes, 1);
  }
  return node.as<Concat>() || is_float_arithmetic(node) || (node.as<Fused>() && !node.as<Fused>()->head);
}

Values images_read_by(const Node& node) {
  if (node.as<Concat>()) return node.inputs;
  Values images;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    const Value input = node.inputs[i];
    if (i < first_operand(node) ? i == 0 : is_image(input) && has_channels(input, node.outputs[0])) {
      images.push_back(input);
    }
  }
  return images;
}

bool block(const Node& node, int64_t lanes) {
  const Value old = node.outputs[0];
  Graph& graph = graph_of(old);
  const int first = graph.value_count();
  const Value blocked = Blocker(node, lanes).form();
  graph.set_origins({});
  const Value plain = blocked ? emit(Reblock{{channels_of(old)}}, {blocked}) : Value();
  // Sizes that only a run can tell get new symbols, which readers would not know.
  const bool fits = plain && plain.shape() == old.shape();
  if (fits) {
    Values leaving;
    for (const Use& use : uses_of(old)) {
      const Value left = use.node ? leaves_to(*use.node) : Value();
      if (left && left.shape().back() == lanes) leaving.push_back(left);
    }
    graph.replace(old, plain);
    for (const Value left : leaving) graph.replace(left, blocked);
  }
  graph.remove_unused(first);
  return fits;
}

Value arrives_from(Value image) {
  const Node* last = producer_of(image);
  const bool by_pixels = transposes_by(last, {0, 3, 1, 2});
  const Node* reshape = by_pixels ? producer_of(last->inputs[0]) : last;
  const Node* first = reshapes(reshape) ? producer_of(reshape->inputs[0]) : nullptr;
  if (!transposes_by(first, by_pixels ? Extents{0, 2, 3, 1, 4} : Extents{0, 1, 4, 2, 3})) return {};
  return is_blocked_form(first->inputs[0], image) ? first->inputs[0] : Value();
}

Value leaves_to(const Node& reader) {
  const bool by_pixels = transposes_by(&reader, {0, 2, 3, 1});
  const Node* reshape = by_pixels ? only_reader(reader) : &reader;
  const Node* last = reshapes(reshape) ? only_reader(*reshape) : nullptr;
  if (!transposes_by(last, by_pixels ? Extents{0, 3, 1, 2, 4} : Extents{0, 1, 3, 4, 2})) return {};
  return is_blocked_form(last->outputs[0], reader.inputs[0]) ? last->outputs[0] : Value();
}

}  // namespace sprat::layouts
