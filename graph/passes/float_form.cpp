// Integer arithmetic spelled in floats, for a GPU. It meets regions of bytes in a file that was compiled for the CPU.
#include "graph/passes/passes.hpp"
#include "ops/algebra/matmul.hpp"
#include "ops/indexing/gather.hpp"
#include "ops/movement/shapes.hpp"
#include "ops/pointwise/fused.hpp"
#include "ops/quantized/bytes.hpp"
#include "ops/quantized/integer_products.hpp"
#include "ops/quantized/narrow.hpp"
#include "ops/quantized/quantize.hpp"
#include "ops/windows/pool.hpp"

namespace sprat::passes {
namespace {

Value centred_on(const Levels& levels, Value x) {
  const Pointwise clamp{Function::clamp, 1.0 * levels.low - levels.zero, 1.0 * levels.high - levels.zero};
  return emit(clamp, {compute(Function::round, {x})});
}

Value spelled_out(const ByteProduct& op, const Values& inputs) {
  using enum ByteProduct::Input;
  const Value zeros = along_axis(inputs[weight_zeros], op.weights_axis(), inputs[weights].rank());
  const Value ones = expanded(scalar_like(zeros, 1), zeros.shape());
  const Value sums = emit(IntegerSums{op.product()}, {dequantize(inputs[input], {}, inputs[input_zero]),
                                                      dequantize(inputs[weights], ones, zeros)});
  if (op.to != Element::u8) return cast(sums, op.to);

  const auto by_channel = [&](Value numbers) { return along_axis(numbers, op.output_axis(sums.rank()), sums.rank()); };
  Value t = (cast(sums, Element::f32) + by_channel(inputs[biases])) * by_channel(inputs[scales]);
  if (const auto& residual = op.residual) {
    t = (residual->inner ? centred_on(*residual->inner, t) : t) * scalar_like(t, residual->gain) +
        dequantize(inputs[addend], scalar_like(t, residual->scale), scalar_like(t, residual->zero));
  }
  return cast(centred_on(op.levels, t) + scalar_like(t, op.levels.zero), Element::u8);
}

Rule byte_product() {
  return {"ByteProduct in floats", node<ByteProduct>(),
          [](const Match& m) { return spelled_out(*m.root_node().as<ByteProduct>(), m.root_node().inputs); }};
}

Rule narrow_product() {
  return {"NarrowMatMul in floats", node<NarrowMatMul>(), [](const Match& m) {
            const Node& node = m.root_node();
            const NarrowMatMul& op = *node.as<NarrowMatMul>();
            std::vector<Tensor> weights;
            for (const Value input : std::span(node.inputs).subspan(1)) weights.push_back(input.fact().constant);
            if (!std::ranges::all_of(weights, &Tensor::operator bool)) return decline;
            return emit(MatMul{op.transpose_b}, {node.inputs[0], m.root().emitter().constant(op.widened(weights))});
          }};
}

Rule fused_product() {
  return {"fused product in floats", node<Fused>(), [](const Match& m) {
            const Fused& fused = *m.root_node().as<Fused>();
            if (!fused.head || !(fused.head->as<ByteProduct>() || fused.head->as<NarrowMatMul>())) return decline;
            const Values& inputs = m.root_node().inputs;
            Values registers(inputs.begin() + fused.head_inputs - 1, inputs.end());
            registers[0] = emit(*fused.head, {inputs.begin(), inputs.begin() + fused.head_inputs});
            for (const auto& [op, arguments] : fused.program.instructions) {
              Values operands{registers[arguments[0]], registers[arguments[1]]};
              operands.resize(arity(op.function));
              registers.push_back(emit(op, operands));
            }
            return registers.back();
          }};
}

// A negative index counts from the end, which is where the bits of a negative byte lead.
Rule recode() {
  const Any x;
  const Any table;
  return {"Recode as Gather", node<Recode>(x, table),
          [=](const Match& m) { return emit(Gather{}, {m[table], cast(m[x], Element::i32)}); }};
}

Rule pool_of_bytes() {
  const Any x;
  return {"pool of bytes in floats", node<Pool>(x), [=](const Match& m) {
            return is_byte(m[x].element()) ? cast(emit_on(m.root_node(), widen_bytes(m[x])), m[x].element()) : decline;
          }};
}

// The Round changes no value. It keeps the sums from being stored in 16 bits, which could not hold them.
Rule sums_in_floats() {
  const Pattern sums = node<IntegerSums>();
  return {"sums in floats", node<Cast>(sums), [=](const Match& m) {
            return compute(Function::round, {emit(m.as<IntegerSums>(sums).product, m.node(sums).inputs)});
          }};
}

}  // namespace

Rules float_form_rules() {
  return {byte_product(), narrow_product(), fused_product(), recode(), pool_of_bytes(), sums_in_floats()};
}

}  // namespace sprat::passes
