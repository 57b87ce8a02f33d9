// The rules of each topic. Each list is at the end of the file of its name.
#pragma once

#include "graph/fold.hpp"
#include "graph/queries.hpp"
#include "graph/rewrite.hpp"

namespace sprat::passes {

Rules redundancy_rules(Folding effort);
Rules movement_rules();
Rules arithmetic_rules();

Rules byte_rules();
Rules byte_product_rules();
Rules float_form_rules();

// Those of Dequantize go first, while they can still see a Quantize ahead.
Rules dequantize_rules(Place place);
Rules quantize_rules(Place place);

Rules activation_rules();
Rules normalization_rules();
Rules attention_rules();

Rules subnormal_rules();  // In weight.cpp. They go first, before a guard is merged into a bias.
Rules weight_rules();
Rules epilogue_rules();
Rules row_rules();

// Models are trained in 16 bits and exported in 32. Such weights become a Cast of what they were.
void restore_halves(Graph& graph, const PassContext& context);
// Leaves quantized and 16-bit weights as they are, where the CPU can read them so.
void narrow_weights(Graph& graph, const PassContext& context);

// Makes one product of those that share their input, for a device on which each step is a launch.
void merge_products(Graph& graph, const PassContext& context);

// Groups arithmetic into Fused nodes. No rule looks inside one, so this comes last.
void fuse(Graph& graph, const PassContext& context);

}  // namespace sprat::passes
