// The steps that the layers of sequence models share. Heads are [batch, heads, positions, features].
#pragma once

#include "ops/lowering.hpp"
#include "ops/movement/movement.hpp"
#include "ops/movement/shapes.hpp"
#include "ops/named.hpp"
#include "ops/pointwise/pointwise.hpp"
#include "ops/shape_rules.hpp"

namespace sprat {

// Throws that sprat does not support this, if it is asked for.
void refuse_if(bool asked, std::string_view option);

// `x` with `count` more entries along `axis`.
Value pad_end(Value x, int axis, Value count, double filler);
// The size as an int64 of one element.
Value size_value(Emitter& emitter, const Dim& size);

// An attribute that counts heads.
int64_t head_count(Arguments& call, std::string_view name);
// From and to [batch, positions, heads * features].
Value split_heads(Value x, const Dim& heads);
Value join_heads(Value x);
// The heads after those of a cache, unless that is null.
Value appended(Value past, Value heads);
// `x` divided by the square root of `size`.
Value over_root(Value x, const Dim& size);

// Which keys each query may see. Bounds and positions are int64, and broadcast against [batch, heads, queries, keys].
class Visibility {
 public:
  // The first query has the position of key number `offset`.
  Visibility(const Dim& queries, const Dim& keys, Value offset);

  // Each hides the keys further than `distance` from the query on that side. A negative distance hides none.
  void limit_ahead(int64_t distance);
  void limit_behind(int64_t distance);
  void limit_keys(Value count);

  // `bias` where a key is visible, and `filler` elsewhere. A null bias is 0, and stays null if nothing is hidden.
  Value apply(Value bias, Value like, double filler = -std::numeric_limits<double>::infinity()) const;

 private:
  void require_that(Value condition);

  Value queries_;
  Value keys_;
  Value visible_;
};

// One int64 for each row of the batch, as [batch, 1, 1, 1].
Value per_row(Value integers);
// The sum of those that are not null.
Value sum_of(Value a, Value b);

// Softmax(cap(scale q kᵀ) + bias) v. Consecutive heads of q may share one of k and v.
struct Attending {
  Value q, k, v;
  std::optional<float> scale;  // By default, 1 over the root of the number of features.
  float softcap = 0;
  Value bias;                  // Broadcasts to [batch, heads, queries, keys].
  bool may_hide_rows = false;  // The bias may hide every key from a query, which then gives 0.
  Value sinks;                 // For each head, a score that joins the softmax but has no value.

  Value result() const;

  // The same in stages, each of which is [batch, heads, queries, keys].
  Value scores() const;
  Value capped(Value scores) const;
  Value weights(Value biased) const;
  Value weighed(Value weights) const;
};

// Turns pairs of the heads' first features. The tables are [batch, positions, pairs], and `pairs` is their last size.
Value rotate(Value heads, Value cosines, Value sines, bool interleaved);
// With tables that have a row for each position.
Value rotate_at(Value heads, Value positions, Value cosines, Value sines, bool interleaved);

}  // namespace sprat
