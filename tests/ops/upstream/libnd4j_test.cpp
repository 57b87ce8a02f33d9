// libnd4j's operators: against plain loops and finite differences on random problems, worked examples, and refusals.
#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "ops/shape_rules.hpp"
#include "tests/ops/upstream/uses.hpp"
#include "tests/support/graphs.hpp"

namespace sprat::test {
namespace {

constexpr int trials = 12;
constexpr int64_t explicit_pads = 0;
constexpr int64_t same = 1;
constexpr int64_t causal = 2;

Use nd4j(const std::string& name, std::vector<Tensor> inputs, const Ints& iargs, std::string roles = "fvvvv") {
  return {"ai.sprat.libnd4j." + name, std::move(inputs), {{"iargs", iargs}}, std::move(roles)};
}

// Every window has a tap inside the image, unless the problem is of a deconvolution.
Slide draw_slide(Random& random, int64_t pad, int64_t mode, int rank) {
  const int64_t kernel = random.between(pad + 1, 2 + pad);
  Slide slide{0, kernel, random.one_of<int64_t>({1, 2, 3, 5}), random.between(1, rank == 3 ? 1 : 2)};
  slide.size = slide.span() + random.between(0, rank == 3 ? 3 : 5);
  slide.before = mode == causal ? slide.span() - 1 : pad;
  slide.positions = (slide.size + slide.before + (mode == causal ? 0 : pad) - slide.span()) / slide.stride + 1;
  if (mode != same) return slide;
  slide.positions = (slide.size + slide.stride - 1) / slide.stride;
  slide.before = ((slide.positions - 1) * slide.stride + slide.span() - slide.size) / 2;
  return slide;
}

struct Problem {
  Problem(Random& random, int rank, int64_t last_mode)
      : mode(random.between(0, last_mode)), layout(random.between(0, 1)), format(random.between(0, 2)) {
    axes = std::string("DHW").substr(3 - rank);
    for (int i = 0; i < rank; ++i) {
      pads.push_back(random.between(0, 1));
      slides.push_back(draw_slide(random, pads.back(), mode, rank));
    }
  }

  Ints iargs(const Ints& rest) const {
    const Extents front = joined(slides.list(slides.list({}, &Slide::kernel), &Slide::stride), pads);
    const Extents base = joined(slides.list(front, &Slide::dilation), {mode});
    return joined(Ints(base.begin(), base.end()), rest);
  }
  Ints conv_iargs() const { return iargs({layout, format}); }

  // From the canonical order.
  Tensor data(const Tensor& x) const { return layout == 0 ? x : arranged(x, "NC" + axes, "N" + axes + "C"); }
  Tensor weights(const Tensor& w, const std::string& first_two = "MC") const {
    return arranged(w, first_two + axes, std::array{axes + "CM", "MC" + axes, "M" + axes + "C"}[format]);
  }
  Tensor depthwise_weights(const Tensor& w) const {
    return weights(w.reshaped(slides.list({2, 3}, &Slide::kernel)), "CM");
  }

  int64_t mode;
  int64_t layout;
  int64_t format;
  std::string axes;
  Extents pads;
  Slides slides;
};

// Checks `name`, and then `name`_bp. The first two operands are upstream's, and `y` is canonical and has no bias.
void check_layer(Random& random, const std::string& name, const Problem& problem, std::vector<Tensor> operands,
                 Tensor y) {
  if (random.chance(0.6)) {
    const int64_t channels = y.extents()[1];
    operands.push_back(doubles(random, random.one_of<Extents>({{channels}, {1, channels}})));
    y = plus_bias(y, operands.back());
  }
  const Use forward = nd4j(name, operands, problem.conv_iargs());
  forward.check({problem.data(y)});

  Ints by(operands.size());
  std::iota(by.begin(), by.end(), 0);
  const Tensor dy = problem.data(doubles(random, y.extents()));
  const int64_t place = name == "sconv2d" ? 1 : std::ssize(operands);
  operands.insert(operands.begin() + place, dy);
  Use backward = nd4j(name + "_bp", operands, problem.conv_iargs());
  backward.roles[place] = 'f';
  backward.check_gradients(forward, by, dy);
}

}  // namespace

TEST_CASE("libnd4j: convolutions and their gradients") {
  Random random(1);
  for (int trial = 0; trial < 2 * trials; ++trial) {
    CAPTURE(trial);
    const int rank = trial % 3 + 1;
    const Problem problem(random, rank, rank == 3 ? same : causal);
    const Tensor x = doubles(random, problem.slides.list({rank == 3 ? 1 : 2, 2}, &Slide::size));
    const Tensor w = doubles(random, problem.slides.list({3, 2}, &Slide::kernel));
    check_layer(random, std::array{"conv1d", "conv2d", "conv3dnew"}[rank - 1], problem,
                {problem.data(x), problem.weights(w)}, problem.slides.convolve(x, w));
  }
}

TEST_CASE("libnd4j: the input gradients that take a shape") {
  Random random(2);
  for (int trial = 0; trial < trials; ++trial) {
    CAPTURE(trial);
    const Problem problem(random, 2, trial % 2 == 0 ? causal : same);
    const Tensor x = problem.data(doubles(random, problem.slides.list({1, 2}, &Slide::size)));
    const Tensor w = problem.weights(doubles(random, problem.slides.list({3, 2}, &Slide::kernel)));
    const Tensor dy = problem.data(doubles(random, problem.slides.list({1, 3}, &Slide::positions)));
    const Tensor shape = as(Element::i32, Tensor::list(x.extents()));
    nd4j(trial % 2 == 0 ? "conv2d_input_bp" : "deconv2d_tf", {shape, w, dy}, problem.conv_iargs(), "fvf")
        .check_gradients(nd4j("conv2d", {x, w}, problem.conv_iargs()), {0}, dy);
  }
}

TEST_CASE("libnd4j: depthwise, pointwise and separable convolutions, and their gradients") {
  Random random(3);
  for (int trial = 0; trial < trials; ++trial) {
    CAPTURE(trial);
    const Problem problem(random, 2, same);
    const Tensor x = doubles(random, problem.slides.list({1, 2}, &Slide::size));
    const Tensor w = doubles(random, problem.slides.list({6, 1}, &Slide::kernel));
    const Tensor middle = problem.slides.convolve(x, w, 2);
    const std::vector operands{problem.data(x), problem.depthwise_weights(w)};
    check_layer(random, trial % 2 == 0 ? "depthwise_conv2d" : "sconv2d", problem, operands, middle);

    Slides pixels;
    for (const Slide& slide : problem.slides) pixels.push_back({slide.positions, 1, 1, 1, 0, slide.positions});
    const Tensor points = doubles(random, {2, 6, 1, 1});
    const Tensor y = pixels.convolve(middle, points);
    check_layer(random, "sconv2d", problem, joined(operands, {problem.weights(points)}), y);
    const Tensor b = doubles(random, {2});
    nd4j("pointwise_conv2d", {problem.data(middle), problem.weights(points), b}, {problem.layout, problem.format})
        .check({problem.data(plus_bias(y, b))});
  }
}

TEST_CASE("libnd4j: deconvolutions and their gradients") {
  Random random(4);
  for (int trial = 0; trial < trials; ++trial) {
    CAPTURE(trial);
    const int rank = 2 + trial % 2;
    Problem problem(random, rank, same);
    for (Slide& slide : problem.slides) {
      slide.positions = random.between(2, 3);
      if (problem.mode == same) slide.before = (slide.span() - slide.stride) / 2;
      slide.size = problem.mode == same ? slide.positions * slide.stride
                                        : (slide.positions - 1) * slide.stride + slide.span() - 2 * slide.before;
    }
    const Tensor x = doubles(random, problem.slides.list({1, 2}, &Slide::positions));
    const Tensor w = doubles(random, problem.slides.list({2, rank == 2 ? 3 : 1}, &Slide::kernel));
    check_layer(random, rank == 2 ? "deconv2d" : "deconv3d", problem, {problem.data(x), problem.weights(w)},
                problem.slides.deconvolve(x, w));
  }
}

TEST_CASE("libnd4j: pools and their gradients") {
  Random random(5);
  for (int trial = 0; trial < 5 * trials; ++trial) {
    const std::string name =
        std::array{"maxpool2d", "avgpool2d", "pnormpool2d", "maxpool3dnew", "avgpool3dnew"}[trial % 5];
    CAPTURE(trial);
    const Problem problem(random, name.ends_with("2d") ? 2 : 3, same);
    const int64_t extra = name[0] == 'p' ? random.between(1, 3) : random.between(0, 1);
    const Tensor x = doubles(random, problem.slides.list({1, 2}, &Slide::size));
    const Tensor y = problem.slides.pool(x, [&](const std::vector<double>& taps, const Ints&) {
      if (name[0] == 'm') return std::ranges::max(taps);
      double sum = 0;
      for (const double tap : taps) sum += name[0] == 'p' ? std::pow(std::abs(tap), extra) : tap;
      const int64_t count = extra == 1 ? count_of(problem.slides.list({}, &Slide::kernel)) : std::ssize(taps);
      return name[0] == 'p' ? std::pow(sum, 1 / static_cast<double>(extra)) : sum / static_cast<double>(count);
    });
    const Ints iargs = problem.iargs({extra, problem.layout});
    const Use forward = nd4j(name, {problem.data(x)}, iargs);
    forward.check({problem.data(y)});
    const Tensor dy = problem.data(doubles(random, y.extents()));
    nd4j(name + "_bp", {problem.data(x), dy}, iargs, "ff").check_gradients(forward, {0}, dy);
  }
}

TEST_CASE("libnd4j: max_pool_with_argmax counts within the whole image") {
  const Tensor x = counting({2, 2, 1, 8});
  const Extents y{2, 2, 1, 2};
  // SAME reads columns 1 and 5.
  nd4j("max_pool_with_argmax", {x}, {1, 1, 1, 4, 0, 0, 1, 1, same})
      .check({floats(y, {1, 5, 9, 13, 17, 21, 25, 29}), ints({1, 5, 9, 13, 1, 5, 9, 13}).reshaped(y)});
  nd4j("max_pool_with_argmax", {x}, {1, 4, 1, 4, 0, 1, 1, 1, explicit_pads})
      .check({floats(y, {2, 6, 10, 14, 18, 22, 26, 30}), ints({2, 6, 10, 14, 2, 6, 10, 14}).reshaped(y)});
  CHECK(lowered("ai.sprat.libnd4j.max_pool_with_argmax", {variable({1, 2, 4, 4})},
                {{"iargs", Ints{2, 2, 2, 2, 0, 0, 1, 1, 0}}})
            .operators == "MaxPool");
}

TEST_CASE("libnd4j: im2col, its gradient and col2im") {
  Random random(6);
  for (int trial = 0; trial < 2 * trials; ++trial) {
    CAPTURE(trial);
    Problem problem(random, 2, same);
    Slides& slides = problem.slides;
    for (int i = 0; i < 2; ++i) slides[i].before = problem.pads[i];
    const Tensor x = doubles(random, slides.list({1, 1}, &Slide::size));
    const Extents extents = slides.list(slides.list({1, 1}, &Slide::kernel), &Slide::positions);
    const Tensor y = run("Expand", {Tensor::scalar(Element::f64, -1.5), Tensor::list(extents)});
    slides.for_each_tap([&](int64_t position, int64_t tap, int64_t pixel) {
      y.set(tap * extents[4] * extents[5] + position, x.get<double>(pixel));
    });
    Use forward = nd4j("im2col", {x}, problem.iargs({}));
    forward.attributes["targs"] = std::vector{-1.5F};
    forward.check({y});

    const Tensor dy = doubles(random, extents);
    nd4j("im2col_bp", {x, dy}, problem.iargs({}), "ff").check_gradients(forward, {0}, dy);
    const Extents iargs =
        slides.list(slides.list(joined(slides.list({}, &Slide::stride), problem.pads), &Slide::size), &Slide::dilation);
    nd4j("col2im", {dy}, joined(Ints(iargs.begin(), iargs.end()), {problem.mode}), "v")
        .check_gradients(forward, {0}, dy);
  }
  // No window reaches the image.
  nd4j("im2col", {counting({1, 1, 1, 2}, Element::i32)}, {1, 1, 1, 1, 0, 3, 1, 1, same})
      .check({as(Element::i32, floats({1, 1, 1, 1, 1, 2}, {0, 0}))});
  nd4j("col2im", {floats({1, 1, 1, 1, 1, 2}, {1, 2})}, {1, 1, 0, 3, 1, 2, 1, 1}, "v")
      .check({floats({1, 1, 1, 2}, {0, 0})});
}

TEST_CASE("libnd4j: upsampling, whose default layout is channels last, and its gradients") {
  nd4j("upsampling2d", {floats({1, 1, 2, 2}, {1, 2, 3, 4})}, {1, 2})
      .check({floats({1, 1, 4, 2}, {1, 2, 1, 2, 3, 4, 3, 4})});
  nd4j("upsampling2d", {floats({1, 1, 1, 2}, {1, 2})}, {2, 3, 1})
      .check({floats({1, 1, 2, 6}, {1, 1, 1, 2, 2, 2, 1, 1, 1, 2, 2, 2})});
  nd4j("upsampling3d", {floats({1, 2, 1, 1, 1}, {1, 2})}, {2, 1, 2})
      .check({floats({1, 4, 1, 2, 1}, {1, 1, 1, 1, 2, 2, 2, 2})});
  Random random(7);
  for (int trial = 0; trial < trials; ++trial) {
    const std::string name = trial % 2 == 0 ? "upsampling2d" : "upsampling3d";
    Ints iargs{random.between(0, 1)};
    Extents extents{2, 3};
    for (int i = 0; i < 2 + trial % 2; ++i) {
      iargs.insert(iargs.begin(), random.between(1, 3));
      extents.push_back(random.between(1, 2));
    }
    const Use forward = nd4j(name, {doubles(random, extents)}, iargs);
    const Tensor dy = doubles(random, forward.output().extents());
    nd4j(name + "_bp", {forward.inputs[0], dy}, {iargs.back()}, "ff").check_gradients(forward, {0}, dy);
  }
}

TEST_CASE("libnd4j: ismax marks the first maximum of each slice") {
  const Extents extents{2, 2, 2};
  for (const Element element : {Element::f32, Element::f16, Element::i32}) {
    const auto check = [&](const Ints& axes, const std::vector<float>& marks) {
      nd4j("ismax", {as(element, floats(extents, {1, 7, 7, 2, 9, 0, 3, 7}))}, axes)
          .check({as(element, floats(extents, marks))});
    };
    check({}, {0, 0, 0, 0, 1, 0, 0, 0});
    check({-1}, {0, 1, 1, 0, 1, 0, 0, 1});
    check({1, 2}, {0, 1, 0, 0, 1, 0, 0, 0});
    check({2, 0}, {0, 0, 1, 0, 1, 0, 0, 0});
    nd4j("ismax", {Tensor::scalar(element, -3)}, {}).check({Tensor::scalar(element, 1)});
    nd4j("ismax", {Tensor(element, {0, 3})}, {}).check({Tensor(element, {0, 3})});
  }
}

TEST_CASE("libnd4j: dilation2d takes its steps from arguments or inputs") {
  const Tensor x = floats({1, 1, 5, 1}, {1, 5, 2, 0, 3});
  const Tensor w = floats({1, 2, 1}, {0, 1});
  nd4j("dilation2d", {x, w}, {0, 1, 1, 2, 1, 1, 1, 1, 1}).check({floats({1, 1, 3, 1}, {3, 5, 4})});
  nd4j("dilation2d", {x, w, ints({1, 1, 1, 1}), ints({1, 1, 2, 1})}, {1}, "fvcc")
      .check({floats({1, 1, 3, 1}, {6, 2, 3})});
  CHECK_THROWS_WITH(nd4j("dilation2d", {x, w, ints({1, 1, 1, 1}), ints({1, 1, 2, 1})}, {1}).outputs_in_graph(),
                    says("is int64[4], but must be a constant vector"));
}

TEST_CASE("libnd4j: float16, an empty batch, and a kernel that is taken from the weights") {
  const auto halves = [](const Extents& extents, const std::vector<float>& values) {
    return as(Element::f16, floats(extents, values));
  };
  const Tensor w = halves({2, 1, 1}, {1, 2});
  const Ints iargs{-1, 1, 0, 1, causal};
  nd4j("conv1d", {halves({1, 1, 3}, {1, 2, 3}), w}, iargs).check({halves({1, 1, 3}, {2, 5, 8})});
  const Tensor none = halves({0, 1, 3}, {});
  nd4j("conv1d_bp", {none, w, halves({1}, {4}), none}, iargs, "fvvf")
      .check({none, halves({2, 1, 1}, {0, 0}), halves({1}, {0})});
  // Both taps lie in the pads, which gives float16's lowest number.
  nd4j("dilation2d", {halves({1, 1, 1, 1}, {3}), w}, {same, 1, 2, 1, 1, 1, 1, 1, 1})
      .check({halves({1, 1, 1, 1}, {-65504})});
}

TEST_CASE("libnd4j: a gradient that nothing reads is not computed") {
  CHECK(optimized([](Builder& b) {
          const Values inputs{b.input({1, 2, 4, 4}), b.weights({2, 2, 2, 3}), b.weights({3}), b.input({1, 3, 3, 3})};
          const Call call{"ai.sprat.libnd4j", "conv2d_bp", 1, {{"iargs", Ints{2, 2, 1, 1, 0, 0, 1, 1, 0}}}, 3};
          return b.graph().call(call, inputs)[2];
        }) == "ReduceSum");
}

TEST_CASE("libnd4j: what free sizes leave open is checked in a run") {
  const Use deconv = nd4j("deconv2d_bp", {counting({1, 1, 2, 2}), counting({2, 2, 1, 1}), counting({1, 1, 5, 4})},
                          {2, 2, 2, 2, 0, 0, 1, 1, 0}, "fvf");
  CHECK_THROWS_WITH(deconv.outputs_in_graph(), says("has the shape [1, 1, 5, 4], but must have [1, 1, 4, 4]"));
  const Use upsampling = nd4j("upsampling2d_bp", {counting({2, 2, 2, 1}), counting({1, 4, 4, 2})}, {}, "ff");
  CHECK_THROWS_WITH(upsampling.outputs_in_graph(), says("but must have [2, 4, 4, 1]"));
}

TEST_CASE("libnd4j: each operator refuses a list of the wrong length, and floats that it does not take") {
  int count = 0;
  for (const std::string_view name : registered_names()) {
    if (!name.starts_with("ai.sprat.libnd4j.")) continue;
    CAPTURE(name);
    ++count;
    const bool is_gradient = name.ends_with("_bp") || name.ends_with("_tf");
    const bool has_weights = name.find("conv") != std::string_view::npos || name.ends_with("dilation2d");
    const std::vector inputs(1 + int{is_gradient} + int{has_weights}, counting({1, 1, 1, 1}));
    const std::string long_list = name.ends_with("ismax") ? "named twice" : "iargs has 16 entries";
    check_refusals({{{std::string(name), inputs, {{"iargs", Ints(16, 1)}}}, long_list},
                    {{std::string(name), inputs, {{"targs", std::vector{1.F, 2.F}}}}, "targs has 2 entries"}});
  }
  CHECK(count == 37);
}

TEST_CASE("libnd4j: refusals name the argument") {
  const Tensor x = counting({1, 2, 4, 4});
  const Tensor w = counting({2, 2, 2, 3});
  const Tensor y = counting({1, 3, 3, 3});
  const Ints base{2, 2, 1, 1, 0, 0, 1, 1, 0};
  const auto with = [&](size_t position, int64_t value) {
    Ints iargs = base;
    iargs.resize(std::max(position + 1, iargs.size()));
    iargs[position] = value;
    return iargs;
  };
  check_refusals({
      {nd4j("conv2d", {x, w}, {2, 2}),
       "iargs has 2 entries, but must be the list 'kH kW sH sW pH pW dH dW mode layout? wFormat?'"},
      {nd4j("conv2d", {x, w}, with(1, 3)), "kW (iargs[1]) is 3, but w has the shape [2, 2, 2, 3]"},
      {nd4j("conv2d", {x, w}, with(2, 0)), "sH (iargs[2]) is 0, but must lie between 1 and"},
      {nd4j("conv2d", {x, w}, with(5, -1)), "pW (iargs[5]) is -1, but must lie between 0 and"},
      {nd4j("conv2d", {x, w}, with(6, 4)), "the kernel spans 5 positions, but axis 2 of x has only 4"},
      {nd4j("conv2d", {x, w}, with(8, 3)),
       "mode (iargs[8]) is 3, but must be 0 (explicit pads), 1 (SAME) or 2 (causal)"},
      {nd4j("conv2d", {x, w}, with(9, 2)), "layout (iargs[9]) is 2"},
      {nd4j("conv2d", {x, w}, with(9, 1)), "x has 4 channels, but w, of the shape [2, 2, 2, 3], takes 2"},
      {nd4j("conv2d", {x, w}, with(10, 3)), "wFormat (iargs[10]) is 3"},
      {nd4j("conv2d", {x, as(Element::f64, w)}, base), "x is float32 and w is float64"},
      {nd4j("conv2d", {x, w, counting({2})}, base), "b has the shape [2], but must have one value for each of 3"},
      {nd4j("conv2d", {x, w, counting({3, 1, 1})}, base), "b must have rank 1 or 2, not 3"},
      {nd4j("conv1d", {x, counting({2, 2, 3})}, {2, 1, 0, 1, 0}), "x must have rank 3, not 4"},
      {nd4j("conv2d_bp", {x, w, x}, base), "dy has the shape [1, 2, 4, 4], but must have [1, 3, 3, 3]"},
      {nd4j("conv2d_bp", {x, w, counting({2}), y}, base), "b is float32[2], but must have one float32 for each of 3"},
      {nd4j("conv2d_input_bp", {ints({1, 2, 4}), w, y}, base), "x_shape must have 4 entries, not 3"},
      {nd4j("conv2d_input_bp", {floats({1, 2, 4, 4}), w, y}, base), "x_shape is float32[4], but must be a vector"},
      {nd4j("deconv2d_tf", {ints({1, 2, -4, 4}), w, y}, base), "output_shape is [1, 2, -4, 4], but no size may be"},
      {nd4j("deconv2d_tf", {ints({1, 2, 4, 4}), w, y}, with(8, causal)), "mode (iargs[8]) is 2"},
      {nd4j("depthwise_conv2d", {x, w}, with(8, causal)), "is 2, but must be 0 (explicit pads) or 1 (SAME)"},
      {nd4j("pointwise_conv2d", {x, w}, {}), "w has the shape [2, 2, 2, 3], but must have [1, 1, 2, 3]"},
      {nd4j("sconv2d", {x, w, counting({1, 1, 5, 2})}, base), "has 6 channels, but wPoint, of the shape [1, 1, 5, 2]"},
      {nd4j("deconv2d", {y, w}, with(4, 2)), "with pads of 2 and 2, axis 2 of the output would have the size 0"},
      {nd4j("deconv2d_bp", {y, w, y}, base), "dy has the shape [1, 3, 3, 3], but must have [1, 2, 4, 4]"},
      {nd4j("maxpool2d", {x}, joined(with(0, -1), {0})), "kH (iargs[0]) is -1, but must lie between 1 and"},
      {nd4j("maxpool2d", {x}, joined(with(8, causal), {0})), "mode (iargs[8]) is 2"},
      {nd4j("maxpool2d_bp", {x, y}, with(9, 0)), "dy has the shape [1, 3, 3, 3], but must have [1, 2, 3, 3]"},
      {nd4j("avgpool2d", {x}, with(9, 2)), "extra (iargs[9]) is 2, but must be 0 (pads not counted) or 1"},
      {nd4j("pnormpool2d", {x}, with(9, 0)), "extra (iargs[9]) is 0, but must lie between 1 and"},
      {nd4j("im2col_bp", {x, y}, base), "dy has the shape [1, 3, 3, 3], but must have [1, 2, 2, 2, 3, 3]"},
      {nd4j("col2im", {counting({1, 1, 1, 1, 1, 1})}, {1, 1, 0, 0, 0, 1, 1, 1}), "H (iargs[4]) is 0"},
      {nd4j("upsampling2d", {x}, {2, 0}), "fW (iargs[1]) is 0"},
      {nd4j("upsampling2d_bp", {y, counting({1, 3, 6, 7})}, {1}), "whose image is no multiple of that of x"},
      {nd4j("ismax", {x}, {4}), "the axis iargs[0] is 4, but must lie between -4 and 3"},
      {nd4j("dilation2d", {x, counting({1, 1, 4})}, {0, 2, 1, 1, 1, 1, 1, 1, 1}),
       "rates is [2, 1, 1, 1], but must be [1, h, w, 1]"},
      {nd4j("dilation2d", {x, counting({1, 1, 3})}, Ints(9, 1)), "x has 4 channels, but w has the shape [1, 1, 3]"},
  });
}

}  // namespace sprat::test
