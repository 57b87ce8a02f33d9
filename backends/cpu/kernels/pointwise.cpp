// Elementwise functions of floats, alone or in chains.

#include "backends/cpu/arithmetic.hpp"
#include "backends/cpu/kernel.hpp"
#include "backends/cpu/nest.hpp"
#include "backends/cpu/parallel.hpp"

namespace sprat::cpu {
namespace {

constexpr int64_t block_elements = 4096;

std::optional<Program> program_of(const Problem& problem) {
  if (const auto* fused = problem.as<Fused>()) return fused->program;
  const auto* op = problem.as<Pointwise>();
  const auto is_f32 = [](const Fact& fact) { return fact.element == Element::f32; };
  if (op == nullptr || !Program::admits(op->function) || !std::ranges::all_of(problem.inputs, is_f32)) return {};
  return Program{arity(op->function), {{*op, {0, arity(op->function) - 1}}}};
}

// That of the largest operand, so that most of the data is read as it lies.
Extents choose_order(const Binder& binder) {
  const Facts facts = binder.facts();
  const auto largest = std::ranges::max_element(facts, {}, [](const Fact& fact) { return fact.shape.count().value(); });
  const Extents& extents = binder.output_extents();
  Extents order = order_of(binder.input(static_cast<int>(largest - facts.begin())).broadcast_to(extents));
  std::ranges::stable_partition(order, [&](int64_t axis) { return extents[axis] == 1; });
  return order;
}

View operand_view(Binder& binder, int index, const Extents& order) {
  const View given = binder.input(index);
  const View view = given.as(given.broadcast_to(binder.output_extents()));
  if (fits(view, order, Fit::lanes) || view.strides[order.back()] == 0) return view;
  Extents own_extents(view.rank() - given.rank(), 1);
  own_extents.insert(own_extents.end(), given.extents.begin(), given.extents.end());
  const View copy = binder.copied(given.as(given.broadcast_to(own_extents)), order);
  return copy.as(copy.broadcast_to(view.extents));
}

void bind_pointwise(Binder& binder, const Arithmetic& arithmetic) {
  const Extents order = choose_order(binder);
  const int count = static_cast<int>(binder.facts().size());
  const View output = binder.output(order, Fit::lanes);
  std::vector<Strided> layouts;
  absl::InlinedVector<std::pair<const Buffer*, int64_t>, 3> places;
  for (int i = 0; i < count; ++i) {
    const View operand = operand_view(binder, i, order);
    binder.may_overwrite(operand);
    layouts.push_back(operand);
    places.emplace_back(operand.buffer, operand.offset);
  }
  layouts.push_back(output);
  Nest nest(layouts, order);
  const Nest::Loop columns = nest.pop();
  const Nest::Loop rows = nest.pop();
  const Blocks blocks(std::move(nest), rows, columns, block_elements, block_elements);
  const double cycles = static_cast<double>(output.count()) * (0.2 + arithmetic.cycles_an_element());

  binder.add({.kernel = "pointwise", .run = [=](const Workspace& workspace) {
                parallel(workspace.executor, cycles, blocks.count(), [&](Interval share, int) {
                  Operands operands;
                  for (int64_t b = share.begin; b < share.end; ++b) {
                    const Blocks::Block block = blocks[b];
                    for (int i = 0; i < count; ++i) {
                      const auto* data = reinterpret_cast<const float*>(places[i].first->data) + places[i].second;
                      operands[i] = {data + block.offsets[i], blocks.rows().strides[i],
                                     blocks.columns().strides[i] == 0};
                    }
                    arithmetic.run(operands, output.data() + block.offsets[count], blocks.rows().strides[count],
                                   block.rows, block.columns);
                  }
                });
              }});
}

}  // namespace

Offer pointwise_kernel(const Problem& problem, Device& device) {
  const std::optional<Program> program = program_of(problem);
  if (!program || problem.epilogue) return {};
  return Step{[arithmetic = Arithmetic(device.cpu.isa, *program)](Binder& binder) { bind_pointwise(binder, arithmetic); }};
}

}  // namespace sprat::cpu
