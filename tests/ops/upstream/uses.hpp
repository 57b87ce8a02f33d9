// Runs one use of an operator, with fixed and with free sizes, and works out sliding windows plainly to compare with.
#pragma once

#include <functional>

#include "tests/ops/calls.hpp"

namespace sprat::test {

struct Use {
  std::string name;  // After its domain.
  std::vector<Tensor> inputs;
  Attributes attributes;
  // A letter for each input: its sizes are 'f'ree, or it 'v'aries but they do not, or it is 'c'onstant.
  std::string roles = "fvvvv";

  // With all inputs constant.
  std::vector<Tensor> outputs(int count = 1) const;
  Tensor output() const { return outputs().front(); }
  // As a graph whose inputs have their roles.
  std::vector<Tensor> outputs_in_graph(int count = 1) const;

  // In both ways.
  void check(const std::vector<Tensor>& wanted, double tolerance = 1e-5) const;
  // Its outputs are the gradients of `forward` by the inputs `by`, given that `dy` is the output's.
  void check_gradients(const Use& forward, const Ints& by, const Tensor& dy) const;
};

// Each use is refused with a message that has this part.
void check_refusals(const std::vector<std::pair<Use, std::string>>& refusals);

Tensor doubles(Random& random, const Extents& extents);
Tensor as(Element element, const Tensor& x);
// A letter names each axis: "NCHW" to "NHWC".
Tensor arranged(const Tensor& x, std::string_view from, std::string_view to);

// One spatial axis. Tap t of position o reads o * stride - before + t * dilation.
struct Slide {
  int64_t size;
  int64_t kernel;
  int64_t stride;
  int64_t dilation;
  int64_t before = 0;
  int64_t positions = 0;

  int64_t span() const { return (kernel - 1) * dilation + 1; }
};

// Its tensors are float64, with the channels first.
struct Slides : std::vector<Slide> {
  // `front` followed by that member of each axis.
  Extents list(Extents front, int64_t Slide::* member) const;
  // Calls `visitor(position, tap, pixel)`, with offsets within a plane, for each tap that is inside the image.
  void for_each_tap(const std::function<void(int64_t, int64_t, int64_t)>& visitor) const;

  Tensor convolve(const Tensor& x, const Tensor& w, int64_t groups = 1) const;
  // From the positions to the image.
  Tensor deconvolve(const Tensor& x, const Tensor& w) const;
  // `result` gets the values and the pixels of each window's inside taps.
  Tensor pool(const Tensor& x, const std::function<double(const std::vector<double>&, const Ints&)>& result) const;
};

Tensor plus_bias(const Tensor& y, const Tensor& bias);

}  // namespace sprat::test
