#include "backends/cuda/kernels/formula.hpp"

#include <bit>

#include "backends/cuda/device/elementwise.hpp"
#include "backends/cuda/kernels/loops.hpp"

namespace sprat::cuda {
namespace {

// Small arguments launch sooner. Each loop has two passes at least, so no view that a launch takes needs more than 31.
constexpr int few_loops = 4;
constexpr int any_loops = 31;

// Until a large GPU is full of threads, each makes one vector. Beyond, each has several loads under way instead.
int passes_a_thread(int64_t vectors, int vector, std::span<const View> inputs) {
  constexpr int64_t resident_threads = 1 << 18;
  constexpr size_t bytes_under_way = 64;
  if (vectors <= resident_threads) return 1;
  size_t bytes = 0;
  for (const View& input : inputs) bytes += vector * size_of(input.element);
  return static_cast<int>(std::bit_floor(std::clamp<size_t>(bytes_under_way / bytes, 1, 4)));
}

std::string_view access_to(const Loops& loops, int view, int vector) {
  if (loops.widest_vector(view, vector) == vector) return "packed";
  return loops.step(view) == 0 ? "repeated" : "strided";
}

std::string declarations_of(const Formula& formula, size_t inputs) {
  std::string parameters;
  for (size_t i = 0; i < inputs; ++i) parameters += text(", auto x{}", i);
  return text(
      "{}\nstruct Formula {{\n  static SPRAT_DEVICE auto apply(const FaultReport& fault{}) {{ return {}; }}\n}};\n",
      formula.declarations, parameters, formula.expression);
}

template <int Capacity>
Task task_with(const Formula& formula, std::span<const View> inputs, const View& output, Loops loops) {
  Launch<ElementwiseArguments<Capacity>> launch;
  auto& arguments = launch.arguments;
  launch.writes(arguments.target, output);
  if (!formula.fault.empty()) launch.may_report(arguments.fault, formula.fault);

  const int vector = loops.widest_vector(0, full_vector(output.element));
  std::string readers;
  for (int i = 0; i < std::ssize(inputs); ++i) {
    launch.reads(arguments.inputs[i], inputs[i]);
    arguments.steps[i] = static_cast<int>(loops.step(1 + i));
    readers += text(", Input<{}, {}, Access::{}>", i, type_name(inputs[i].element), access_to(loops, 1 + i, vector));
  }
  loops.take_vectors(vector);
  loops.describe(arguments.walk);

  const int passes = passes_a_thread(loops.passes(), vector, inputs);
  const std::string type = text("ElementwiseArguments<{}>", Capacity);
  const std::string function =
      text("elementwise<Formula, {}, {}, {}{}>", type_name(output.element), vector, passes, readers);
  const KernelCall call{.header = "elementwise.cuh",
                        .arguments = type,
                        .function = function,
                        .declarations = declarations_of(formula, inputs.size()),
                        .loads_first = true};
  return launch.task(formula.name, 0, call, grid_for(divide_up(loops.passes(), passes)));
}

}  // namespace

Task formula_task(const Formula& formula, std::span<const View> inputs, const View& output) {
  static_assert(ElementwiseArguments<few_loops>::max_inputs == Program::max_operands);
  std::vector<Strided> views{output};
  views.insert(views.end(), inputs.begin(), inputs.end());
  const Loops loops(views, order_of(output));
  return (loops.depth() <= few_loops ? task_with<few_loops> : task_with<any_loops>)(formula, inputs, output, loops);
}

}  // namespace sprat::cuda
