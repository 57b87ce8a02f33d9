// The operators whose attributes an optimized file shows. Their fields are found by reflection.
#pragma once

#include "ops/attention/linear.hpp"
#include "ops/conv.hpp"
#include "ops/fused.hpp"
#include "ops/gather.hpp"
#include "ops/indexing/scatter.hpp"
#include "ops/indexing/sort.hpp"
#include "ops/matmul.hpp"
#include "ops/movement.hpp"
#include "ops/normalize.hpp"
#include "ops/pool.hpp"
#include "ops/quantized/quantize.hpp"
#include "ops/reduce.hpp"
#include "ops/resize.hpp"
#include "ops/shapes.hpp"
#include "ops/signal/dft.hpp"

namespace sprat {

template <class... Types>
struct TypeList {};

using AttributedOps =
    TypeList<Accumulate, ArgReduce, Attention, Cast, Concat, Conv, ConvTranspose, Dequantize, Dft, Gather,
             GatherElements, GatherND, LinearAttention, MatMul, MaxPoolIndices, Normalize, Pad, Pointwise, Pool,
             Quantize, Reduce, Reshape, Resize, ScatterElements, ScatterND, Sizes, Softmax, TopK>;

}  // namespace sprat
