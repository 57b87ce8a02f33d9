// Dilation2D: its shape rule, reference and lowering.
#include "ops/windows/dilation.hpp"

#include "ops/lowering.hpp"
#include "ops/reference.hpp"
#include "ops/shape_rules.hpp"

namespace sprat {

Fact Dilation::infer(Facts inputs) const {
  const Fact& x = inputs[0];
  require_same_element(inputs);
  require_float(x);
  require_rank(x, 4, "the input");
  require_shape(inputs[1], joined({x.shape[1]}, Shape(window.kernel)), "the weights");
  return {x.element, require_windows(window, x)};
}

void Dilation::reference(Tensors inputs, const Tensor& output) const {
  const Strided x = Strided::dense(inputs[0].extents());
  const Window given = window.resolved(x.extents);
  const int64_t taps = count_of(window.kernel);
  int64_t next = 0;
  for_each_index(output.extents(), [&](const Extents& at) {
    const Window::Overlap overlap = given.overlap(spatial(at), spatial(x.extents));
    double largest = overlap.kernel.count() == 0 ? lowest : -std::numeric_limits<double>::infinity();
    for_each_index(overlap.kernel.extents, [&](const Extents& tap) {
      largest = std::max(largest, inputs[0].get<double>(x.at({at[0], at[1], 0, 0}) + overlap.input.at(tap)) +
                                      inputs[1].get<double>(at[1] * taps + overlap.kernel.at(tap)));
    });
    output.set(next++, largest);
  });
}

namespace {

double lowest_of(Element element) {
  if (element == Element::f16) return -0x1.FFCp15;
  if (element == Element::bf16) return -0x1.FEp127;
  return element == Element::f64 ? std::numeric_limits<double>::lowest() : std::numeric_limits<float>::lowest();
}

Value lower_dilation(Arguments& call) {
  require_rank(call[1].fact(), 3, "the weights");
  const Window window = read_own_window(call, fixed_kernel(between(call[1].shape(), 1, 3)));
  return emit(Dilation{window, lowest_of(call.stored_element(0))}, call.inputs());
}

const Registered<Lowering> lowerings{{"ai.sprat.Dilation2D", 2, 2, Work::arithmetic, lower_dilation}};

}  // namespace
}  // namespace sprat
