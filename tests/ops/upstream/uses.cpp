// Runs uses of operators, and the plain loops that they are compared with.
#include "tests/ops/upstream/uses.hpp"

#include "ops/reference.hpp"
#include "ops/shape_rules.hpp"
#include "tests/support/gradients.hpp"
#include "tests/support/graphs.hpp"

namespace sprat::test {
namespace {

Tensor zeros(const Extents& extents) {
  const Tensor result(Element::f64, extents);
  std::fill_n(result.data<double>(), result.count(), 0);
  return result;
}

// Plane `channel` of item `item`, which may be a filter.
double* plane(const Tensor& x, int64_t item, int64_t channel) {
  return x.data<double>() + (item * x.extents()[1] + channel) * count_of(spatial(x.extents()));
}

}  // namespace

std::vector<Tensor> Use::outputs(int count) const {
  std::vector<Input> constants;
  constants.reserve(inputs.size());
  for (const Tensor& input : inputs) constants.push_back(input ? Input(input) : Input());
  const Lowered result = lowered(name, constants, attributes, newest_opset, count);
  std::vector<Tensor> tensors(count);
  for (int i = 0; i < count; ++i) tensors[i] = result.tensor(i);
  return tensors;
}

std::vector<Tensor> Use::outputs_in_graph(int count) const {
  Builder builder;
  Values values;
  std::vector<Tensor> fed;
  for (const Tensor& input : inputs) {
    const char role = roles.at(values.size());
    if (!input || role == 'c') {
      values.push_back(input ? builder.graph().constant(input) : Value());
      continue;
    }
    values.push_back(
        builder.input(role == 'f' ? unknown_shape(input.rank()) : Shape(input.extents()), input.element()));
    fed.push_back(input);
  }
  for (const Value output : builder.graph().call({"", name, newest_opset, attributes, count}, values))
    builder.output(output);
  return run(builder.graph(), fed);
}

void Use::check(const std::vector<Tensor>& wanted, double tolerance) const {
  INFO(name);
  const auto count = static_cast<int>(wanted.size());
  for (const std::vector<Tensor>& got : {outputs(count), outputs_in_graph(count)}) {
    for (int i = 0; i < count; ++i) check_close(got[i], wanted[i], tolerance);
  }
}

void Use::check_gradients(const Use& forward, const Ints& by, const Tensor& dy) const {
  INFO(name);
  const std::vector<Tensor> gradients = outputs(static_cast<int>(by.size()));
  check(gradients);
  for (size_t i = 0; i < by.size(); ++i) {
    const auto output_with = [&](const Tensor& moved) {
      Use use = forward;
      use.inputs[by[i]] = moved;
      return use.output();
    };
    check_gradient(output_with, forward.inputs[by[i]], dy, gradients[i]);
  }
}

void check_refusals(const std::vector<std::pair<Use, std::string>>& refusals) {
  for (const auto& [use, part] : refusals) CHECK_THROWS_WITH(use.outputs(), says(part));
}

Tensor doubles(Random& random, const Extents& extents) { return random.tensor(extents, -1, 1, Element::f64); }

Tensor as(Element element, const Tensor& x) { return evaluate(Cast{element}, {&x, 1}); }

Tensor arranged(const Tensor& x, std::string_view from, std::string_view to) {
  Ints axes;
  for (const char letter : to) axes.push_back(static_cast<int64_t>(from.find(letter)));
  return run("Transpose", {x}, {{"perm", axes}});
}

Extents Slides::list(Extents front, int64_t Slide::* member) const {
  for (const Slide& slide : *this) front.push_back(slide.*member);
  return front;
}

void Slides::for_each_tap(const std::function<void(int64_t, int64_t, int64_t)>& visitor) const {
  const Strided positions = Strided::dense(list({}, &Slide::positions));
  const Strided taps = Strided::dense(list({}, &Slide::kernel));
  for_each_index(positions.extents, [&](const Extents& position) {
    for_each_index(taps.extents, [&](const Extents& tap) {
      int64_t pixel = 0;
      for (size_t axis = 0; axis < size(); ++axis) {
        const Slide& slide = at(axis);
        const int64_t place = position[axis] * slide.stride - slide.before + tap[axis] * slide.dilation;
        if (place < 0 || place >= slide.size) return;
        pixel = pixel * slide.size + place;
      }
      visitor(positions.at(position), taps.at(tap), pixel);
    });
  });
}

Tensor Slides::convolve(const Tensor& x, const Tensor& w, int64_t groups) const {
  const Tensor y = zeros(list({x.extents()[0], w.extents()[0]}, &Slide::positions));
  for_each_index({x.extents()[0], w.extents()[0], w.extents()[1]}, [&](const Extents& index) {
    const int64_t channel = index[1] / (w.extents()[0] / groups) * w.extents()[1] + index[2];
    for_each_tap([&](int64_t position, int64_t tap, int64_t pixel) {
      plane(y, index[0], index[1])[position] += plane(x, index[0], channel)[pixel] * plane(w, index[1], index[2])[tap];
    });
  });
  return y;
}

Tensor Slides::deconvolve(const Tensor& x, const Tensor& w) const {
  const Tensor y = zeros(list({x.extents()[0], w.extents()[1]}, &Slide::size));
  for_each_index({x.extents()[0], w.extents()[0], w.extents()[1]}, [&](const Extents& index) {
    for_each_tap([&](int64_t position, int64_t tap, int64_t pixel) {
      plane(y, index[0], index[2])[pixel] += plane(x, index[0], index[1])[position] * plane(w, index[1], index[2])[tap];
    });
  });
  return y;
}

Tensor Slides::pool(const Tensor& x,
                    const std::function<double(const std::vector<double>&, const Ints&)>& result) const {
  const Tensor y = zeros(list({x.extents()[0], x.extents()[1]}, &Slide::positions));
  std::vector<Ints> pixels(count_of(spatial(y.extents())));
  for_each_tap([&](int64_t position, int64_t /*tap*/, int64_t pixel) { pixels[position].push_back(pixel); });
  for_each_index({x.extents()[0], x.extents()[1], std::ssize(pixels)}, [&](const Extents& index) {
    std::vector<double> values;
    for (const int64_t pixel : pixels[index[2]]) values.push_back(plane(x, index[0], index[1])[pixel]);
    plane(y, index[0], index[1])[index[2]] = result(values, pixels[index[2]]);
  });
  return y;
}

Tensor plus_bias(const Tensor& y, const Tensor& bias) {
  Extents extents(y.rank() - 1, 1);
  extents[0] = bias.count();
  return run("Add", {y, bias.reshaped(extents)});
}

}  // namespace sprat::test
