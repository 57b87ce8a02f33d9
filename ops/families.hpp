// Every family of operators. Each is defined at the end of the file of its name.
#pragma once

#include "ops/lowering.hpp"

namespace sprat {

Lowerings activation_lowerings();
Lowerings cast_lowerings();
Lowerings gguf_lowerings();
Lowerings integer_products_lowerings();
Lowerings packing_lowerings();
Lowerings qlinear_lowerings();
Lowerings quantize_lowerings();
Lowerings conv_lowerings();
Lowerings conv_gradient_lowerings();
Lowerings features_lowerings();
Lowerings image_decoder_lowerings();
Lowerings linear_lowerings();
Lowerings lookup_lowerings();
Lowerings patterns_lowerings();
Lowerings strings_lowerings();
Lowerings trees_lowerings();
Lowerings words_lowerings();
Lowerings deform_lowerings();
Lowerings dilation_lowerings();
Lowerings fake_quant_lowerings();
Lowerings local_conv_lowerings();
Lowerings unfold_lowerings();
Lowerings determinant_lowerings();
Lowerings dft_lowerings();
Lowerings einsum_lowerings();
Lowerings gather_lowerings();
Lowerings grid_lowerings();
Lowerings nonzero_lowerings();
Lowerings positions_lowerings();
Lowerings paddle_lowerings();
Lowerings proposals_lowerings();
Lowerings regions_lowerings();
Lowerings scatter_lowerings();
Lowerings sort_lowerings();
Lowerings suppression_lowerings();
Lowerings unpool_lowerings();
Lowerings lanewise_lowerings();
Lowerings loss_lowerings();
Lowerings matmul_lowerings();
Lowerings megengine_convolution_lowerings();
Lowerings megengine_local_lowerings();
Lowerings megengine_normalization_lowerings();
Lowerings megengine_pooling_lowerings();
Lowerings movement_lowerings();
Lowerings normalize_lowerings();
Lowerings pad_lowerings();
Lowerings pointwise_lowerings();
Lowerings pool_lowerings();
Lowerings adaptive_pool_lowerings();
Lowerings fractional_pool_lowerings();
Lowerings pool_gradient_lowerings();
Lowerings random_lowerings();
Lowerings reduce_lowerings();
Lowerings resize_lowerings();
Lowerings sequence_lowerings();
Lowerings shapes_lowerings();
Lowerings slice_lowerings();
Lowerings spectral_lowerings();
Lowerings attention_lowerings();
Lowerings expert_lowerings();
Lowerings fused_layer_lowerings();
Lowerings linear_attention_lowerings();
Lowerings microsoft_attention_lowerings();
Lowerings recurrence_lowerings();
Lowerings graphengine_conv_lowerings();
Lowerings graphengine_others_lowerings();
Lowerings libnd4j_conv_lowerings();
Lowerings libnd4j_pool_lowerings();
Lowerings libnd4j_rearrange_lowerings();

inline constexpr Lowerings (*families[])() = {
    attention_lowerings,
    expert_lowerings,
    fused_layer_lowerings,
    linear_attention_lowerings,
    microsoft_attention_lowerings,
    recurrence_lowerings,
    quantize_lowerings,
    qlinear_lowerings,
    packing_lowerings,
    integer_products_lowerings,
    gguf_lowerings,
    grid_lowerings,
    nonzero_lowerings,
    positions_lowerings,
    paddle_lowerings,
    proposals_lowerings,
    regions_lowerings,
    scatter_lowerings,
    sort_lowerings,
    suppression_lowerings,
    unpool_lowerings,
    activation_lowerings,
    cast_lowerings,
    conv_lowerings,
    conv_gradient_lowerings,
    features_lowerings,
    image_decoder_lowerings,
    linear_lowerings,
    lookup_lowerings,
    patterns_lowerings,
    strings_lowerings,
    trees_lowerings,
    words_lowerings,
    deform_lowerings,
    dilation_lowerings,
    fake_quant_lowerings,
    local_conv_lowerings,
    unfold_lowerings,
    determinant_lowerings,
    dft_lowerings,
    einsum_lowerings,
    gather_lowerings,
    lanewise_lowerings,
    loss_lowerings,
    matmul_lowerings,
    megengine_convolution_lowerings,
    megengine_local_lowerings,
    megengine_normalization_lowerings,
    megengine_pooling_lowerings,
    movement_lowerings,
    normalize_lowerings,
    pad_lowerings,
    pointwise_lowerings,
    pool_lowerings,
    adaptive_pool_lowerings,
    fractional_pool_lowerings,
    pool_gradient_lowerings,
    random_lowerings,
    reduce_lowerings,
    resize_lowerings,
    sequence_lowerings,
    shapes_lowerings,
    slice_lowerings,
    spectral_lowerings,
    graphengine_conv_lowerings,
    graphengine_others_lowerings,
    libnd4j_conv_lowerings,
    libnd4j_pool_lowerings,
    libnd4j_rearrange_lowerings,
};

}  // namespace sprat
