// Linear attention. Each head goes through its tokens on one thread, with its state in the output.

#include "backends/cpu/kernel.hpp"
#include "backends/cpu/parallel.hpp"
#include "backends/cpu/simd/attention.hpp"
#include "ops/attention/linear.hpp"

namespace sprat::cpu {
namespace {

struct Operands {
  View q, k, v, initial, factors, output;
  std::optional<View> rates;
};

void follow_head(const AttentionLeaves& leaves, const LinearAttention& op, const Operands& all, int64_t head) {
  const int64_t tokens = all.q.extents[2];
  const int64_t sharers = all.q.extents[3];
  const int64_t depth = all.q.extents[4];
  const int64_t width = all.output.extents[3];
  const auto row = [&](const View& view, int64_t index) {
    const int64_t heads = view.extents[1];
    return view.data() + head / heads * view.strides[0] + head % heads * view.strides[1] + index * view.strides[2];
  };
  float* state = row(all.output, 0);
  for (int64_t i = 0; i < depth; ++i) std::copy_n(row(all.initial, i), width, state + i * width);
  for (int64_t token = 0; token < tokens; ++token) {
    leaves.update({state, depth, width, row(all.k, token), row(all.v, token), row(all.factors, token),
                   all.factors.strides[3], all.rates ? row(*all.rates, token) : nullptr});
    float* read = row(all.output, depth + token * sharers);
    std::fill_n(read, sharers * width, 0.0F);
    leaves.weigh({row(all.q, token), all.q.strides[3], sharers, state, width, depth, width, read, width});
    if (op.keeps_history) std::copy_n(state, depth * width, row(all.output, depth + tokens * sharers + token * depth));
  }
}

void bind_linear_attention(Binder& binder, const AttentionLeaves& leaves, const LinearAttention& op) {
  const auto rows = [&](int input) { return binder.input(input, all_axes(binder.facts()[input].rank()), Fit::lanes); };
  Operands all{rows(0), rows(1), rows(2), rows(3), binder.input(4), binder.output(all_axes(4), Fit::dense)};
  if (binder.facts().size() > 5) all.rates = binder.input(5);
  const int64_t heads = all.output.extents[0] * all.output.extents[1];
  const double flops =
      static_cast<double>(5 * all.k.count() + 2 * all.q.count()) * static_cast<double>(all.v.extents[3]);
  binder.add({"linear attention", flops, 0, [=, &leaves](const Workspace& workspace) {
                parallel(workspace.executor, flops / 16, heads, [&](Interval share, int) {
                  for (int64_t head = share.begin; head < share.end; ++head) follow_head(leaves, op, all, head);
                });
              }});
}

Offer linear_attention_kernel(const Problem& problem, Device& device) {
  const auto* attention = problem.as_f32<LinearAttention>();
  if (attention == nullptr || problem.epilogue) return {};
  return Step{[&leaves = attention_leaves(device.cpu.isa), op = *attention](Binder& binder) {
    bind_linear_attention(binder, leaves, op);
  }};
}

const Registered<Kernel> kernels{{"cpu-linear-attention", linear_attention_kernel}};

}  // namespace
}  // namespace sprat::cpu
