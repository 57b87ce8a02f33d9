// GraphEngine's fractional pools and their gradients, BiasAddGrad, NthElement and DataFormatVecPermute.
#include <algorithm>
#include <set>

#include "ops/indexing/gather.hpp"
#include "ops/indexing/scatter.hpp"
#include "ops/indexing/sort.hpp"
#include "ops/lowering.hpp"
#include "ops/movement/shapes.hpp"
#include "ops/pointwise/pointwise.hpp"
#include "ops/shape_rules.hpp"
#include "ops/upstream/checks.hpp"
#include "ops/upstream/convolution.hpp"
#include "ops/windows/fractional_pool.hpp"

namespace sprat {
namespace {

AxisOrder nhwc() { return AxisOrder::channels_last(4); }

std::vector<float> read_pooling_ratio(Arguments& call) {
  const std::vector<float> ratio = call.reals("pooling_ratio");
  std::string shown;
  for (const float entry : ratio) shown += text("{}{}", shown.empty() ? "" : ", ", entry);
  require(ratio.size() == 4 && ratio[0] == 1 && ratio[1] >= 1 && ratio[2] >= 1 && ratio[3] == 1,
          "pooling_ratio is [{}], but must be [1, h, w, 1] with h and w at least 1", shown);
  return {ratio[1], ratio[2]};
}

Values fractional_pool(Arguments& call, std::string mode) {
  Attributes attributes = call.forward({"pseudo_random", "overlapping", "deterministic", "seed", "seed2"});
  attributes["mode"] = std::move(mode);
  attributes["pooling_ratio"] = read_pooling_ratio(call);
  Values outputs = apply_own("FractionalPool", {nhwc().to_canonical(call[0], "x")}, std::move(attributes),
                             std::min(call.output_count(), 3));
  outputs[0] = nhwc().from_canonical(outputs[0]);
  return outputs;
}

// (sequence, size of its axis) gives the sequence.
struct CheckSequence {
  static constexpr std::string_view name = "CheckSequence";

  static Fact infer(Facts inputs) {
    const Fact& sequence = inputs[0];
    require(sequence.element == Element::i64 && sequence.rank() == 1 && sequence.shape[0] != 0,
            "a sequence must be an int64 vector that is not empty, not {}", sequence);
    return {sequence.element, sequence.shape};
  }

  static void reference(Tensors inputs, const Tensor& output) {
    std::copy_n(inputs[0].bytes(), output.byte_size(), output.bytes());
    check_sequence(std::span(output.data<int64_t>(), output.count()), inputs[1].get<int64_t>(0));
  }

  bool operator==(const CheckSequence&) const = default;
};

// The two sequences are the last inputs. `x` is canonical, and null for an average.
Value fractional_pool_gradient(Arguments& call, Value dy, const Shape& x_shape, Value x) {
  Attributes attributes = call.forward({"overlapping"});
  attributes["mode"] = std::string(x ? "max" : "avg");
  // A step with an empty output does not run, and so checks nothing.
  const bool may_be_empty = may_equal(x_shape[0] * x_shape[1], 0);
  const auto sequence = [&](int axis) {
    const Value given = call[call.inputs().size() - x_shape.size() + axis];
    return may_be_empty ? emit(CheckSequence{}, {given, call.emitter().sizes({x_shape[axis]})}) : given;
  };
  const Values inputs{nhwc().to_canonical(dy, "out_backprop"), sequence(2), sequence(3), call.emitter().sizes(x_shape),
                      x};
  return nhwc().from_canonical(apply_own("FractionalPoolGrad", inputs, std::move(attributes)).front());
}

Value lower_fractional_max_pool_grad(Arguments& call) {
  const Value x = nhwc().to_canonical(call[0], "orig_input");
  check_shape(call[1], call[2].shape(), "orig_output");
  return fractional_pool_gradient(call, with_shape(call[2], call[1].shape(), "out_backprop"), x.shape(), x);
}

Value lower_fractional_avg_pool_grad(Arguments& call) {
  constexpr std::string_view sizes = "orig_input_tensor_shape";
  return fractional_pool_gradient(call, call[1], nhwc().to_canonical(listed_shape(call[0], 4, sizes), sizes), {});
}

Value lower_bias_add_grad(Arguments& call) {
  const bool is_nchw = call.choice<bool>("data_format", {"NHWC", "NCHW"});
  require_least_rank(call[0].fact(), is_nchw ? 3 : 2, is_nchw ? "x in NCHW" : "x in NHWC");
  return bias_gradient(call[0], call[0].rank() - (is_nchw ? 3 : 1));
}

// The positions of the last axis's elements in order, up to the nth.
Value sorted_through(Value x, Value n, bool descending) {
  Emitter& emitter = x.emitter();
  const int axis = x.rank() - 1;
  const Dim& length = x.shape()[axis];
  if (!n.fact().constant) {
    const Value last = bounded(reshape(cast(n, Element::i64), {1}), emitter.sizes({length - 1}), "n");
    return emit(TopK{axis, descending}, {x, last + scalar_like(last, 1)});
  }
  const int64_t last =
      in_range(n.fact().constant.get<int64_t>(0), "n", 0, length.is_known() ? length.value() - 1 : largest_parameter);
  // Fewer elements need sorting from the nearer end.
  const bool turns = at_most(length, 2 * last) == true;
  return emit(TopK{axis, descending != turns}, {x, emitter.sizes({turns ? length - last : last + 1})});
}

Value lower_nth_element(Arguments& call) {
  const Value x = call[0];
  const Value n = call[1];
  require_least_rank(x.fact(), 1, "x");
  require(n.element() == Element::i32 && n.rank() == 0, "n is {}, but must be an int32 scalar", n.fact());
  const Value nth = gather(sorted_through(x, n, call.flag("reverse")), constant_list(call.emitter(), {-1}), -1);
  return reshape(gather_elements(x, nth, -1), between(x.shape(), 0, x.rank() - 1));
}

Value lower_data_format_vec_permute(Arguments& call) {
  const Value x = call[0];
  const std::string source = call.string("src_format", "NHWC");
  const std::string target = call.string("dst_format", "NCHW");
  require(source.size() == 4 && std::set(source.begin(), source.end()).size() == 4,
          "src_format is '{}', but must be four distinct letters", source);
  require(std::ranges::is_permutation(source, target), "dst_format is '{}', but must be an ordering of '{}'", target,
          source);
  require(x.element() == Element::i32 || x.element() == Element::i64, "x is {}, but must be int32 or int64",
          x.element());
  Extents positions;
  for (const char letter : target) positions.push_back(static_cast<int64_t>(source.find(letter)));
  return gather(with_shape(x, x.rank() < 2 ? Shape{4} : Shape{4, 2}, "x"), constant_list(call.emitter(), positions), 0);
}

const Registered<Lowering> lowerings{
    {"ai.sprat.graphengine.BiasAddGrad", 1, 1, Work::arithmetic, lower_bias_add_grad},
    {"ai.sprat.graphengine.DataFormatVecPermute", 1, 1, Work::movement, lower_data_format_vec_permute},
    {"ai.sprat.graphengine.FractionalAvgPool", 1, 1, Work::arithmetic,
     [](Arguments& call) { return fractional_pool(call, "avg"); }},
    {"ai.sprat.graphengine.FractionalAvgPoolGrad", 4, 4, Work::movement, lower_fractional_avg_pool_grad},
    {"ai.sprat.graphengine.FractionalMaxPool", 1, 1, Work::arithmetic,
     [](Arguments& call) { return fractional_pool(call, "max"); }},
    {"ai.sprat.graphengine.FractionalMaxPoolGrad", 5, 5, Work::arithmetic, lower_fractional_max_pool_grad},
    {"ai.sprat.graphengine.NthElement", 2, 2, Work::arithmetic, lower_nth_element},
};

}  // namespace
}  // namespace sprat
