// Every family of operators. Each is defined at the end of the file of its name.
#pragma once

#include "ops/lowering.hpp"

namespace sprat {

Lowerings conv_lowerings();
Lowerings dropout_lowerings();
Lowerings gather_lowerings();
Lowerings matmul_lowerings();
Lowerings movement_lowerings();
Lowerings normalize_lowerings();
Lowerings pad_lowerings();
Lowerings pointwise_lowerings();
Lowerings pool_lowerings();
Lowerings reduce_lowerings();
Lowerings resize_lowerings();
Lowerings shapes_lowerings();
Lowerings slice_lowerings();

inline constexpr Lowerings (*families[])() = {
    conv_lowerings,      dropout_lowerings, gather_lowerings,    matmul_lowerings, movement_lowerings,
    normalize_lowerings, pad_lowerings,     pointwise_lowerings, pool_lowerings,   reduce_lowerings,
    resize_lowerings,    shapes_lowerings,  slice_lowerings,
};

}  // namespace sprat
