// GraphEngine's operators: against plain loops and finite differences on random problems, worked examples, and
// refusals.
#include <algorithm>

#include "ops/shape_rules.hpp"
#include "tests/ops/upstream/uses.hpp"

namespace sprat::test {
namespace {

constexpr int trials = 12;

Use engine(const std::string& name, std::vector<Tensor> inputs, Attributes attributes = {},
           std::string roles = "fvvvv") {
  return {"ai.sprat.graphengine." + name, std::move(inputs), std::move(attributes), std::move(roles)};
}

Attributes with(Attributes attributes, const std::string& name, Attribute value) {
  attributes[name] = std::move(value);
  return attributes;
}

Ints sizes_of(const Tensor& x) { return {x.extents().begin(), x.extents().end()}; }

struct Problem {
  explicit Problem(Random& random)
      : data_format(random.one_of({"NHWC", "NCHW"})), filter_format(random.one_of({"HWCN", "NHWC", "NCHW"})) {
    for (int axis = 0; axis < 2; ++axis) {
      Slide slide{0, random.between(1, 3), random.between(1, 3), random.between(1, 2), random.between(0, 2)};
      pads.insert(pads.end(), {slide.before, random.between(0, 2)});
      slide.size = slide.span() + random.between(0, 3);
      slide.positions = (slide.size + slide.before + pads.back() - slide.span()) / slide.stride + 1;
      slides.push_back(slide);
    }
  }

  Ints pair(int64_t Slide::* member) const { return {slides[0].*member, slides[1].*member}; }
  // The strides have four entries, and the dilations two.
  Attributes depthwise_attributes() const {
    Ints strides(4, 1);
    std::ranges::copy(pair(&Slide::stride), strides.begin() + static_cast<int>(data_format.find('H')));
    return {{"strides", strides}, {"dilations", pair(&Slide::dilation)}, {"pads", pads}, {"data_format", data_format}};
  }
  Attributes attributes() const { return with(depthwise_attributes(), "filter_format", filter_format); }

  // From the canonical order.
  Tensor data(const Tensor& x) const { return arranged(x, "NCHW", data_format); }
  Tensor filter(const Tensor& w) const { return arranged(w, "NCHW", filter_format); }

  std::string data_format;
  std::string filter_format;
  Ints pads;
  Slides slides;
};

// The four gradients of `forward`. `s` is the ending of the names of their sizes.
void check_backprops(Random& random, const Use& forward, const std::string& s) {
  const Tensor& x = forward.inputs[0];
  const Tensor& w = forward.inputs[1];
  const Tensor dy = doubles(random, forward.output().extents());
  const std::string name = forward.name + "Backprop";
  const Attributes& attributes = forward.attributes;
  Use{name + "Input", {ints(sizes_of(x)), w, dy}, attributes, "vvf"}.check_gradients(forward, {0}, dy);
  Use{name + "InputD", {w, dy}, with(attributes, "input_size" + s, sizes_of(x)), "vf"}.check_gradients(forward, {0},
                                                                                                       dy);
  Use{name + "Filter", {x, as(Element::i32, ints(sizes_of(w))), dy}, attributes, "vvf"}.check_gradients(forward, {1},
                                                                                                        dy);
  Use{name + "FilterD", {x, dy}, with(attributes, "filter_size" + s, sizes_of(w)), "ff"}.check_gradients(forward, {1},
                                                                                                         dy);
}

// The operator is linear in that input, so differences with a step of 1 are exact, even in float32.
Tensor unit_differences(Use forward, size_t input, const Tensor& dy) {
  const Tensor slopes(Element::f32, forward.inputs[input].extents());
  for (int64_t i = 0; i < slopes.count(); ++i) {
    std::vector<float> unit(slopes.count(), 0);
    unit[i] = 1;
    forward.inputs[input] = floats(slopes.extents(), unit);
    slopes.set(i, run("ReduceSum", {run("Mul", {forward.output(), dy})}).get<double>(0));
  }
  return slopes;
}

}  // namespace

TEST_CASE("GraphEngine: Conv2D and its gradients") {
  Random random(1);
  for (int trial = 0; trial < trials; ++trial) {
    CAPTURE(trial);
    const Problem problem(random);
    const Tensor x = doubles(random, problem.slides.list({2, 2}, &Slide::size));
    const Tensor w = doubles(random, problem.slides.list({3, 2}, &Slide::kernel));
    const Tensor b = doubles(random, {3});
    const Use forward = engine("Conv2D", {problem.data(x), problem.filter(w), b}, problem.attributes());
    forward.check({problem.data(plus_bias(problem.slides.convolve(x, w), b))});
    check_backprops(random, forward, "s");
  }
}

TEST_CASE("GraphEngine: DepthwiseConv2D and its gradients") {
  Random random(2);
  for (int trial = 0; trial < trials; ++trial) {
    CAPTURE(trial);
    const Problem problem(random);
    const Tensor x = doubles(random, problem.slides.list({1, 2}, &Slide::size));
    const Tensor w = doubles(random, problem.slides.list({6, 1}, &Slide::kernel));
    const Tensor b = random.tensor({6}, -9, 9, Element::i8);
    const Tensor filter = arranged(w.reshaped(problem.slides.list({2, 3}, &Slide::kernel)), "CKHW", "HWCK");
    const Use forward = engine("DepthwiseConv2D", {problem.data(x), filter, b}, problem.depthwise_attributes());
    forward.check({problem.data(plus_bias(problem.slides.convolve(x, w, 2), as(Element::f64, b)))});
    check_backprops(random, forward, "");
  }
}

TEST_CASE("GraphEngine: Deconvolution") {
  Random random(3);
  for (int trial = 0; trial < trials; ++trial) {
    CAPTURE(trial);
    Problem problem(random);
    for (int axis = 0; axis < 2; ++axis) {
      Slide& slide = problem.slides[axis];
      slide.positions = 5;
      slide.size = 4 * slide.stride + slide.span() - slide.before - problem.pads[2 * axis + 1];
    }
    const Tensor x = doubles(random, problem.slides.list({2, 3}, &Slide::positions));
    const Tensor w = doubles(random, problem.slides.list({3, 2}, &Slide::kernel));
    const Tensor b = doubles(random, {2});
    engine("Deconvolution", {problem.data(x), problem.filter(w), b}, problem.attributes())
        .check({problem.data(plus_bias(problem.slides.deconvolve(x, w), b))});
  }
}

TEST_CASE("GraphEngine: int8 convolutions pad with offset_a") {
  const Tensor x = as(Element::i8, floats({1, 1, 2, 1}, {100, -3}));
  const Tensor w = as(Element::i8, floats({1, 2, 1, 1}, {2, 100}));
  const Tensor b = as(Element::i32, floats({1000}));
  const Tensor zero = Tensor::scalar(Element::i8, 0);
  const Attributes attributes{{"pads", Ints{0, 0, 1, 1}}};
  for (const char* name : {"Conv2D", "DepthwiseConv2D"}) {
    engine(name, {x, w, b, zero}, with(attributes, "offset_a", -5))
        .check({as(Element::i32, floats({1, 1, 3, 1}, {10990, 900, 494}))});
    engine(name, {x, w}, attributes).check({as(Element::i32, floats({1, 1, 3, 1}, {10000, -100, -6}))});
    CHECK_THROWS_WITH(engine(name, {x, w, {}, Tensor::scalar(Element::i8, 1)}).outputs_in_graph(),
                      says("offset_w, which is reserved, is 1"));
  }
}

TEST_CASE("GraphEngine: Conv2D's gradients pad by 1 unless told, and a float16 filter's is float32") {
  const Tensor x = as(Element::f16, floats({1, 1, 1, 1}, {2048}));
  const Tensor dy = counting({1, 3, 3, 1}, Element::f16);
  const Attributes attributes{{"strides", Ints{}}};
  engine("Conv2DBackpropFilter", {x, ints({1, 1, 1, 1}), dy}, attributes).check({floats({1, 1, 1, 1}, {8192})});
  engine("Conv2DBackpropInput", {ints({1, 1, 1, 1}), x, dy}, attributes, "fvf")
      .check({as(Element::f16, floats({1, 1, 1, 1}, {8192}))});
}

TEST_CASE("GraphEngine: the CCE convolution and its gradients") {
  Random random(4);
  for (int trial = 0; trial < trials; ++trial) {
    CAPTURE(trial);
    Problem problem(random);
    const int64_t pad_mode = trial % 3;
    const int64_t mode = trial % 2;
    for (Slide& slide : problem.slides) {
      if (pad_mode == 0) continue;
      slide.positions = (slide.size - (pad_mode == 1 ? 1 : slide.span())) / slide.stride + 1;
      slide.before = std::max<int64_t>((slide.positions - 1) * slide.stride + slide.span() - slide.size, 0) / 2;
    }
    const Tensor x = random.tensor(problem.slides.list({1, 4}, &Slide::size));
    const Tensor w = random.tensor(problem.slides.list({6, 2}, &Slide::kernel), -3, 3, Element::i8);
    const Tensor taps = as(Element::f64, w);
    const int64_t plane = w.count() / 12;
    for (double* first = taps.data<double>(); mode == 0 && first != taps.data<double>() + w.count(); first += plane) {
      std::reverse(first, first + plane);
    }
    const Tensor y = as(Element::f32, problem.slides.convolve(as(Element::f64, x), taps, 2));
    const Attributes shared{{"stride", problem.pair(&Slide::stride)},
                            {"dilation", problem.pair(&Slide::dilation)},
                            {"pad", problem.pads},
                            {"group", 2},
                            {"mode", mode},
                            {"algo", 3}};
    const Attributes attributes = with(shared, "pad_mode", pad_mode);
    const Use forward = engine("Conv2DCCE", {x, w}, with(attributes, "kernel", problem.pair(&Slide::kernel)));
    const Tensor b = random.tensor({6});
    engine("Conv2DCCE", {x, w, b}, with(attributes, "num_output", 6)).check({plus_bias(y, b)});

    // Half of the trials give the shapes as attributes, which win over the inputs.
    const bool as_attribute = trial >= trials / 2;
    const auto sizes = [&](const Tensor& of) {
      return as(Element::i8, ints(as_attribute ? Ints(4, 1) : sizes_of(of)));
    };
    const auto stated = [&](const Tensor& of) { return as_attribute ? sizes_of(of) : Ints(4, 0); };
    const Tensor dy = random.tensor(y.extents());
    engine("Conv2DBackpropFilterCCE", {x, sizes(w), dy},
           with(with(shared, "padding", pad_mode), "conv_grad_filter_output_shape", stated(w)), "fvf")
        .check({unit_differences(forward, 1, dy)});
    const Tensor dx = problem.data(unit_differences(forward, 0, dy));
    engine("Conv2DBackpropInputCCE", {sizes(dx), as(Element::f32, w), problem.data(dy)},
           with(with(attributes, "format", int64_t{problem.data_format == "NHWC"}), "conv_grad_input_output_shape",
                stated(dx)),
           "vvf")
        .check({dx});
  }
}

TEST_CASE("GraphEngine: BiasAddGrad") {
  const Attributes nchw{{"data_format", "NCHW"}};
  engine("BiasAddGrad", {counting({2, 3}, Element::i64)}).check({ints({3, 5, 7})});
  engine("BiasAddGrad", {counting({2, 1, 2})}, nchw).check({floats({1, 5})});
  Random random(5);
  const Tensor dy = doubles(random, {2, 2, 3, 2, 4});
  engine("BiasAddGrad", {dy}).check_gradients({"Add", {dy, doubles(random, {4})}}, {1}, dy);
}

TEST_CASE("GraphEngine: fractional pools and their gradients") {
  Random random(6);
  for (int trial = 0; trial < trials; ++trial) {
    CAPTURE(trial);
    const bool is_max = trial % 2 == 0;
    const int64_t overlapping = random.between(0, 1);
    const Attributes attributes{{"overlapping", overlapping},
                                {"pseudo_random", random.between(0, 1)},
                                {"deterministic", 1},
                                {"seed", trial + 1},
                                {"seed2", 7}};
    const Tensor x = doubles(random, {1, 7, 9, 2});
    const Use forward = engine(is_max ? "FractionalMaxPool" : "FractionalAvgPool", {x},
                               with(attributes, "pooling_ratio", std::vector{1.F, 1.5F, 2.5F, 1.F}));
    const std::vector<Tensor> outputs = forward.outputs(3);
    const Tensor y(Element::f64, {1, 4, 3, 2});
    for (int64_t i = 0; i < y.count(); ++i) {
      const auto bounds = [&](int64_t step) {
        return ints({outputs[1].get<int64_t>(i / 6 + step) + step * overlapping,
                     outputs[2].get<int64_t>(i / 2 % 3 + step) + step * overlapping, i % 2 + step});
      };
      const Tensor cell = run("Slice", {x, bounds(0), bounds(1), ints({1, 2, 3})});
      y.set(i, run(is_max ? "ReduceMax" : "ReduceMean", {cell}).get<double>(0));
    }
    forward.check({y, outputs[1], outputs[2]});

    const Tensor dy = doubles(random, y.extents());
    const std::vector<Tensor> first = is_max ? std::vector{x, y} : std::vector{ints(sizes_of(x))};
    Use{forward.name + "Grad", joined(first, {dy, outputs[1], outputs[2]}), {{"overlapping", overlapping}}, "fffff"}
        .check_gradients(forward, {0}, dy);
  }
}

TEST_CASE("GraphEngine: NthElement and DataFormatVecPermute") {
  const Tensor x = floats({2, 4}, {3, 1, 4, 1, -5, 9, 2, 6});
  const auto n = [](double value) { return Tensor::scalar(Element::i32, value); };
  engine("NthElement", {x, n(2)}).check({floats({3, 6})});
  engine("NthElement", {x, n(3)}, {{"reverse", 1}}, "fc").check({floats({1, -5})});
  engine("NthElement", {ints({7, 5, 6}), n(0)}).check({Tensor::scalar(Element::i64, 5)});
  CHECK_THROWS_WITH(engine("NthElement", {x, n(4)}).outputs_in_graph(), says("n is 4, but must lie between 0 and 3"));

  engine("DataFormatVecPermute", {ints({1, 2, 3, 4})}).check({ints({1, 4, 2, 3})});
  engine("DataFormatVecPermute", {counting({4, 2}, Element::i32)}, {{"src_format", "NCHW"}, {"dst_format", "HWCN"}})
      .check({as(Element::i32, floats({4, 2}, {4, 5, 6, 7, 2, 3, 0, 1}))});
}

TEST_CASE("GraphEngine: refusals name the attribute") {
  const Tensor x = counting({1, 2, 2, 2});
  const Tensor w = counting({2, 2, 2, 2});
  const Tensor bytes = counting({2, 2, 2, 2}, Element::i8);
  const Tensor sizes = ints({2, 2, 2, 2});
  const Tensor bounds = ints({0, 2});
  const Attributes strides{{"strides", Ints{1, 1}}};
  check_refusals({
      {engine("Conv2D", {x, w}, {{"strides", Ints{1, 1, 2, 2}}}), "strides is [1, 1, 2, 2], but must be [1, h, w, 1]"},
      {engine("Conv2D", {x, w}, {{"dilations", Ints{1, 0}}}), "dilations[1] is 0, but must lie between 1 and"},
      {engine("Conv2D", {x, w}, {{"dilations", Ints{1, 2}}}),
       "the kernel spans 3 positions, but axis 2 of x has only 2"},
      {engine("Conv2D", {x, w}, {{"pads", Ints{1, 1}}}), "pads is [1, 1], but must be [top, bottom, left, right]"},
      {engine("Conv2D", {x, w}, {{"filter_format", "CHWN"}}), "'filter_format' is 'CHWN', but must be one of 'HWCN'"},
      {engine("Conv2D", {x, w}, {{"offset_a", 1}}), "offset_a is 1, but must be 0 for floats"},
      {engine("Conv2D", {bytes, bytes}, {{"offset_a", 128}}), "offset_a is 128, but must lie between -128 and 127"},
      {engine("Conv2D", {bytes, w}), "x is int8 and filter is float32"},
      {engine("Conv2D", {x, w, {}, bytes}), "offset_w, which is reserved, is 1"},
      {engine("Conv2D", {x, w}, {{"groups", 1}}), "has no attribute 'groups'"},
      {engine("Conv2DBackpropInput", {sizes, w, x}), "the attribute 'strides' is missing"},
      {engine("Conv2DBackpropInput", {sizes, w, x}, strides),
       "out_backprop has the shape [1, 2, 2, 2], but must have [2, 3, 3, 2]"},
      {engine("Conv2DBackpropInputD", {w, x}, strides), "the attribute 'input_sizes' is missing"},
      {engine("Conv2DBackpropFilter", {x, ints({2, 0, 2, 2}), x}, strides), "a kernel size of filter_sizes is 0"},
      {engine("Conv2DBackpropFilterD", {x, x}, with(strides, "filter_sizes", Ints{2, 2})),
       "filter_sizes must have 4 entries, not 2"},
      {engine("Deconvolution", {x, counting({2, 2, 2, 3})}),
       "x has 2 channels, but filter, of the shape [2, 2, 2, 3], takes 3"},
      {engine("DepthwiseConv2D", {x, w, counting({2})}),
       "bias has the shape [2], but must have one value for each of 4"},
      {engine("DepthwiseConv2DBackpropInput", {sizes, w, x}, {{"pads", Ints{0, -1, 0, 0}}}), "pads[1] is -1"},
      {engine("DepthwiseConv2DBackpropInputD", {w, x}), "the attribute 'input_size' is missing"},
      {engine("DepthwiseConv2DBackpropFilter", {x, ints({1, 1, 1, 2}), x}), "input has 2 channels, but filter_size"},
      {engine("DepthwiseConv2DBackpropFilterD", {x, x}, {{"filter_format", "HWCN"}, {"filter_size", Ints{1, 1, 2, 1}}}),
       "has no attribute 'filter_format'"},
      {engine("Conv2DCCE", {x, w}, {{"mode", 2}}), "mode is 2, but must be 0 (convolution) or 1 (cross-correlation)"},
      {engine("Conv2DCCE", {x, w}, {{"kernel", Ints{2, 3}}}), "kernel[1] is 3, but w has the shape [2, 2, 2, 2]"},
      {engine("Conv2DCCE", {x, w}, {{"num_output", 3}}), "num_output is 3"},
      {engine("Conv2DCCE", {bytes, w}), "x is int8, but must be float32"},
      {engine("Conv2DBackpropInputCCE", {sizes, w, x}, {{"format", 2}}),
       "format is 2, but must be 0 (NCHW) or 1 (NHWC)"},
      {engine("Conv2DBackpropFilterCCE", {x, sizes, x}, {{"padding", 3}}), "padding is 3, but must be 0 (pad), 1"},
      {engine("BiasAddGrad", {counting({2, 2})}, {{"data_format", "NCHW"}}), "x in NCHW must have rank 3 or more"},
      {engine("FractionalMaxPool", {x}, {{"pooling_ratio", std::vector{1.F, 1.F, 1.F, 2.F}}}),
       "pooling_ratio is [1, 1, 1, 2], but must be [1, h, w, 1]"},
      {engine("FractionalAvgPool", {x}, {{"pooling_ratio", std::vector(4, 1.F)}, {"seed", 1}}), "deterministic"},
      {engine("FractionalMaxPoolGrad", {x, x, counting({1, 1, 1, 2}), bounds, bounds}), "orig_output has the shape"},
      {engine("FractionalAvgPoolGrad", {bounds, x, bounds, bounds}), "orig_input_tensor_shape must have 4 entries"},
      {engine("NthElement", {x, Tensor::scalar(Element::i32, -1)}), "n is -1, but must lie between 0 and 1"},
      {engine("NthElement", {x, ints({1})}), "n is int64[1], but must be an int32 scalar"},
      {engine("DataFormatVecPermute", {sizes}, {{"src_format", "NHHC"}}), "src_format is 'NHHC'"},
      {engine("DataFormatVecPermute", {sizes}, {{"dst_format", "NCHH"}}), "dst_format is 'NCHH'"},
      {engine("DataFormatVecPermute", {bounds}), "x has the shape [2], but must have [4]"},
  });
}

}  // namespace sprat::test
