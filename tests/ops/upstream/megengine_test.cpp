// MegEngine's operators: values worked by hand, every format against NCHW, and refusals.
#include <cctype>
#include <cmath>
#include <sstream>

#include "ops/reference.hpp"
#include "tests/ops/calls.hpp"

namespace sprat::test {
namespace {

using enum Element;

// "pad_h=1 mode=MAX src_scale=0.5": a value is an integer, a float if it has a point, or else a string.
Attributes parameters(const std::string& words) {
  Attributes attributes;
  std::istringstream stream(words);
  for (std::string word; stream >> word;) {
    const size_t equals = word.find('=');
    const std::string value = word.substr(equals + 1);
    Attribute& attribute = attributes[word.substr(0, equals)];
    if (std::isalpha(value[0]) != 0) {
      attribute = value;
    } else if (value.find('.') != std::string::npos) {
      attribute = std::stof(value);
    } else {
      attribute = std::stol(value);
    }
  }
  return attributes;
}

Lowered call(const std::string& name, const std::vector<Input>& inputs, const std::string& words, int outputs = 1) {
  return lowered("ai.sprat.megengine." + name, inputs, parameters(words), 1, outputs);
}

// The values repeat to fill it.
Tensor of(Element element, const Extents& extents, std::initializer_list<double> values) {
  Tensor tensor(element, extents);
  for (int64_t i = 0; i < tensor.count(); ++i) tensor.set(i, values.begin()[i % std::ssize(values)]);
  return tensor;
}

Tensor row(Element element, std::initializer_list<double> values) {
  return of(element, {1, 1, 1, std::ssize(values)}, values);
}

void gives(const std::string& name, const std::vector<Input>& inputs, const std::string& words, const Tensor& wanted) {
  INFO(name << " " << words);
  check_close(call(name, inputs, words).tensor(), wanted);
}

void refuses(const std::string& name, const std::vector<Input>& inputs, const std::string& words,
             const std::string& message) {
  INFO(name << " " << words);
  CHECK_THROWS_WITH(call(name, inputs, words), says(message));
}

// Copies `plain`, whose axes are `letters`, element by element to `layout`, where a small letter is a lane.
Tensor stored_as(const Tensor& plain, std::string_view letters, std::string_view layout, int64_t block) {
  const auto axis_of = [&](char letter) { return letters.find(static_cast<char>(std::toupper(letter))); };
  const auto step_of = [&](char letter) {
    return std::isupper(letter) != 0 && layout.find(static_cast<char>(std::tolower(letter))) != layout.npos ? block : 1;
  };
  Extents extents;
  for (const char letter : layout) {
    extents.push_back(std::islower(letter) != 0 ? block : plain.extents()[axis_of(letter)] / step_of(letter));
  }
  Tensor stored(plain.element(), extents);
  const Strided source = Strided::dense(plain.extents());
  int64_t next = 0;
  for_each_index(extents, [&](const Extents& index) {
    Extents from(plain.rank(), 0);
    for (size_t i = 0; i < layout.size(); ++i) from[axis_of(layout[i])] += index[i] * step_of(layout[i]);
    stored.set(next++, plain.get<double>(source.at(from)));
  });
  return stored;
}

const Tensor sixteen = counting({1, 1, 4, 4});
const std::string scales = "src_scale=0.5 filter_scale=0.5 ";

TEST_CASE("MegEngine's convolutions give the right values", "[megengine]") {
  const Tensor x = row(f32, {1, 2, 3});
  const Tensor w = row(f32, {1, 10});
  gives("convolution", {x, w}, "execution_policy=ANY", row(f32, {21, 32}));
  gives("convolution", {x, w}, "mode=CONVOLUTION pad_w=1 stride_w=2", row(f32, {1, 23}));
  gives("convolution", {row(f64, {1, 2, 3}), row(f64, {1, 10})}, "dilate_w=2", row(f64, {31}));
  gives("convolution", {row(f16, {2048, 1}), row(f16, {1, 1})}, "out_dtype=float32", row(f32, {2049}));
  gives("convolution", {of(f32, {0, 1, 1, 3, 4}, {0}), of(f32, {4, 1, 1, 2, 4}, {1})}, "format=NCHW4",
        of(f32, {0, 1, 1, 2, 4}, {0}));
  gives("convolution_v0", {row(f16, {1, 2}), row(f16, {3})}, "data_type=FLOAT_IO16xC32", row(f16, {3, 6}));
  gives("convolution_v0", {row(i8, {127, 127, 127}), row(i8, {127, 127, 127})}, "data_type=INT8x8x16",
        row(i16, {48387 - 65536}));
  gives("convolution3d", {x.reshaped({1, 3, 1, 1, 1}), w.reshaped({1, 2, 1, 1, 1})},
        "format=NDHWC mode=CONVOLUTION pad_d=1 stride_d=2", of(f32, {1, 2, 1, 1, 1}, {1, 23}));
  gives("mask_convolution", {x, w, of(i8, {1, 2}, {0, -3})}, "", row(f32, {0, 32}));

  gives("deconvolution", {x, w}, "stride_w=2 pad_w=1", row(f32, {10, 2, 20, 3}));
  gives("deconvolution", {row(u8, {11, 12}), row(u8, {4, 6})}, scales + "src_zero_point=10 filter_zero_point=5",
        row(i32, {-1, -1, 2}));
  gives("deconvolution_v0", {row(i8, {1, 2}), row(i8, {1, 10})}, "data_type=INT8x8x32 mode=CONVOLUTION",
        row(i32, {10, 21, 2}));
  gives("deconvolution3d", {x.reshaped({1, 1, 3, 1, 1}), w.reshaped({1, 1, 2, 1, 1})}, "",
        of(f32, {1, 1, 4, 1, 1}, {1, 12, 23, 30}));
}

TEST_CASE("MegEngine's sums of bytes stay exact beyond the range of float32", "[megengine]") {
  for (const int64_t depth : {1031, 1203}) {  // A prime, and one that falls into parts.
    const Tensor x = of(i8, {1, 2 * depth, 1, 1}, {127});
    const Tensor w = of(i8, {2, depth, 1, 1, 1}, {127});
    w.set(0, 125);
    const auto sum = static_cast<double>(depth * 127 * 127);
    const Tensor wanted = of(i32, {1, 2, 1, 1}, {sum - 254, sum});
    CHECK(call("deconvolution", {x, w}, "sparse=GROUP").tensor() == wanted);
    CHECK(call("convolution", {x, w.reshaped({2, 1, depth, 1, 1})}, "sparse=GROUP").tensor() == wanted);
  }
}

TEST_CASE("MegEngine's bias, activation and requantization give the right values", "[megengine]") {
  const std::vector<Input> reals{row(f32, {-5, 0, 2}), row(f32, {1}), row(f32, {1})};
  gives("conv_bias_activation", reals, "nonlineMode=RELU", row(f32, {0, 1, 3}));
  gives("conv_bias_activation", reals, "nonlineMode=H_SWISH", row(f32, {0, 4.0 / 6, 3}));
  gives("conv_bias_activation_v1", {reals[0], reals[1], row(f32, {5, 0, -2})}, "nonlineMode=SIGMOID data_type=FLOAT",
        row(f32, {0.5, 0.5, 0.5}));

  const std::vector<Input> bytes{row(i8, {-6, 0, 4, 127}), row(i8, {2}), row(i32, {2})};
  const std::string biased = scales + "bias_scale=0.25 ";
  gives("conv_bias_activation", bytes, biased + "out_dtype=qint8 out_scale=1.0", row(i8, {-3, 1, 3, 64}));
  gives("conv_bias_activation", bytes, biased + "out_dtype=qint8 out_scale=0.25", row(i8, {-10, 2, 10, 127}));
  gives("conv_bias_activation", bytes, biased + "out_dtype=qint32 nonlineMode=RELU", row(i32, {0, 2, 10, 256}));
  gives("conv_bias_activation", {bytes[0], bytes[1], row(f32, {1})}, scales + "out_dtype=float32",
        row(f32, {-2, 1, 3, 64.5}));
  // The pads are real zeros.
  gives("conv_bias_activation", {row(u8, {104}), row(u8, {7})},
        scales + "src_zero_point=100 filter_zero_point=10 pad_w=1 out_dtype=quint8 out_scale=2.0 out_zero_point=9",
        row(u8, {9, 7, 9}));
  gives("batch_conv_bias_activation",
        {of(i8, {2, 1, 1, 2, 4}, {1, 1, 1, 1, 2, 2, 2, 2}),
         of(i8, {2, 4, 1, 1, 1, 4},
            {1, 0, 0, 0, 2, 0, 0, 0, 3, 0, 0, 0, 4, 0, 0, 0, 0, 5, 0, 0, 0, 6, 0, 0, 0, 7, 0, 0, 0, 8, 0, 0}),
         of(i32, {1, 1, 1, 1, 4}, {0, 0, 0, 50})},
        biased + "format=NCHW4 out_dtype=qint8 out_scale=0.25",
        of(i8, {2, 1, 1, 2, 4}, {1, 2, 3, 54, 2, 4, 6, 58, 5, 6, 7, 58, 10, 12, 14, 66}));
}

TEST_CASE("each of MegEngine's formats gives what NCHW does", "[megengine]") {
  struct Case {
    const char* format;
    const char* input;
    const char* filter;  // Without G, it is dense.
    const char* output;
    int64_t block;
    int64_t output_block;
  };
  constexpr Case cases[] = {{"NHWC", "NHWC", "GMHWC", "NHWC", 1, 1},
                            {"NCHW4", "NCHWc", "GMCHWc", "NCHWc", 4, 4},
                            {"NCHW8", "NCHWc", "MCHWc", "NCHWc", 8, 8},
                            {"NCHW32", "NCHWc", "MCHWc", "NCHWc", 32, 32},
                            {"NCHW4_NCHW", "NCHWc", "MCHWc", "NCHW", 4, 1},
                            {"NCHW4_NCHW32", "NCHWc", "MCHWc", "NCHWc", 4, 32},
                            {"NCHW32_NCHW4", "NCHWc", "MCHWc", "NCHWc", 32, 4},
                            {"NCHW44", "NCHWc", "GMCHWcm", "NCHWc", 4, 4},
                            {"NCHW44", "NCHWc", "GMCHWg", "NCHWc", 4, 4},
                            {"NCHW44_DOT", "NCHWc", "MCHWmc", "NCHWc", 4, 4},
                            {"NCHW44_DOT", "NCHW", "MHWCm", "NCHWc", 4, 4},
                            {"NCHW88", "NCHWc", "MCHWcm", "NCHWc", 8, 8},
                            {"NCHW88", "NCHWc", "GMCHWg", "NCHWc", 8, 8},
                            {"NCHW88", "NCHW", "MHWCm", "NCHWc", 8, 8},
                            {"CHWN4", "CHWNc", "GCHWMc", "CHWNc", 4, 4},
                            {"NHWCD4", "NHCWc", "GMHWCm", "NHCWc", 4, 4},
                            {"NHWCD4", "NHCWc", "GMHWg", "NHCWc", 4, 4}};
  constexpr int64_t channels = 64;
  Random random(1);
  const Tensor x = random.tensor({2, channels, 3, 4});
  const Tensor bias = random.tensor({1, channels, 1, 1});
  for (const Case& c : cases) {
    const std::string_view layout = c.filter;
    const int64_t groups = layout.back() == 'g' ? channels : layout.front() == 'G' ? 2 : 1;
    const Tensor filter = random.tensor({groups, channels / groups, channels / groups, 2, 3});
    const Tensor input = stored_as(x, "NCHW", c.input, c.block);
    const Tensor weights = stored_as(filter, "GMCHW", layout, c.block);
    const auto output = [&](const Tensor& y) { return stored_as(y, "NCHW", c.output, c.output_block); };
    const std::string window = text("pad_w=1 stride_w=2 format={} ", c.format);
    const std::string own = window + (groups > 1 ? "mode=CONVOLUTION sparse=GROUP" : "mode=CONVOLUTION");
    const std::string plain = "pad_w=1 stride_w=2 mode=CONVOLUTION sparse=GROUP";
    INFO(layout);
    gives("conv_bias_activation", {input, weights, output(bias)}, own,
          output(call("conv_bias_activation", {x, filter, bias}, plain).tensor()));
    if (std::string_view(c.input) == "NCHW") continue;
    gives("deconvolution", {input, weights}, own, output(call("deconvolution", {x, filter}, plain).tensor()));
    gives("pooling", {input}, window, output(call("pooling", {x}, "pad_w=1").tensor()));
  }
}

TEST_CASE("MegEngine's formats keep free sizes", "[megengine]") {
  const Dim n = Dim::symbol();
  const Dim h = Dim::symbol();
  const std::vector<Input> inputs{variable({2, h, 5, n, 4}), variable({2, 3, 3, 12, 4})};
  CHECK(call("convolution", inputs, "format=CHWN4 pad_h=1").shape() == Shape{3, h, 3, n, 4});
}

TEST_CASE("MegEngine's other windows give the right values", "[megengine]") {
  const Tensor x = row(f32, {1, 2, 3});
  const Tensor by_place = of(f32, {1, 2, 1, 1, 2, 1}, {1, 10, 100, 1000});
  gives("local", {x, by_place}, "data_type=FLOAT", row(f32, {21, 3200}));
  gives("local_v1", {x, by_place}, "mode=CONVOLUTION", row(f32, {12, 2300}));
  gives("group_local", {of(f32, {1, 2, 1, 2}, {1, 2, 3, 4}), by_place.reshaped({2, 1, 2, 1, 1, 1, 1})}, "",
        of(f32, {1, 2, 1, 2}, {1, 20, 300, 4000}));
  gives("local_share", {row(f32, {1, 2, 3, 4, 5}), by_place}, "spatial_groups_w=2", row(f32, {21, 32, 4300, 5400}));
  gives("deformable_conv", {x, row(f32, {10}), of(f32, {1, 2, 1, 3}, {0, 0, 0, 0.5, -1, 0.5}), row(f32, {1, 2, 1})}, "",
        row(f32, {15, 20, 15}));
  gives("images2neibs", {row(i32, {1, 2, 3})}, "window_h=1 window_w=2 pad_w=1 stride_w=2",
        of(i32, {1, 1, 1, 2, 1, 2}, {0, 1, 2, 3}));
  gives("mask_propagate", {of(i16, {1, 4}, {0, -256, 0, 0})}, "kernel_w=2 pad_w=2",
        of(i16, {1, 7}, {0, 0, 1, 1, 0, 0, 0}));
}

TEST_CASE("MegEngine's pools give the right values", "[megengine]") {
  const auto square = [](std::initializer_list<double> values) { return of(f32, {1, 1, 2, 2}, values); };
  gives("pooling", {sixteen}, "", square({5, 7, 13, 15}));
  const std::string pairs = "window_h=1 pad_w=1 mode=AVERAGE";
  const Tensor bytes = row(i8, {-3, -2, -3, 5});
  gives("pooling", {bytes}, pairs, row(i8, {-1, -2, 2}));
  gives("pooling", {bytes}, pairs + " src_scale=0.3", row(i8, {-2, -3, 3}));
  gives("pooling", {bytes}, pairs + "_COUNT_EXCLUDE_PADDING", row(i8, {-3, -3, 5}));
  gives("pooling", {row(u8, {1, 4})}, pairs + " pad_w=2 src_scale=0.3 src_zero_point=9", row(u8, {9, 3, 9}));
  gives("adaptive_pooling", {row(f32, {1, 2, 3, 4, 5}), of(i32, {2}, {1, 3})}, "mode=AVERAGE", row(f32, {2, 3, 4}));
  gives("adaptive_pooling", {bytes, ints({1, 2})}, "", row(i8, {-2, 5}));

  const Tensor roi = of(f32, {1, 5}, {0, 0, 0, 4, 4});
  gives("roi_pooling", {sixteen, roi, ints({2, 2})}, "scale=0.5", square({5, 6, 9, 10}));
  gives("roi_pooling", {sixteen, roi, ints({2, 2})}, "scale=0.5 mode=AVERAGE", square({2.5, 3.5, 6.5, 7.5}));
  gives("roi_align", {sixteen, roi}, "offset=0.5 pooled_height=2 pooled_width=2", square({5, 7, 13, 15}));
  gives("roi_align", {sixteen, roi}, "offset=0.5 mode=AVERAGE", row(f32, {7.5}));
  // The second sample lies halfway between 3 and the zero outside.
  gives("roi_align", {sixteen, of(f32, {1, 5}, {0, 2, 0, 4, -1})}, "sample_height=1 mode=AVERAGE", row(f32, {2}));

  const std::vector<Input> moved{sixteen, of(f32, {1, 5}, {0, 0, 0, 3, 3}), of(f32, {1, 2, 2, 2}, {1, 0, 7, 7, 7})};
  const std::string bins = "pooled_h=2 pooled_w=2 sample_per_part=2 ";
  gives("deformable_psroi_pooling", moved, bins, square({1.25, 3, 8.25, 10}));
  const Lowered both = call("deformable_psroi_pooling", moved, bins + "no_trans=0 trans_std=0.5", 2);
  check_close(both.tensor(0), square({3, 4, 10, 11}));
  check_close(both.tensor(1), square({4, 2, 4, 2}));
}

TEST_CASE("MegEngine's normalizations and fake quantizations give the right values", "[megengine]") {
  const auto one = [](double value) { return row(f32, {value}); };
  const std::vector<Input> inputs{row(f32, {1, 5}), one(3), one(10), one(7), one(4)};
  const Lowered trained = call("batch_norm", inputs, "param_dim=DIM_1C11 epsilon=0.0 avg_factor=0.25", 5);
  const Tensor wanted[] = {one(6), one(5), one(3), one(0.5), row(f32, {7, 13})};
  for (int i = 0; i < 5; ++i) check_close(trained.tensor(i), wanted[i]);
  check_close(call("batch_norm", inputs, "param_dim=DIM_1C11 epsilon=5.0 fwd_mode=INFERENCE", 5).tensor(4),
              row(f32, {4, 8}));
  const Tensor x = of(f32, {2, 2, 1, 1}, {1, 2, 3, 6});
  const Tensor two = of(f32, {1, 2, 1, 1}, {1});
  gives("batch_norm_no_statistic", {x, one(1), one(0)}, "", one(3));
  gives("batch_norm_no_statistic", {x, two, two}, "param_dim=DIM_1CHW", of(f32, {1, 2, 1, 1}, {2, 4}));
  gives("lrn", {of(f32, {1, 3, 1, 1}, {1, 2, 3})}, "n=3 alpha=1.0 beta=1.0",
        of(f32, {1, 3, 1, 1}, {1.0 / 7, 2.0 / 16, 3.0 / 15}));
  gives("fake_quant", {row(f32, {0.5, -0.5, 1.5, 7}), one(1), one(1)}, "qmin=-2 qmax=4", row(f32, {1, -1, 2, 3}));
  gives("tqt", {row(f32, {0.0625, -0.3125, 9}), one(-3)}, "qmax=7", row(f32, {0.125, -0.375, 0.875}));
}

TEST_CASE("MegEngine's convolutions refuse what is invalid, in its terms", "[megengine]") {
  const Input x = variable({1, 4, 5, 5});
  const Input w = variable({6, 4, 3, 3});
  const Input blocks = variable({1, 1, 5, 5, 4}, i8);
  const std::vector<Input> bytes{variable({1, 4, 5, 5}, i8), variable({6, 4, 3, 3}, i8), variable({1, 6, 1, 1}, i32)};
  const std::vector<Input> factors{bytes[0], bytes[1]};
  refuses("convolution", {x, w}, "format=NCHW_WINOGRAD", "'format' is 'NCHW_WINOGRAD', but must be one of 'NCHW', ");
  refuses("convolution", {x, w}, "format=NCHW4", "[1, 4, 5, 5], but must be [N, C/4, H, W, 4]");
  refuses("convolution", {x, w}, "sparse=GROUP", "but must be [G, M, C, H, W]");
  refuses("convolution", {x, w}, "stride_h=0", "'stride_h' is 0, but must lie between 1");
  refuses("convolution", {x, w}, "pad_w=-1", "'pad_w' is -1, but must lie between 0");
  refuses("convolution", {x, w}, "dilate_w=3", "the window spans 7");
  refuses("convolution", {x, w}, "data_type=FLOAT", "no attribute 'data_type'");
  refuses("convolution", {x, w}, "out_dtype=int32", "'out_dtype' is 'int32', but must be 'float32'");
  refuses("convolution", {x, w}, scales, "'src_scale' is given, but the tensor is float32");
  refuses("convolution", {x, bytes[1]}, "", "src is float32 and filter is int8");
  refuses("convolution", {x, variable({6, 3, 3, 3})}, "", "src has 4 channels, but filter expects 3");
  refuses("convolution", {blocks, variable({6, 1, 3, 3, 4}, i8)}, "format=NCHW4", "6 channels do not fill");
  refuses("convolution", {variable({1, 4, 5, 5}, i4), w}, "", "src is int4");
  refuses("convolution", factors, "format=NHWCD4", "src must be a float");
  refuses("convolution", factors, "src_scale=0.5", "must be given together");
  refuses("convolution", factors, scales + "src_scale=0.0", "'src_scale' is 0, but must be positive");
  refuses("convolution", factors, scales + "src_zero_point=3", "only quint8 has one");
  refuses("convolution", factors, scales + "out_dtype=qint8", "needs 'out_scale'");
  refuses("convolution", factors, scales + "out_dtype=quint8 out_scale=1.0 out_zero_point=256", "from 0 to 255");
  refuses("convolution", factors, "out_dtype=float32", "needs 'src_scale' and 'filter_scale'");
  refuses("convolution_v0", {x, w}, "data_type=INT8x8x32", "so src must be of 8 bits");
  refuses("convolution_v0", factors, "data_type=INT8x8x32 out_dtype=int16", "'data_type' gives int32");
  refuses("convolution3d", factors, "", "src is int8, but must be a float");
  refuses("deconvolution", {x, w}, "", "src has 4 channels, but filter expects 6");
  refuses("deconvolution_v0", {x, variable({4, 1, 2, 2})}, "pad_h=3", "with the size 0");
  refuses("deconvolution3d", {x, w}, "format=NDHWC", "must be one of 'NCDHW'");
  refuses("conv_bias_activation", {x, w, variable({1, 6, 3, 1})}, "", "bias is [1, 6, 3, 1]");
  refuses("conv_bias_activation", {x, w, bytes[2]}, "", "bias is int32");
  refuses("conv_bias_activation", bytes, scales + "bias_scale=0.5", "'bias_scale' is 0.5, but must be");
  refuses("conv_bias_activation_v1", bytes, "nonlineMode=SIGMOID", "must be 'IDENTITY' or 'RELU'");
  refuses("batch_conv_bias_activation", bytes, "", "'format' is 'NCHW', but must be 'NCHW4'");
  refuses("batch_conv_bias_activation", {blocks, variable({2, 4, 1, 1, 1, 4}, i8)}, scales + "format=NCHW4",
          "src has 1 samples, but filter has 2");
  refuses("mask_convolution", {x, w, variable({3, 4}, i32)}, "", "mask has the shape [3, 4], but must have [3, 3]");
  refuses("mask_convolution", {x, w, variable({3, 3})}, "", "mask is float32");
}

TEST_CASE("MegEngine's other operators refuse what is invalid, in its terms", "[megengine]") {
  const Input x = variable({1, 4, 5, 5});
  const Input tiles = variable({2, 2, 4, 2, 2, 3});
  const Input rois = variable({2, 5});
  const Input channels = variable({1, 4, 1, 1});
  refuses("local", {x, tiles}, "", "the output's height and width are [4, 4]");
  refuses("local_v1", {x, tiles}, "dilate_h=2", "'dilate_h' and 'dilate_w' are [2, 1], but must be 1");
  refuses("group_local", {x, tiles}, "mode=CONVOLUTION", "must be one of 'CROSS_CORRELATION'");
  refuses("local_share", {x, tiles}, "", "'spatial_groups_h' and 'spatial_groups_w' are [1, 1]");
  refuses("local_share", {variable({1, 4, 4, 5}), tiles}, "spatial_groups_h=2 spatial_groups_w=2", "must divide");
  refuses("deformable_conv", {x, variable({1, 4, 3, 3}), x, x}, "", "offset has 4 channels, but must have 18");
  refuses("images2neibs", {x}, "window_h=0", "'window_h' is 0");
  refuses("mask_propagate", {variable({3, 3})}, "", "must be a matrix of integers");
  refuses("pooling", {x}, "pad_h=2", "must be less than 'window_h' and 'window_w'");
  refuses("pooling", {x}, "mode=MIN", "'mode' is 'MIN'");
  refuses("adaptive_pooling", {x, ints({1, 2, 3})}, "", "out_shape has the shape [3]");
  refuses("roi_pooling", {x, rois, variable({2}, i32)}, "", "dest_shape must be a constant");
  refuses("roi_pooling", {x, rois, ints({2, 2})}, "scale=-1.0", "'scale' is -1");
  refuses("roi_align", {x, variable({2, 4})}, "", "rois is float32[2, 4], but must be float32[R, 5]");
  refuses("roi_align", {sixteen, of(f32, {1, 5}, {1})}, "", "image 1");
  refuses("roi_align", {sixteen, of(f32, {1, 5}, {0, 0, 0, INFINITY, 1})}, "", "must be finite");
  refuses("roi_align", {sixteen, of(f32, {1, 5}, {0, 0, 0, 1, -INFINITY})}, "", "must be finite");
  refuses("deformable_psroi_pooling", {x, rois, x}, "no_trans=0 part_size=2", "'part_size' is 2");
  refuses("deformable_psroi_pooling", {x, rois}, "no_trans=0", "trans is missing");
  refuses("batch_norm", {x, channels, channels, channels, channels}, "", "must have [1, 1, 5, 5]");
  refuses("batch_norm", {x, x, x, x, x}, "param_dim=DIM_1CHW", "need at least 2");
  refuses("batch_norm", {x, x, x, x, x}, "param_dim=DIM_1CHW fwd_mode=INFERENCE", "only y, the fifth output");
  refuses("batch_norm_no_statistic", {x, x, x}, "fwd_mode=INFERENCE", "must be one of 'TRAINING'");
  refuses("lrn", {x}, "n=4", "'n' is 4, but must be odd");
  refuses("fake_quant", {x, channels, channels}, "qmin=2 qmax=1", "'qmin' is 2");
  refuses("tqt", {x, variable({1}, i32)}, "", "scale is int32");
}

}  // namespace
}  // namespace sprat::test
