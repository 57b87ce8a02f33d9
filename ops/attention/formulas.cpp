// The steps that the layers of sequence models share.
#include "ops/attention/formulas.hpp"

#include <algorithm>
#include <cmath>

#include "ops/algebra/matmul.hpp"
#include "ops/indexing/gather.hpp"
#include "ops/reductions/normalize.hpp"
#include "ops/reductions/reduce.hpp"

namespace sprat {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

// Consecutive heads that share one of `shared` get an axis of their own, along which that broadcasts.
class Groups {
 public:
  Groups(const Dim& heads, Value shared) : heads_(heads), groups_(shared.shape()[1]) {
    require(groups_ != 0 && may_equal(floor_div(heads, groups_) * groups_, heads),
            "{} query heads cannot share {} key and value heads evenly", heads, groups_);
  }

  Value of_queries(Value x) const { return with(x, groups_, floor_div(heads_, groups_)); }
  Value of_keys(Value x) const { return with(x, groups_, 1); }
  Value of_bias(Value bias) const {
    Shape shape = joined(Shape(4 - bias.rank(), 1), bias.shape());
    bias = reshape(bias, shape);
    if (heads_ == groups_) return bias;
    if (shape[1] == 1) return with(bias, 1, 1);
    shape[1] = heads_;
    return of_queries(expand(bias, shape));
  }
  Value merged(Value x) const { return reshape(x, {x.shape()[0], heads_, x.fact().dim(-2), x.fact().dim(-1)}); }

 private:
  Value with(Value x, const Dim& groups, const Dim& each) const {
    return heads_ == groups_ ? x : reshape(x, {x.shape()[0], groups, each, x.shape()[2], x.shape()[3]});
  }

  Dim heads_;
  Dim groups_;
};

void check(const Attending& attending) {
  for (const Value x : {attending.q, attending.k, attending.v}) require_rank(x.fact(), 4, "each of Q, K and V");
  const Shape& q = attending.q.shape();
  const Shape& k = attending.k.shape();
  require_shape(attending.k.fact(), {q[0], k[1], k[2], q[3]}, "K");
  require_shape(attending.v.fact(), {q[0], k[1], k[2], attending.v.shape()[3]}, "V");
  if (attending.bias) require_broadcasts_to(attending.bias.fact(), {q[0], q[1], q[2], k[2]}, "the mask");
}

// The queries and the factor that is still to be applied to them.
std::pair<Value, float> scaled_queries(const Attending& attending) {
  const Dim& depth = attending.q.shape()[3];
  if (attending.scale) return {attending.q, *attending.scale};
  if (!depth.is_known()) return {over_root(attending.q, depth), 1};
  return {attending.q, 1 / std::sqrt(static_cast<double>(std::max<int64_t>(depth.value(), 1)))};
}

}  // namespace

void refuse_if(bool asked, std::string_view option) {
  if (asked) fail(ErrorCode::unsupported, "{} is not supported", option);
}

Value pad_end(Value x, int axis, Value count, double filler) {
  const Value pads = emit(Concat{0}, {constant_list(x.emitter(), {0}), reshape(count, {1})});
  return emit(Pad{}, {x, scalar_like(x, filler), pads, constant_list(x.emitter(), {axis})});
}

Value size_value(Emitter& emitter, const Dim& size) { return emitter.sizes({size}); }

int64_t head_count(Arguments& call, std::string_view name) {
  const int64_t heads = call.integer(name);
  require(heads >= 1, "{} is {}, but must be at least 1", name, heads);
  return heads;
}

Value split_heads(Value x, const Dim& heads) {
  require_rank(x.fact(), 3, "an input whose heads are joined");
  const Shape& shape = x.shape();
  const Dim depth = floor_div(shape[2], heads);
  require(may_equal(depth * heads, shape[2]), "{} features do not divide into {} heads", shape[2], heads);
  return transpose(reshape(x, {shape[0], shape[1], heads, depth}), {0, 2, 1, 3});
}

Value join_heads(Value x) {
  const Shape& shape = x.shape();
  return reshape(transpose(x, {0, 2, 1, 3}), {shape[0], shape[2], shape[1] * shape[3]});
}

Value appended(Value past, Value heads) { return past ? emit(Concat{2}, {past, heads}) : heads; }

Value over_root(Value x, const Dim& size) {
  return x / compute(Function::sqrt, {cast(size_value(x.emitter(), size), x.element())});
}

Visibility::Visibility(const Dim& queries, const Dim& keys, Value offset)
    : queries_(reshape(count_up(offset.emitter(), queries), {queries, 1}) + offset),
      keys_(count_up(offset.emitter(), keys)) {}

void Visibility::limit_ahead(int64_t distance) {
  if (distance < 0) return;
  require_that(compute(Function::less_or_equal, {keys_ - constant_list(keys_.emitter(), {distance}), queries_}));
}

void Visibility::limit_behind(int64_t distance) {
  if (distance < 0) return;
  require_that(compute(Function::less_or_equal, {queries_ - keys_, constant_list(keys_.emitter(), {distance})}));
}

void Visibility::limit_keys(Value count) { require_that(compute(Function::less, {keys_, count})); }

void Visibility::require_that(Value condition) {
  visible_ = visible_ ? compute(Function::logical_and, {visible_, condition}) : condition;
}

Value Visibility::apply(Value bias, Value like, double filler) const {
  if (!visible_) return bias;
  return compute(Function::where, {visible_, bias ? bias : scalar_like(like, 0), scalar_like(like, filler)});
}

Value per_row(Value integers) {
  require_indices(integers.fact());
  return reshape(cast(integers, Element::i64), {integers.shape().count(), 1, 1, 1});
}

Value sum_of(Value a, Value b) { return a && b ? a + b : (a ? a : b); }

Value Attending::result() const {
  if (softcap > 0 || sinks) return weighed(weights(sum_of(capped(scores()), bias)));
  check(*this);
  const Groups groups(q.shape()[1], k);
  const auto [queries, factor] = scaled_queries(*this);
  Values inputs{groups.of_queries(queries), groups.of_keys(k), groups.of_keys(v)};
  if (bias) inputs.push_back(groups.of_bias(bias));
  return groups.merged(emit(Attention{factor, may_hide_rows}, inputs));
}

Value Attending::scores() const {
  check(*this);
  const Groups groups(q.shape()[1], k);
  const auto [queries, factor] = scaled_queries(*this);
  const Value scaled = groups.of_queries(queries * scalar_like(q, factor));
  return groups.merged(emit(MatMul{.transpose_b = true}, {scaled, groups.of_keys(k)}));
}

Value Attending::capped(Value scores) const {
  if (!(softcap > 0)) return scores;
  const Value cap = scalar_like(scores, softcap);
  return compute(Function::tanh, {scores / cap}) * cap;
}

Value Attending::weights(Value biased) const {
  const Shape& shape = biased.shape();
  if (sinks) {
    const Value column = expand(per_channel(sinks, biased, "head_sink"), {shape[0], shape[1], shape[2], 1});
    return slice(emit(Softmax{3}, {emit(Concat{3}, {biased, column})}), 3, 0, shape[3]);
  }
  const Value shares = emit(Softmax{3}, {biased});
  if (!may_hide_rows) return shares;
  const Value largest = reduce(Reduce::Kind::max, bias, {-1});
  const Value is_hidden = compute(Function::equal, {largest, scalar_like(bias, -infinity)});
  return compute(Function::where, {is_hidden, scalar_like(shares, 0), shares});
}

Value Attending::weighed(Value weights) const {
  const Groups groups(weights.shape()[1], v);
  return groups.merged(emit(MatMul{}, {groups.of_queries(weights), groups.of_keys(v)}));
}

Value rotate(Value heads, Value cosines, Value sines, bool interleaved) {
  require_rank(heads.fact(), 4, "the input");
  require_rank(cosines.fact(), 3, "the cosines of the positions");
  require_shape(sines.fact(), cosines.shape(), "the sines");
  const Dim pairs = cosines.shape()[2];
  const Dim depth = heads.shape()[3];
  require(may_be_size(depth - 2 * pairs), "the tables turn {} features, but a head has {}", 2 * pairs, depth);
  const Shape rows = between(heads.shape(), 0, 3);
  // The first members of the pairs lie before the second ones along the last axis.
  const Value turned = interleaved ? reshape(slice(heads, 3, 0, 2 * pairs), joined(rows, {pairs, 2})) : heads;
  const int axis = turned.rank() - 1;
  const Dim members = interleaved ? Dim(1) : pairs;
  const Value first = slice(turned, axis, 0, members);
  const Value second = slice(turned, axis, members, 2 * members);
  for (Value* table : {&cosines, &sines}) {
    const Shape positions{table->shape()[0], 1, table->shape()[1], pairs};
    *table = reshape(*table, interleaved ? joined(positions, {1}) : positions);
    require_broadcasts_to(table->fact(), first.shape(), "the angles");
  }
  const Value real = first * cosines - second * sines;
  const Value imaginary = first * sines + second * cosines;
  const Value result = reshape(emit(Concat{axis}, {real, imaginary}), joined(rows, {2 * pairs}));
  return depth == 2 * pairs ? result : emit(Concat{3}, {result, slice(heads, 3, 2 * pairs, depth)});
}

Value rotate_at(Value heads, Value positions, Value cosines, Value sines, bool interleaved) {
  const Value rows = widen(gather(cosines, positions, 0));
  return round_to(rotate(widen(heads), rows, widen(gather(sines, positions, 0)), interleaved), heads.element());
}

}  // namespace sprat
