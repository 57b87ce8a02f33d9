// The lowerings of com.microsoft's attention operators, as ONNX Runtime computes them on the CPU.
#include <array>

#include "ops/algebra/matmul.hpp"
#include "ops/attention/formulas.hpp"
#include "ops/reductions/normalize.hpp"

namespace sprat {
namespace {

// Here 0 asks for the default.
std::optional<float> read_scale(Arguments& call) {
  const float scale = call.real("scale", 0);
  return scale != 0 ? std::optional(scale) : std::nullopt;
}

// The next `size` entries along the last axis, at each call.
class Cutter {
 public:
  explicit Cutter(Value whole) : whole_(whole) {}

  Value next(const Dim& size) {
    start_ = start_ + size;
    return slice(whole_, whole_.rank() - 1, start_ - size, start_);
  }

 private:
  Value whole_;
  Dim start_;
};

// Entry `index` of `axis`, without that axis.
Value entry(Value x, int axis, int index) {
  Shape shape = x.shape();
  shape.erase(shape.begin() + axis);
  return reshape(slice(x, axis, index, index + 1), shape);
}

// The mask holds the end of each row's keys, and then perhaps the starts.
Value keys_within(Value mask, const Dim& batch, const Dim& keys) {
  const Dim count = mask.shape()[0];
  refuse_if(!may_equal(count, batch) && !may_equal(count, 2 * batch), "a mask of other than 1 or 2 numbers a row");
  const Value positions = count_up(mask.emitter(), keys);
  const Value before_end = compute(Function::less, {positions, per_row(slice(mask, 0, 0, batch))});
  if (count == batch) return before_end;
  const Value bounds =
      pad_end(reshape(mask, {min(floor_div(count, max(batch, 1)), 2), batch}), 0, size_value(mask.emitter(), 1), 0);
  const Value from_start = compute(Function::less_or_equal, {per_row(slice(bounds, 0, 1, 2)), positions});
  return compute(Function::logical_and, {before_end, from_start});
}

Value kept_keys(Value mask, const Dim& batch, const Dim& keys) {
  refuse_if(mask.rank() < 1 || mask.rank() > 3, text("a mask of rank {}", mask.rank()));
  if (mask.rank() == 1) return keys_within(mask, batch, keys);
  const Shape& shape = mask.shape();
  const Value rows = reshape(mask, {shape[0], 1, mask.rank() == 3 ? shape[1] : 1, shape.back()});
  return compute(Function::less, {scalar_like(mask, 0), rows});
}

// What Attention and MultiHeadAttention share. The last `own_keys` keys are not from a cache.
Value attend(Arguments& call, const std::array<Value, 3>& heads, const Dim& own_keys, Value mask, Value bias) {
  Attending attending{widen(heads[0]), widen(heads[1]), widen(heads[2]), read_scale(call)};
  const Value q = attending.q;
  const Dim keys = heads[1].shape()[2];
  const Value filter = scalar_like(q, call.real("mask_filter_value", -10000));
  if (mask) mask = compute(Function::where, {kept_keys(mask, q.shape()[0], keys), scalar_like(q, 0), filter});
  Visibility visibility(q.shape()[2], keys, size_value(call.emitter(), keys - own_keys));
  // A single query sees every key.
  if (call.flag("unidirectional") && q.shape()[2] != 1) visibility.limit_ahead(0);
  attending.bias = sum_of(visibility.apply(mask, q, std::numeric_limits<float>::lowest()), widen(bias));
  return round_to(join_heads(attending.result()), call[0].element());
}

Values lower_attention(Arguments& call) {
  refuse_if(call.flag("do_rotary"), "do_rotary");
  refuse_if(call.flag("past_present_share_buffer") || call[6], "past_present_share_buffer");
  call.ignore({"rotary_embedding_dim"});
  require_rank(call[0].fact(), 3, "the input");
  require_rank(call[1].fact(), 2, "the weights");
  const Dim width = call[1].shape()[1];
  const Shape sizes =
      call.has("qkv_hidden_sizes") ? Shape(call.integers("qkv_hidden_sizes")) : Shape(3, floor_div(width, 3));
  require(
      sizes.rank() == 3 && std::ranges::all_of(sizes, may_be_size) && may_equal(sizes[0] + sizes[1] + sizes[2], width),
      "the sizes of Q, K and V are {}, but must be three that add up to {}", sizes, width);
  if (call[2]) require_shape(call[2].fact(), {width}, "the bias");
  Cutter projected(sum_of(emit(MatMul{}, {widen(call[0]), widen(call[1])}), widen(call[2])));

  const Value past = call[4];
  if (past) require(past.rank() == 5 && may_equal(past.shape()[0], 2), "past is {}, not two caches", past.fact());
  std::array<Value, 3> heads;
  for (int i = 0; i < 3; ++i) {
    heads[i] = split_heads(projected.next(sizes[i]), head_count(call, "num_heads"));
    if (past && i > 0) heads[i] = appended(widen(entry(past, 0, i - 1)), heads[i]);
  }
  const Value y = attend(call, heads, call[0].shape()[1], call[3], call[5]);
  if (call.output_count() == 1) return {y};
  const auto stacked = [&](int i) { return reshape(heads[i], joined({1}, heads[i].shape())); };
  return {y, round_to(emit(Concat{0}, {stacked(1), stacked(2)}), call[0].element())};
}

// Q, K and V of MultiHeadAttention, each with its heads joined or apart.
std::array<Value, 3> unpacked(Arguments& call) {
  const auto part = [](Value packed, int index, int count) {
    require(packed.rank() == 5 && may_equal(packed.shape()[3], count),
            "without all of query, key and value, {} must be packed along axis 3 of 5, but there is {}", count,
            packed.fact());
    const Shape& shape = packed.shape();
    return reshape(entry(packed, 3, index), {shape[0], shape[1], shape[2] * shape[4]});
  };
  if (!call[1]) return {part(call[0], 0, 3), part(call[0], 1, 3), part(call[0], 2, 3)};
  if (!call[2]) return {call[0], part(call[1], 0, 2), part(call[1], 1, 2)};
  return {call[0], call[1], call[2]};
}

Values lower_multi_head_attention(Arguments& call) {
  refuse_if(call[8] || call[9], "past_sequence_length or cache_indirection");
  refuse_if(call.output_count() > 3, "the output qk");
  require(bool(call[6]) == bool(call[7]), "past_key and past_value must be given together");
  const int64_t count = head_count(call, "num_heads");
  std::array<Value, 3> heads = unpacked(call);
  if (call[3]) require_rank(call[3].fact(), 1, "the bias");
  Cutter biases(widen(call[3]));
  for (Value& x : heads) {
    if (x.rank() == 4) continue;  // It comes from a cache, so has its bias already.
    if (call[3]) x = round_to(widen(x) + biases.next(x.fact().dim(-1)), x.element());
    x = split_heads(x, count);
  }
  const Dim own_keys = heads[1].shape()[2];
  for (const int i : {1, 2}) heads[i] = appended(call[5 + i], heads[i]);
  return {attend(call, heads, own_keys, call[4], call[5]), heads[1], heads[2]};
}

// The positions of `count` tokens from each start on, as [starts, count].
Value positions_from(Value starts, const Dim& count) {
  return reshape(cast(starts, Element::i64), {starts.shape().count(), 1}) + count_up(starts.emitter(), count);
}

Value lower_rotary_embedding(Arguments& call) {
  refuse_if(call.flag("is_packed_batching"), "is_packed_batching");
  refuse_if(call.real("scale", 1) != 1, "a scale other than 1");
  require_rank(call[2].fact(), 2, "cos_cache");
  const int64_t declared = call.integer("rotary_embedding_dim", 0);
  const Dim turned = declared != 0 ? declared : 2 * call[2].shape()[1];
  const int64_t count = call.integer("num_heads", 0);
  require(count >= 0 && at_most(1, turned) != false, "there are {} heads, of which {} features turn", count, turned);
  const bool is_joined = call[0].rank() == 3;
  const Value x = is_joined ? split_heads(call[0], count > 0 ? count : floor_div(call[0].shape()[2], turned)) : call[0];
  const Value positions = call[1].rank() == 2 ? call[1] : positions_from(call[1], x.fact().dim(2));
  const auto table = [&](int input) { return declared != 0 ? slice(call[input], 1, 0, declared / 2) : call[input]; };
  const Value cosines = table(2);
  const Value y = rotate_at(x, positions, cosines, table(3), call.flag("interleaved"));
  return is_joined ? join_heads(y) : y;
}

// Q, K and V of GroupQueryAttention, with Q and K normalized if there are gains for that.
std::array<Value, 3> grouped_heads(Arguments& call) {
  const int64_t shared = head_count(call, "kv_num_heads");
  const std::array<Dim, 3> counts{head_count(call, "num_heads"), shared, shared};
  require(bool(call[1]) == bool(call[2]), "key and value must be given together");
  const Dim total = counts[0] + counts[1] + counts[2];
  const Value packed = call[1] ? Value() : split_heads(call[0], total);
  const float common = call.real("qk_norm_epsilon", 1e-6F);
  const std::array epsilons{call.real("q_norm_epsilon", common), call.real("k_norm_epsilon", common)};
  std::array<Value, 3> heads;
  Dim start = 0;
  for (int i = 0; i < 3; ++i) {
    heads[i] = packed ? slice(packed, 1, start, start + counts[i]) : split_heads(call[i], counts[i]);
    start = start + counts[i];
    if (const Value gain = i < 2 ? call[14 + i] : Value()) {
      require_shape(gain.fact(), {heads[i].shape()[3]}, "the weights of a head's norm");
      heads[i] = round_to(emit(Normalize{3, epsilons[i], false}, {widen(heads[i])}) * widen(gain), heads[i].element());
    }
  }
  return heads;
}

// The cache, grown to `total` positions if it has fewer, with each row's new heads written from its start on.
Value updated_cache(Value past, Value heads, Value starts, Value total) {
  if (!past) past = slice(heads, 2, 0, 0);
  require_rank(past.fact(), 4, "a cache");
  const Value missing = cast(total, Element::i64) - size_value(past.emitter(), past.shape()[2]);
  const Value grown = pad_end(past, 2, compute(Function::max, {missing, scalar_like(missing, 0)}), 0);
  return apply_named("TensorScatter", {grown, heads, starts});
}

void refuse_group_query_options(Arguments& call) {
  const bool quantizes = call.choice("k_quant_type", {"NONE", "PER_TENSOR", "PER_CHANNEL"}) > 0 ||
                         call.choice("v_quant_type", {"NONE", "PER_TENSOR", "PER_CHANNEL"}) > 0;
  refuse_if(quantizes || call[12] || call[13], "a quantized cache");
  call.ignore({"kv_cache_bit_width"});
  refuse_if(call.flag("sliding_window_cache"), "sliding_window_cache");
  refuse_if(call.flag("qk_output") || call.output_count() > 3, "qk_output");
  refuse_if(bool(call[16]), "query_seqlens");
}

Values lower_group_query_attention(Arguments& call) {
  refuse_group_query_options(call);
  require(call[5] && call[6], "seqlens_k and total_sequence_length must be given");
  require(bool(call[3]) == bool(call[4]), "past_key and past_value must be given together");
  auto [q, k, v] = grouped_heads(call);
  const Dim queries = q.shape()[2];
  const Value last = reshape(cast(call[5], Element::i64), {q.shape()[0]});
  const Value lengths = last + scalar_like(last, 1);
  // A row of a first prompt may be shorter than the queries, which are then padded at the end.
  const Value starts = compute(Function::max, {lengths - size_value(call.emitter(), queries), scalar_like(last, 0)});
  const bool interleaved = call.flag("rotary_interleaved");
  if (call.flag("do_rotary")) {
    require(call[7] && call[8], "do_rotary needs cos_cache and sin_cache");
    const Value positions = call[9] ? call[9] : positions_from(starts, queries);
    for (Value* x : {&q, &k}) *x = rotate_at(*x, positions, call[7], call[8], interleaved);
  }
  k = updated_cache(call[3], k, starts, call[6]);
  v = updated_cache(call[4], v, starts, call[6]);

  Attending attending{widen(q), widen(k), widen(v), read_scale(call), call.real("softcap", 0)};
  const Dim keys = k.shape()[2];
  Visibility visibility(queries, keys, per_row(starts));
  if (call.flag("causal", true)) visibility.limit_ahead(0);
  const int64_t window = call.integer("local_window_size", -1);
  require(window == -1 || window > 0, "local_window_size is {}, but must be -1 or positive", window);
  visibility.limit_behind(window - 1);
  visibility.limit_keys(per_row(lengths));
  Value bias = widen(call[10]);
  if (bias) bias = pad_end(bias, -1, size_value(call.emitter(), keys - bias.fact().dim(-1)), 0);
  attending.bias = visibility.apply(bias, attending.q);
  attending.may_hide_rows = window > 0;
  const bool is_smooth = call.integer("smooth_softmax", 0) == 1;
  attending.sinks = call[11] || !is_smooth ? widen(call[11]) : filled(attending.q, 0, {q.shape()[1]});
  return {round_to(join_heads(attending.result()), call[0].element()), k, v};
}

const Registered<Lowering> lowerings{
    {"com.microsoft.Attention", 2, 7, Work::movement, lower_attention},
    {"com.microsoft.GroupQueryAttention", 1, 17, Work::movement, lower_group_query_attention},
    {"com.microsoft.MultiHeadAttention", 1, 10, Work::movement, lower_multi_head_attention},
    {"com.microsoft.RotaryEmbedding", 4, 4, Work::movement, lower_rotary_embedding},
};

}  // namespace
}  // namespace sprat
