#include "backends/cpu/product_step.hpp"

namespace sprat::cpu {

Step product_step(const Problem& problem, Device& device, const ProductRecipe& recipe) {
  std::optional<PackedMatrices> packed;
  if (const Tensor& weights = problem.inputs[1].constant; weights && weights.count() > 0) {
    packed = pack_constant(device, weights, recipe.packing_layout(Strided::dense(weights.extents())), &problem);
  }
  const auto bind = [recipe, packed, &cpu = device.cpu, program = problem.epilogue](Binder& binder) {
    const auto pack_now = [&] {
      const View weights = binder.input(1, all_axes(binder.facts()[1].rank()), Fit::dense);
      return pack_each_run(cpu, binder, weights.as(recipe.packing_layout(weights)));
    };
    const PackedMatrices right = packed ? *packed : pack_now();
    std::unique_ptr<const GemmRows> left = recipe.rows(binder);
    Epilogue epilogue(cpu.isa, binder, program, {recipe.output_order});
    binder.choose(gemm_ways(right), [&](int way) {
      binder.add(
          gemm_task(recipe.kernel, cpu, binder.threads(), std::move(left), for_way(right, way), std::move(epilogue)));
      return true;
    });
  };
  return {bind, InputSet{packed ? 0b10U : 0}};
}

}  // namespace sprat::cpu
