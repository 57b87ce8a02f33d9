// The operators whose attributes an optimized file shows. Their fields are found by reflection.
#pragma once

#include "ops/adaptive_pool.hpp"
#include "ops/attention/linear.hpp"
#include "ops/blocked.hpp"
#include "ops/conv.hpp"
#include "ops/dilation.hpp"
#include "ops/fractional_pool.hpp"
#include "ops/fused.hpp"
#include "ops/gather.hpp"
#include "ops/gradients/conv.hpp"
#include "ops/gradients/pool.hpp"
#include "ops/indexing/scatter.hpp"
#include "ops/indexing/sort.hpp"
#include "ops/local_conv.hpp"
#include "ops/matmul.hpp"
#include "ops/movement.hpp"
#include "ops/normalize.hpp"
#include "ops/pool.hpp"
#include "ops/quantized/narrow.hpp"
#include "ops/quantized/quantize.hpp"
#include "ops/reduce.hpp"
#include "ops/resize.hpp"
#include "ops/sampling/deform.hpp"
#include "ops/sampling/regions.hpp"
#include "ops/shapes.hpp"
#include "ops/signal/dft.hpp"
#include "ops/unfold.hpp"
#include "ops/upstream/paddle.hpp"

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
