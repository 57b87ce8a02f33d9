// The operators that a compiled file holds field by field: those that passes make or change, and the commonest.
// Layouts are chosen after a load, so none is blocked.
// Any other is stored as the call that emitted it, so a new operator needs no entry here unless a pass emits it.
//
// The names here, and those of these operators' fields and enumerators, belong to the format: see docs/format.md.
// A file may give the fields any values, so the shape rules must check them.
#pragma once

#include <limits>
#include <tuple>

#include "ops/algebra/matmul.hpp"
#include "ops/indexing/gather.hpp"
#include "ops/movement/movement.hpp"
#include "ops/movement/shapes.hpp"
#include "ops/pointwise/fused.hpp"
#include "ops/quantized/bytes.hpp"
#include "ops/quantized/narrow.hpp"
#include "ops/quantized/quantize.hpp"
#include "ops/reductions/normalize.hpp"
#include "ops/reductions/reduce.hpp"
#include "ops/sampling/deform.hpp"
#include "ops/sampling/resize.hpp"
#include "ops/windows/conv.hpp"
#include "ops/windows/local_conv.hpp"
#include "ops/windows/pool.hpp"

namespace sprat {

template <class T>
struct StoredOp {
  std::string_view name;
  size_t least_inputs;
  size_t most_inputs = least_inputs;
};

constexpr size_t any_number = std::numeric_limits<size_t>::max();

// clang-format off
inline constexpr std::tuple stored_ops{
    StoredOp<Attention>{"Attention", 3, 4},
    StoredOp<ByteProduct>{"ByteProduct", 4, 7},
    StoredOp<Cast>{"Cast", 1},
    StoredOp<Concat>{"Concat", 1, any_number},
    StoredOp<Conv>{"Conv", 2},
    StoredOp<ConvTranspose>{"ConvTranspose", 2},
    StoredOp<DeformConv>{"DeformConv", 3, 4},
    StoredOp<Dequantize>{"Dequantize", 3},
    StoredOp<Expand>{"Expand", 2},
    StoredOp<Fused>{"Fused", 1, any_number},
    StoredOp<Gather>{"Gather", 2},
    StoredOp<LocalConv>{"LocalConv", 2},
    StoredOp<MatMul>{"MatMul", 2},
    StoredOp<NarrowMatMul>{"NarrowMatMul", 2, 4},
    StoredOp<Normalize>{"Normalize", 1},
    StoredOp<Pad>{"Pad", 4},
    StoredOp<Pointwise>{"Pointwise", 1, 3},
    StoredOp<Pool>{"Pool", 1},
    StoredOp<Quantize>{"Quantize", 3},
    StoredOp<Range>{"Range", 3},
    StoredOp<Recode>{"Recode", 2},
    StoredOp<Reduce>{"Reduce", 2},
    StoredOp<Reshape>{"Reshape", 2},
    StoredOp<Resize>{"Resize", 2, 3},
    StoredOp<Sizes>{"Sizes", 1, any_number},
    StoredOp<Slice>{"Slice", 5},
    StoredOp<Softmax>{"Softmax", 1},
    StoredOp<Squeeze>{"Squeeze", 1, 2},
    StoredOp<Tile>{"Tile", 2},
    StoredOp<Transpose>{"Transpose", 1},
    StoredOp<Unsqueeze>{"Unsqueeze", 2},
};
// clang-format on

// Offers `test` each entry, until it returns true.
template <class Test>
bool any_stored_op(Test test) {
  return std::apply([&](const auto&... entries) { return (test(entries) || ...); }, stored_ops);
}

bool is_stored(const Op& op);
// Whether fusion may make it the head of a Fused. Such an operator must be a stored one.
bool can_be_head(const Op& op);

// Checks what shape rules and kernels take for granted: the number of inputs, and that a pass could have fused it.
void check_stored(const Op& op, size_t input_count);

}  // namespace sprat
