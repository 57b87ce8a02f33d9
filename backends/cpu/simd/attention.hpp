// The leaves of attention: its softmax, and products that read keys, values and states where they lie.
#pragma once

#include "backends/cpu/cpu.hpp"
#include "backends/executor.hpp"

namespace sprat::cpu {

// Adding a score to a mask of this or less leaves no weight beside a key whose mask is higher.
constexpr float hiding_mask = -1e30F;

// A softmax that sees its row a stretch at a time.
struct RunningSoftmax {
  float largest;
  float total;    // Of e^(x - largest).
  float rescale;  // What the last stretch multiplied the earlier weights by.
};

// A stretch of the keys, for a few queries.
struct Scores {
  float* data;
  int64_t pitch;
  int64_t rows;
  int64_t keys;
  const float* mask;  // May be null.
  int64_t mask_pitch;
  RunningSoftmax* softmax;  // For each row.
};

// A few rows of a matrix, and many rows of keys or values, each of `depth` contiguous floats.
struct FewRows {
  const float* left;
  int64_t left_pitch;
  int64_t rows;
  const float* right;
  int64_t right_pitch;
  int64_t keys;
  int64_t depth;
  float* target;
  int64_t pitch;
};

// One token's update of a [depth][width] state: see LinearAttention.
struct StateUpdate {
  float* state;
  int64_t depth;
  int64_t width;
  const float* key;
  const float* value;
  const float* factors;
  int64_t factor_step;
  const float* rate;  // May be null.
};

struct AttentionLeaves {
  // From the first to the last key that this row of a mask does not hide; all, if it hides all.
  Interval (*visible)(const float* mask, int64_t keys);
  // Masks the scores, and turns them in place into weights that are not yet divided by their total.
  void (*continue_softmax)(const Scores&);
  // target = left rightᵀ
  void (*dot)(const FewRows&);
  // target += left right
  void (*weigh)(const FewRows&);
  void (*update)(const StateUpdate&);
};

const AttentionLeaves& attention_leaves(Isa isa);

}  // namespace sprat::cpu
