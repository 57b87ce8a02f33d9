// The operators whose attributes an optimized file shows. Their fields are found by reflection.
#pragma once

#include "ops/algebra/matmul.hpp"
#include "ops/attention/linear.hpp"
#include "ops/gradients/conv.hpp"
#include "ops/gradients/pool.hpp"
#include "ops/indexing/gather.hpp"
#include "ops/indexing/scatter.hpp"
#include "ops/indexing/sort.hpp"
#include "ops/movement/movement.hpp"
#include "ops/movement/shapes.hpp"
#include "ops/pointwise/fused.hpp"
#include "ops/quantized/narrow.hpp"
#include "ops/quantized/quantize.hpp"
#include "ops/reductions/normalize.hpp"
#include "ops/reductions/reduce.hpp"
#include "ops/sampling/deform.hpp"
#include "ops/sampling/regions.hpp"
#include "ops/sampling/resize.hpp"
#include "ops/signal/dft.hpp"
#include "ops/upstream/paddle.hpp"
#include "ops/windows/adaptive_pool.hpp"
#include "ops/windows/blocked.hpp"
#include "ops/windows/conv.hpp"
#include "ops/windows/dilation.hpp"
#include "ops/windows/fractional_pool.hpp"
#include "ops/windows/local_conv.hpp"
#include "ops/windows/pool.hpp"
#include "ops/windows/unfold.hpp"

namespace sprat {

template <class... Types>
struct TypeList {};

using AttributedOps =
    TypeList<Accumulate, AdaptivePool, ArgReduce, Attention, BlockedConv, Cast, Col2Im, Concat, Conv, ConvGradInput,
             ConvGradWeight, ConvTranspose, DeformConv, Dequantize, Dft, Dilation, FractionalPool, FractionalPoolGrad,
             Gather, GatherElements, GatherND, LinearAttention, LocalConv, LodToImages, MatMul, MaxPoolIndices,
             NarrowMatMul, Normalize, Pad, Pointwise, Pool, PoolGrad, PoolingSequence, Quantize, Reblock, Reduce,
             RegionPool, Reshape, Resize, ScatterElements, ScatterND, Sizes, Softmax, TopK, Unfold>;

}  // namespace sprat
