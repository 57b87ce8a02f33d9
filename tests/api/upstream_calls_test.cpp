// The typed calls of the four upstream systems. Each input holds 1, 2, 3 and so on.
#include <sprat/ops/graphengine.hpp>
#include <sprat/ops/libnd4j.hpp>
#include <sprat/ops/megengine.hpp>
#include <sprat/ops/paddle.hpp>

#include "tests/api/typed_calls.hpp"

namespace sprat::test {
namespace {

TEST_CASE("sprat has 108 operators in five domains, each of which is tried here", "[calls]") {
  std::map<std::string, int> counts;
  for (const sprat_operator* each : operators()) {
    if (std::string_view(each->domain).substr(0, 8) == "ai.sprat") ++counts[each->domain];
  }
  CHECK(counts == std::map<std::string, int>{{"ai.sprat", 18},
                                             {"ai.sprat.graphengine", 21},
                                             {"ai.sprat.libnd4j", 37},
                                             {"ai.sprat.megengine", 27},
                                             {"ai.sprat.paddle", 5}});
}

void megengine_convolutions(Trial& t) {
  namespace mge = megengine;
  const Value x = t({1, 1, 4, 4});
  const Value w = t({1, 1, 2, 2});
  const Value bias = t({1, 1, 1, 1});
  const mge::ConvolutionParams apart{.stride_h = 2, .stride_w = 2};
  t.expect(mge::convolution(x, w, {.mode = mge::Mode::CONVOLUTION, .stride_h = 2}), "float32[1, 1, 2, 3]", {26});
  const Value bytes = t({1, 1, 2, 2}, Element::i8);
  t.expect(mge::convolution_v0(bytes, bytes, {.data_type = mge::DataType::INT8x8x16}), "int16[1, 1, 1, 1]", {30});
  t.expect(mge::deconvolution(w, w, apart), "float32[1, 1, 4, 4]", {1, 2, 2, 4});
  t.expect(mge::deconvolution_v0(w, w, {.pad_w = 1}), "float32[1, 1, 3, 1]", {4});
  t.expect(mge::conv_bias_activation(x, -w, bias, {.dilate_w = 2, .nonlineMode = mge::NonlineMode::RELU}),
           "float32[1, 1, 3, 2]", {0});
  t.expect(mge::conv_bias_activation_v1(x, w, bias, apart), "float32[1, 1, 2, 2]", {45});
  t.expect(mge::batch_conv_bias_activation(t({1, 1, 1, 1, 4}, Element::i8), t({1, 4, 1, 1, 1, 4}, Element::i8),
                                           t({1, 1, 1, 1, 4}, Element::i32),
                                           {.format = mge::Format::NCHW4,
                                            .src_scale = 2,
                                            .filter_scale = 3,
                                            .bias_scale = 6,
                                            .out_dtype = mge::DType::qint8,
                                            .out_scale = 6}),
           "int8[1, 1, 1, 1, 4]", {31, 44});
  t.expect(mge::mask_convolution(x, w, t({2, 2}, Element::i32) - 2, apart), "float32[1, 1, 2, 2]", {44, 0});
  t.expect(mge::deformable_conv(x, w, 0 * t({1, 8, 2, 2}), 0 * t({1, 4, 2, 2}) + 1, apart), "float32[1, 1, 2, 2]",
           {44});
  t.expect(mge::local(x, t({2, 2, 1, 2, 2, 1}), apart), "float32[1, 1, 2, 2]", {44});
  t.expect(mge::local_v1(x, t({2, 2, 1, 2, 2, 3}), apart), "float32[1, 3, 2, 2]", {62});
  t.expect(mge::group_local(x, t({1, 2, 2, 1, 2, 2, 1}), apart), "float32[1, 1, 2, 2]", {44});
  t.expect(mge::local_share(x, t({3, 1, 1, 2, 2, 1}), {.spatial_groups_h = 3}), "float32[1, 1, 3, 3]", {44});
  const Value cube = t({1, 1, 2, 2, 2});
  t.expect(mge::convolution3d(cube, cube, {.pad_d = 1}), "float32[1, 1, 3, 1, 1]", {42});
  t.expect(mge::deconvolution3d(cube, cube, {.stride_d = 2}), "float32[1, 1, 4, 3, 3]", {1, 4, 4});
}

TEST_CASE("each operator of MegEngine has a typed call", "[calls]") {
  namespace mge = megengine;
  Trial t;
  megengine_convolutions(t);
  const Value x = t({1, 1, 4, 4});
  t.expect(mge::mask_propagate(t({3, 3}, Element::i32) - 1, {.kernel_w = 2}), "int32[3, 2]", {1});
  t.expect(mge::images2neibs(x, {.window_w = 2}), "float32[1, 1, 2, 3, 3, 2]", {1, 2, 5});
  t.expect(mge::pooling(x), "float32[1, 1, 2, 2]", {6, 7});
  t.expect(mge::adaptive_pooling(x, {2, 1}, {.mode = mge::PoolingMode::AVERAGE}), "float32[1, 1, 2, 1]", {3.625});
  const Value roi = t.graph.constant(Floats{0, 0, 0, 1, 1}, {1, 5});
  t.expect(mge::roi_pooling(x, roi, {1, 2}, {.mode = mge::ROIMode::AVERAGE}), "float32[1, 1, 1, 2]", {3, 4});
  t.expect(mge::roi_align(x, roi, {.mode = mge::ROIMode::AVERAGE, .pooled_width = 2}), "float32[1, 1, 1, 2]",
           {3.25, 3.75});
  t.expect(mge::deformable_psroi_pooling(x, roi, t({1, 2, 1, 1}), {.sample_per_part = 2}).count, "float32[1, 1, 1, 1]",
           {4});
  t.expect(mge::lrn(x, {.n = 1, .k = 1, .alpha = 1, .beta = 1}), "float32[1, 1, 4, 4]", {0.5, 0.4});

  const Value pair = t({2, 1, 1, 1});
  const Value one = t({1, 1, 1, 1});
  t.expect(mge::batch_norm(pair, one, one, one, one).running_variance, "float32[1, 1, 1, 1]", {0.5});
  t.expect(mge::batch_norm(pair, one, one, one, one, {.fwd_mode = mge::FwdMode::INFERENCE, .epsilon = 3}).y,
           "float32[2, 1, 1, 1]", {1, 1.5});
  t.expect(mge::batch_norm_no_statistic(pair, one, one).save_mean, "float32[1, 1, 1, 1]", {1.5});
  t.expect(mge::fake_quant(x, 2, 0, {.qmax = 2}), "float32[1, 1, 4, 4]", {2, 2, 4, 4, 4});
  t.expect(mge::tqt(x, 2), "float32[1, 1, 4, 4]", {0, 4, 4});
  check_error(ErrorCode::invalid, "nonlineMode",
              [&] { mge::convolution(x, x, {.nonlineMode = mge::NonlineMode::RELU}); });
  t.finish("ai.sprat.megengine");
}

TEST_CASE("each operator of GraphEngine has a typed call", "[calls]") {
  namespace ge = graphengine;
  Trial t;
  const Value x = t({1, 4, 4, 1});
  const Value w = t({2, 2, 1, 1});
  const Value dy = t({1, 2, 2, 1});
  const Ints x_shape{1, 4, 4, 1};
  const Ints w_shape{2, 2, 1, 1};
  const ge::ConvAttrs apart{.strides = {2, 2}, .pads = {0, 0, 0, 0}};
  t.expect(ge::Conv2D(x, w, t({1}), {.pads = {0, 1, 0, 0}}), "float32[1, 4, 3, 1]", {45});
  t.expect(ge::DepthwiseConv2D(x, w, {}, apart), "float32[1, 2, 2, 1]", {44});
  for (const Value& dx :
       {ge::Conv2DBackpropInput(x_shape, w, dy, apart), ge::Conv2DBackpropInputD(x_shape, w, dy, apart),
        ge::Deconvolution(dy, w, {}, apart), ge::DepthwiseConv2DBackpropInput(x_shape, w, dy, apart),
        ge::DepthwiseConv2DBackpropInputD(x_shape, w, dy, apart)}) {
    t.expect(dx, "float32[1, 4, 4, 1]", {1, 2, 2, 4});
  }
  for (const Value& dw :
       {ge::Conv2DBackpropFilter(x, w_shape, dy, apart), ge::Conv2DBackpropFilterD(x, w_shape, dy, apart),
        ge::DepthwiseConv2DBackpropFilter(x, w_shape, dy, apart),
        ge::DepthwiseConv2DBackpropFilterD(x, w_shape, dy, apart)}) {
    t.expect(dw, "float32[2, 2, 1, 1]", {29});
  }
  t.expect(ge::BiasAddGrad(dy, ge::DataFormat::NCHW), "float32[2]", {3, 7});

  const Value planes = t({1, 1, 4, 4});
  const Value small = t({1, 1, 2, 2});
  t.expect(ge::Conv2DCCE(planes, small, {}, {.mode = ge::CCEMode::convolution, .pad_mode = ge::CCEPadMode::same}),
           "float32[1, 1, 4, 4]", {26});
  t.expect(ge::Conv2DBackpropInputCCE(x_shape, small, dy, {.stride = {2, 2}, .format = ge::CCEFormat::NHWC}),
           "float32[1, 4, 4, 1]", {1, 2, 2, 4});
  t.expect(
      ge::Conv2DBackpropFilterCCE(planes, {1, 1, 2, 2}, small, {.stride = {2, 2}, .padding = ge::CCEPadMode::valid}),
      "float32[1, 1, 2, 2]", {29});

  const ge::FractionalPoolAttrs halve{.pooling_ratio = {1, 2, 2, 1}};
  const auto [y, rows, columns] = ge::FractionalMaxPool(x, halve);
  t.expect(y, "float32[1, 2, 2, 1]", {6, 7});
  t.expect(ge::FractionalAvgPool(x, halve).y, "float32[1, 2, 2, 1]", {3.5});
  t.expect(ge::FractionalMaxPoolGrad(x, y, dy, rows, columns), "float32[1, 4, 4, 1]", {0, 0, 0, 0, 0, 1, 2});
  t.expect(ge::FractionalAvgPoolGrad(x_shape, dy, rows, columns), "float32[1, 4, 4, 1]", {0.25, 0.25, 0.5});
  t.expect(ge::NthElement(t({2, 3}), 0, true), "float32[2]", {3, 6});
  t.expect(ge::DataFormatVecPermute(t({4}, Element::i32)), "int32[4]", {1, 4, 2, 3});
  t.finish("ai.sprat.graphengine");
}

void libnd4j_convolutions(Trial& t) {
  namespace nd = libnd4j;
  const Value x = t({1, 1, 4, 4});
  const Value w = t({2, 2, 1, 1});
  const Value dy = t({1, 1, 2, 2});
  const Value b = t({1});
  const Value point = 2 * t({1, 1, 1, 1});
  const nd::ConvArgs<2> apart{.stride = {2, 2}};
  t.expect(nd::conv1d(t({1, 1, 4}), t({2, 1, 1}), b, {.mode = nd::PadMode::causal}), "float32[1, 1, 4]", {3, 6});
  t.expect(nd::conv1d_bp(t({1, 1, 4}), t({2, 1, 1}), b, t({1, 1, 3})).db, "float32[1]", {6});
  t.expect(
      nd::conv2d(t({1, 4, 4, 1}), dy, {},
                 {.dilation = {2, 1}, .layout = nd::DataLayout::channels_last, .w_format = nd::WeightFormat::oiyx}),
      "float32[1, 2, 3, 1]", {23});
  t.expect(nd::pointwise_conv2d(x, point, b), "float32[1, 1, 4, 4]", {3, 5});
  t.expect(nd::depthwise_conv2d(x, w, b, apart), "float32[1, 1, 2, 2]", {45});
  t.expect(nd::sconv2d(x, w, point, b, apart), "float32[1, 1, 2, 2]", {89});
  t.expect(nd::sconv2d_bp(x, dy, w, {}, b, apart).db, "float32[1]", {10});
  t.expect(nd::sconv2d_bp(x, dy, w, point, {}, apart).dw_depth, "float32[2, 2, 1, 1]", {58});
  for (const Value& dx : {nd::conv2d_bp(x, w, {}, dy, apart).dx, nd::depthwise_conv2d_bp(x, w, b, dy, apart).dx,
                          nd::conv2d_input_bp({1, 1, 4, 4}, w, dy, apart), nd::deconv2d(dy, w, {}, apart),
                          nd::deconv2d_tf(shape_of(x), w, dy, apart)}) {
    t.expect(dx, "float32[1, 1, 4, 4]", {1, 2, 2, 4});
  }
  t.expect(nd::deconv2d_bp(dy, w, {}, x, apart).dw, "float32[2, 2, 1, 1]", {29});

  const Value cube = t({1, 1, 2, 2, 2});
  const Value filter = t({2, 2, 2, 1, 1});
  const Value dot = t({1, 1, 1, 1, 1});
  t.expect(nd::conv3dnew(cube, filter, {}, {.pad = {1, 0, 0}}), "float32[1, 1, 3, 1, 1]", {42});
  t.expect(nd::conv3dnew_bp(cube, filter, {}, dot).dw, "float32[2, 2, 2, 1, 1]", {1, 2, 3});
  t.expect(nd::deconv3d(dot, filter, b), "float32[1, 1, 2, 2, 2]", {2, 3, 4});
  t.expect(nd::deconv3d_bp(dot, filter, {}, cube).dx, "float32[1, 1, 1, 1, 1]", {141});
}

TEST_CASE("each operator of libnd4j has a typed call", "[calls]") {
  namespace nd = libnd4j;
  Trial t;
  libnd4j_convolutions(t);
  const Value x = t({1, 1, 4, 4});
  const Value dy = t({1, 1, 2, 2});
  const nd::PoolArgs<2> halve{.kernel = {2, 2}, .stride = {2, 2}, .extra = 1};
  t.expect(nd::maxpool2d(x, halve), "float32[1, 1, 2, 2]", {6, 7});
  t.expect(nd::maxpool2d_bp(x, dy, halve), "float32[1, 1, 4, 4]", {0, 0, 0, 0, 0, 1, 2});
  t.expect(nd::avgpool2d(x, {.kernel = {2, 2}, .pad = {1, 0}, .extra = 1}), "float32[1, 1, 5, 3]", {0.75});
  t.expect(nd::avgpool2d_bp(x, dy, halve), "float32[1, 1, 4, 4]", {0.25, 0.25, 0.5});
  t.expect(nd::pnormpool2d(x, halve), "float32[1, 1, 2, 2]", {14});
  t.expect(nd::pnormpool2d_bp(x, dy, halve), "float32[1, 1, 4, 4]", {1, 1, 2});
  const Value cube = t({1, 1, 2, 2, 2});
  const Value dot = t({1, 1, 1, 1, 1});
  const nd::PoolArgs<3> whole{.kernel = {2, 2, 2}};
  t.expect(nd::maxpool3dnew(cube, whole), "float32[1, 1, 1, 1, 1]", {7});
  t.expect(nd::maxpool3dnew_bp(cube, dot, whole), "float32[1, 1, 2, 2, 2]", {0, 0, 0, 0, 0, 0, 1});
  t.expect(nd::avgpool3dnew(cube, whole), "float32[1, 1, 1, 1, 1]", {3.625});
  t.expect(nd::avgpool3dnew_bp(cube, dot, whole), "float32[1, 1, 2, 2, 2]", {0.125});

  const nd::WindowArgs tiles{.kernel = {2, 2}, .stride = {2, 2}};
  const Value columns = nd::im2col(x, tiles);
  t.expect(nd::max_pool_with_argmax(x, tiles).indices, "int64[1, 1, 2, 2]", {5, 6});
  t.expect(nd::im2col(x, {.kernel = {2, 2}, .pad = {1, 0}}, 9), "float32[1, 1, 2, 2, 5, 3]", {9, 9, 9, 1});
  t.expect(nd::im2col_bp(x, columns, tiles), "float32[1, 1, 4, 4]", {1, 2, 3, 4, 5});
  t.expect(nd::col2im(columns, {.image = {4, 4}, .stride = {2, 2}}), "float32[1, 1, 4, 4]", {1, 2, 3, 4, 5});
  t.expect(nd::upsampling2d(dy, {1, 2}), "float32[1, 1, 4, 2]", {1, 2, 1, 2});
  t.expect(nd::upsampling2d_bp(dy, x, nd::DataLayout::channels_first), "float32[1, 1, 2, 2]", {14});
  t.expect(nd::upsampling3d(dot, {1, 2, 3}, nd::DataLayout::channels_first), "float32[1, 1, 1, 2, 3]", {1, 1});
  t.expect(nd::upsampling3d_bp(dot, t({1, 2, 2, 2, 1})), "float32[1, 1, 1, 1, 1]", {29});
  t.expect(nd::ismax(dy, {3}), "float32[1, 1, 2, 2]", {0, 1, 0, 1});
  t.expect(nd::dilation2d(t({1, 4, 4, 1}), t({2, 2, 1}), {.rates = {2, 1}, .strides = {1, 2}}), "float32[1, 2, 2, 1]",
           {7});
  t.finish("ai.sprat.libnd4j");
}

TEST_CASE("each operator of Paddle-Mobile has a typed call", "[calls]") {
  Trial t;
  const Value x = t({1, 1, 4, 4});
  const Value scores = t({1, 1, 2, 2});
  const auto [anchors, variances] =
      paddle::anchor_generator(scores, {.anchor_sizes = {64}, .aspect_ratios = {0.5}, .stride = {16, 16}});
  t.expect(anchors, "float32[2, 2, 1, 4]", {-38, -16, 53, 31});
  const Value image = t.graph.constant(Floats{100, 100, 1}, {1, 3});
  t.expect(paddle::generate_proposals(scores, 0 * t({1, 4, 2, 2}), image, anchors, variances, {.post_nms_topN = 1}).lod,
           "int64[2]", {0, 1});
  const Value roi = t.graph.constant(Floats{0, 0, 1, 1}, {1, 4});
  const Value corners = t.graph.constant(Floats{1, 1, 2, 1, 2, 2, 1, 2}, {1, 8});
  t.expect(paddle::psroi_pool(x, roi, {0, 1}, {.pooled_height = 1, .pooled_width = 1, .output_channels = 1}),
           "float32[1, 1, 1, 1]", {3.5});
  t.expect(paddle::roialign_pool(x, roi, {}, {.pooled_height = 1, .pooled_width = 2, .sampling_ratio = 1}),
           "float32[1, 1, 1, 2]", {3.25, 3.75});
  t.expect(paddle::roi_perspective_transform(x, corners, {}, {.transformed_height = 2, .transformed_width = 2}),
           "float32[1, 1, 2, 2]", {6, 7, 3, 4});
  t.finish("ai.sprat.paddle");
}

}  // namespace
}  // namespace sprat::test
