// The lowerings of ONNX's own Attention, FlexAttention, RotaryEmbedding and CausalConvWithState.
#include "ops/attention/formulas.hpp"

namespace sprat {
namespace {

std::optional<float> read_scale(Arguments& call) {
  return call.has("scale") ? std::optional(call.real("scale", 1)) : std::nullopt;
}

// Empty if the call leaves it open.
std::optional<Element> read_softmax_precision(Arguments& call) {
  if (!call.has("softmax_precision")) return {};
  const Element element = element_numbered(call.integer("softmax_precision"));
  require(is_float(element), "softmax_precision is {}, but must be a float type", element);
  return element;
}

int64_t read_window(Arguments& call, std::string_view name) {
  const int64_t size = call.integer(name, -1);
  require(size >= -1, "{} is {}, but must be -1 or more", name, size);
  return size;
}

// What a mask adds to the scores. It hides the keys past its end.
Value bias_of(Value mask, Value q, const Dim& keys) {
  constexpr double hidden = -std::numeric_limits<double>::infinity();
  require_least_rank(mask.fact(), 1, "the mask");
  const Value bias = mask.element() == Element::boolean
                         ? compute(Function::where, {mask, scalar_like(q, 0), scalar_like(q, hidden)})
                         : cast(mask, q.element());
  const Dim missing = keys - mask.shape().back();
  require(may_be_size(missing), "the mask covers {} keys, but there are {}", mask.shape().back(), keys);
  if (missing == 0) return bias;
  return pad_end(bias, -1, size_value(q.emitter(), max(missing, 0)), hidden);
}

void mask_keys(Arguments& call, Attending& attending) {
  const Value past = call[4];
  const Value lengths = call[6];
  require(!lengths || !past, "nonpad_kv_seqlen cannot be given with past_key");
  const Dim queries = attending.q.shape()[2];
  const Dim keys = attending.k.shape()[2];
  const Value offset = lengths ? per_row(lengths) - size_value(call.emitter(), queries)
                               : size_value(call.emitter(), past ? past.shape()[2] : 0);
  Visibility visibility(queries, keys, offset);
  const int64_t ahead = read_window(call, "right_window_size");
  const int64_t behind = read_window(call, "left_window_size");
  visibility.limit_ahead(call.flag("is_causal") ? 0 : ahead);
  visibility.limit_behind(behind);
  if (lengths) visibility.limit_keys(per_row(lengths));
  attending.bias = visibility.apply(call[3] ? bias_of(call[3], attending.q, keys) : Value(), attending.q);
  attending.may_hide_rows = call[3] || lengths || behind >= 0;
}

// The scores after `stages` of: the cap, the bias and the softmax.
Value inspected_scores(const Attending& attending, int64_t stages) {
  Value scores = attending.scores();
  if (stages >= 1) scores = attending.capped(scores);
  if (stages >= 2) scores = sum_of(scores, attending.bias);
  return stages >= 3 ? attending.weights(scores) : scores;
}

Values lower_attention(Arguments& call) {
  const bool is_joined = call[0].rank() == 3;
  const auto heads = [&](int input, std::string_view count) {
    if (is_joined) return split_heads(call[input], head_count(call, count));
    require_rank(call[input].fact(), 4, "each of Q, K and V, unless Q has rank 3,");
    call.ignore({count});
    return call[input];
  };
  require(bool(call[4]) == bool(call[5]), "past_key and past_value must be given together");
  const Value q = widen(heads(0, "q_num_heads"));
  const Value k = appended(call[4], heads(1, "kv_num_heads"));
  const Value v = appended(call[5], heads(2, "kv_num_heads"));
  require_float(v.fact());
  Attending attending{q, widen(k), cast(v, q.element()), read_scale(call), call.real("softcap", 0)};
  mask_keys(call, attending);
  read_softmax_precision(call);  // It is never narrower than float32, nor wider than the inputs.
  const int64_t stages = call.integer("qk_matmul_output_mode", 0);
  require(stages >= 0 && stages <= 3, "qk_matmul_output_mode is {}, but must be 0 to 3", stages);

  const Value y = attending.result();
  Values outputs{round_to(is_joined ? join_heads(y) : y, call[0].element()), k, v};
  if (call.output_count() > 3) outputs.push_back(round_to(inspected_scores(attending, stages), call[0].element()));
  return outputs;
}

// A node with modifiers is imported as two stages, with its graphs and the softmax between them. The second stage has
// the weights as a fourth input.
Value lower_flex_attention(Arguments& call) {
  enum class Stage : uint8_t { whole, scores, values };
  const auto stage = call.choice<Stage>("__stage", {"whole", "scores", "values"});
  require(bool(call[3]) == (stage == Stage::values), "FlexAttention takes 3 inputs");
  const Attending attending{widen(call[0]), widen(call[1]), widen(call[2]), read_scale(call)};
  const Element precision = read_softmax_precision(call).value_or(attending.q.element());
  if (stage == Stage::whole) return round_to(attending.result(), call[0].element());
  if (stage == Stage::scores) return round_to(attending.scores(), precision);
  require_shape(call[3].fact(), joined(between(call[0].shape(), 0, 3), {call[1].fact().dim(2)}), "a modifier's result");
  return round_to(attending.weighed(cast(call[3], attending.v.element())), call[0].element());
}

Value lower_rotary_embedding(Arguments& call) {
  const bool is_joined = call[0].rank() == 3;
  call.ignore({"num_heads"});
  const Value x = is_joined ? split_heads(call[0], head_count(call, "num_heads")) : call[0];
  const int64_t declared = call.integer("rotary_embedding_dim", 0);
  const Dim turned = declared == 0 ? x.fact().dim(-1) : declared;
  require(may_equal(2 * call[1].fact().dim(-1), turned), "{} features are to turn, but the tables have {} pairs",
          turned, call[1].fact().dim(-1));
  const bool interleaved = call.flag("interleaved");
  const Value y = call[3] ? rotate_at(x, call[3], call[1], call[2], interleaved)
                          : round_to(rotate(widen(x), widen(call[1]), widen(call[2]), interleaved), x.element());
  return is_joined ? join_heads(y) : y;
}

Values lower_causal_conv(Arguments& call) {
  const Value x = call[0];
  require_rank(x.fact(), 3, "the input");
  require_rank(call[1].fact(), 3, "the weights");
  refuse_if(!call[1].shape().is_known(), "a shape of the weights that changes between runs");
  const Extents filter = call[1].shape().extents();
  const int64_t dilation = call.integer("dilation", 1);
  require(dilation >= 1 && filter[2] >= 1, "the dilation {} and the kernel's size {} must be at least 1", dilation,
          filter[2]);
  const Shape history{x.shape()[0], x.shape()[1], Dim(filter[2] - 1) * dilation};
  if (call[3]) require_shape(call[3].fact(), history, "past_state");
  const Value samples = emit(Concat{2}, {call[3] ? call[3] : filled(x, 0, history), x});

  // Conv needs room for one window, even if there is no input.
  const Dim length = x.shape()[2];
  const int64_t spare = may_equal(length, 0) ? 1 : 0;
  Value y = apply_named(
      "Conv", {samples, call[1], call[2]},
      {{"group", filter[0]}, {"dilations", std::vector{dilation}}, {"pads", std::vector<int64_t>{0, spare}}});
  if (call.choice("activation", {"none", "silu", "swish"}) > 0) y = compute(Function::silu, {y});
  return {slice(y, 2, 0, length), slice(samples, 2, length, length + history[2])};
}

const Registered<Lowering> lowerings{
    {"Attention", 3, 7, Work::movement, lower_attention},
    {"CausalConvWithState", 2, 4, Work::arithmetic, lower_causal_conv},
    {"RotaryEmbedding", 3, 4, Work::movement, lower_rotary_embedding},
    {"ai.onnx.preview.FlexAttention", 3, 4, Work::movement, lower_flex_attention},
};

}  // namespace
}  // namespace sprat
