// The lowerings of the norms, activations and products that ONNX Runtime's optimizer fuses and writes into files.
#include <algorithm>

#include "ops/attention/formulas.hpp"
#include "ops/indexing/gather.hpp"
#include "ops/reductions/normalize.hpp"
#include "ops/reductions/reduce.hpp"

namespace sprat {
namespace {

// `x` plus a vector along its last axis, unless that is null.
Value plus_bias(Value x, Value bias) {
  if (bias) require_shape(bias.fact(), {x.fact().dim(-1)}, "the bias");
  return sum_of(x, widen(bias));
}

// A norm over the axes from `axis` on, and its statistics.
struct Norm {
  Value x;
  int axis;
  float epsilon;
  bool centred;

  Value scaled(Value gain, Value shift = {}) const {
    require_broadcasts_to(gain.fact(), x.shape(), "the scale");
    return plus_bias(emit(Normalize{axis, epsilon, centred}, {x}) * cast(gain, x.element()), shift);
  }
  Value average(Value of) const { return reduce(Reduce::Kind::mean, of, between(all_axes(x.rank()), axis, x.rank())); }
  Value mean() const { return centred ? average(x) : filled(x, 0, average(x).shape()); }
  Value inverse_deviation() const {
    const Value spread = centred ? x - mean() : x;
    const Value root = compute(Function::sqrt, {average(spread * spread) + scalar_like(x, epsilon)});
    return cast(scalar_like(x, 1) / root, Element::f32);
  }
};

Values lower_simplified_norm(Arguments& call) {
  call.ignore({"stash_type"});
  const Norm norm{widen(call[0]), call.axis(-1), call.real("epsilon", 1e-5F), false};
  const Value y = round_to(norm.scaled(call[1]), call[1].element());
  return call.output_count() == 1 ? Values{y} : Values{y, norm.inverse_deviation()};
}

template <bool centred>
Values lower_skip_norm(Arguments& call) {
  const Element stored = call[0].element();
  require_broadcasts_to(call[1].fact(), call[0].shape(), "skip");
  // The bias comes first, as a product that precedes adds it in that order.
  const Value sum = plus_bias(widen(call[0]), call[centred ? 4 : 3]) + widen(call[1]);
  const Norm norm{sum, axis_in(-1, sum.rank()), call.real("epsilon", 1e-12F), centred};
  const Value y = round_to(norm.scaled(call[2], centred ? call[3] : Value()), stored);
  if (call.output_count() == 1) return {y};
  return {y, cast(norm.mean(), Element::f32), norm.inverse_deviation(), round_to(sum, stored)};
}

Values lower_embed_norm(Arguments& call) {
  call.ignore({"mask_index_type"});
  const Value ids = call[0];
  require_rank(ids.fact(), 2, "input_ids");
  require(call[2] && call[3] && call[5], "word_embedding, position_embedding and gamma must be given");
  require(bool(call[1]) == bool(call[4]), "segment_ids and segment_embedding must be given together");
  const auto embedded = [&](int table, Value indices) {
    require_rank(call[table].fact(), 2, "an embedding");
    return widen(gather(call[table], indices, 0));
  };
  Value sum = embedded(2, ids);
  sum = sum + embedded(3, call[8] ? call[8] : count_up(call.emitter(), ids.shape()[1]));
  if (call[1]) sum = sum + embedded(4, call[1]);
  const Value y = Norm{sum, 2, call.real("epsilon", 1e-12F), true}.scaled(call[5], call[6]);

  const Value mask = call[7] ? call[7] : filled(ids, 0, ids.shape());
  require_shape(mask.fact(), ids.shape(), "the mask");
  const Value kept = cast(compute(Function::equal, {mask, scalar_like(mask, 1)}), Element::f32);
  const Value lengths = cast(reshape(reduce(Reduce::Kind::sum, kept, {1}), {ids.shape()[0]}), Element::i32);
  return {round_to(y, call[2].element()), lengths, round_to(sum, call[2].element())};
}

template <Function function>
Value lower_biased(Arguments& call) {
  return compute(function, {plus_bias(call[0], call[1])});
}

Value lower_quick_gelu(Arguments& call) {
  const Value x = call[0];
  return x * compute(Function::sigmoid, {x * scalar_like(x, call.real("alpha", 1.702F))});
}

Value lower_bias_split_gelu(Arguments& call) {
  const Value sum = plus_bias(call[0], call[1]);
  const Dim half = floor_div(sum.shape().back(), 2);
  require(may_equal(2 * half, sum.shape().back()), "{} features do not split in two", sum.shape().back());
  const Value gate = compute(Function::gelu, {slice(sum, sum.rank() - 1, half, sum.shape().back())});
  return slice(sum, sum.rank() - 1, 0, half) * gate;
}

// With `batch_inside`, the first axis is the matrices' rows.
Value factor(Value x, bool batch_inside, bool transposed) {
  if (x.rank() < 2) return x;
  Extents axes = all_axes(x.rank());
  if (batch_inside) std::rotate(axes.begin(), axes.begin() + 1, axes.end() - 1);
  if (transposed) std::swap(axes[x.rank() - 2], axes.back());
  return std::ranges::is_sorted(axes) ? x : transpose(x, axes);
}

Value lower_fused_matmul(Arguments& call) {
  const Value a = factor(call[0], call.flag("transBatchA"), call.flag("transA"));
  const Value product = apply_named("MatMul", {a, factor(call[1], call.flag("transBatchB"), call.flag("transB"))});
  const float alpha = call.real("alpha", 1);
  return alpha == 1 ? product : product * scalar_like(product, alpha);
}

// The operator that the attribute "activation" names. Its parameters are alpha, beta and gamma, or Clip's bounds.
Value activated(Arguments& call, Value x, const Attributes& parameters) {
  const std::string name = call.string("activation", "Identity");
  if (name == "Clip" && parameters.contains("alpha") && parameters.contains("beta")) {
    const auto bound = [&](const char* key) { return scalar_like(x, std::get<float>(parameters.at(key))); };
    return apply_named(name, {x, bound("alpha"), bound("beta")});
  }
  return apply_named(name, {x}, parameters);
}

Value lower_fused_gemm(Arguments& call) {
  Attributes parameters;
  for (const auto& [name, given] : {std::pair{"alpha", "activation_alpha"}, std::pair{"beta", "activation_beta"},
                                    std::pair{"gamma", "activation_gamma"}}) {
    if (call.has(given)) parameters[name] = call.real(given, 0);
  }
  return activated(call, apply_named("Gemm", call.inputs(), call.forward({"alpha", "beta", "transA", "transB"})),
                   parameters);
}

Value lower_fused_conv(Arguments& call) {
  const std::vector<float> listed =
      call.has("activation_params") ? call.reals("activation_params") : std::vector<float>();
  require(listed.size() <= 2, "there are {} activation_params, but may be 2 at most", listed.size());
  Attributes parameters;
  for (size_t i = 0; i < listed.size(); ++i) parameters[i == 0 ? "alpha" : "beta"] = listed[i];
  const Value y = apply_named("Conv", {call[0], call[1], call[2]},
                              call.forward({"auto_pad", "dilations", "group", "kernel_shape", "pads", "strides"}));
  if (call[3]) require_shape(call[3].fact(), y.shape(), "Z");
  return activated(call, sum_of(y, call[3]), parameters);
}

const Registered<Lowering> lowerings{
    {"SimplifiedLayerNormalization", 2, 2, Work::movement, lower_simplified_norm},
    {"com.microsoft.BiasGelu", 2, 2, Work::arithmetic, lower_biased<Function::gelu>},
    {"com.microsoft.BiasSplitGelu", 2, 2, Work::arithmetic, lower_bias_split_gelu},
    {"com.microsoft.EmbedLayerNormalization", 1, 9, Work::movement, lower_embed_norm},
    {"com.microsoft.FastGelu", 1, 2, Work::arithmetic, lower_biased<Function::gelu_tanh>},
    {"com.microsoft.FusedConv", 2, 4, Work::arithmetic, lower_fused_conv},
    {"com.microsoft.FusedGemm", 2, 3, Work::arithmetic, lower_fused_gemm},
    {"com.microsoft.FusedMatMul", 2, 2, Work::arithmetic, lower_fused_matmul},
    {"com.microsoft.Gelu", 1, 1, Work::arithmetic, lower_biased<Function::gelu>},
    {"com.microsoft.QuickGelu", 1, 1, Work::arithmetic, lower_quick_gelu},
    {"com.microsoft.SkipLayerNormalization", 3, 5, Work::movement, lower_skip_norm<true>},
    {"com.microsoft.SkipSimplifiedLayerNormalization", 3, 4, Work::movement, lower_skip_norm<false>},
};

}  // namespace
}  // namespace sprat
