// The head of a two-stage detector: anchors, proposals, RoI pooling and a classifier. It finds two planted objects.
#include <iostream>
#include <sprat/builder.hpp>
#include <vector>

constexpr int64_t cells = 8;  // Along each side of the feature map.
constexpr float stride = 8;   // Pixels to a cell.

// A backbone would give the features. Here, channel c is bright where there is an object of class c.
sprat::Model detector_head() {
  sprat::Builder graph;
  auto features = graph.input("features", sprat::Element::f32, {"batch", 2, "rows", "columns"});
  auto image_info = graph.input("image_info", sprat::Element::f32, {"batch", 3});

  // The first stage scores one anchor a cell, and leaves its box as it is.
  auto scores = sigmoid(conv(features, graph.constant<float>({1, 1}, {1, 2, 1, 1})));
  auto deltas = conv(features, graph.constant(std::vector<float>(8), {4, 2, 1, 1}));
  auto anchors = anchor_generator(features, {.anchor_sizes = {16}, .aspect_ratios = {1}, .strides = {stride, stride}});
  auto proposals = generate_proposals(scores, deltas, image_info, anchors, {.post_nms_top_n = 2});

  // The second classifies each proposal. How many there are depends on the data.
  auto pooled = average_roi_pool(features, proposals.rois, proposals.batch_indices,
                                 {.pooled_shape = {2, 2}, .spatial_scale = 1 / stride});
  auto classifier = graph.constant<float>({1, 1, 1, 1, 0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1}, {2, 8});
  auto logits = gemm(flatten(pooled), classifier, {}, {.transB = true});

  graph.output("boxes", proposals.rois);
  graph.output("classes", arg_max(logits, 1, {.keepdims = false}));
  return graph.compile();
}

int main() {
  try {
    std::vector<float> features(2 * cells * cells);
    const auto cell = [&](int channel, int row, int column) -> float& {
      return features[(channel * cells + row) * cells + column];
    };
    cell(0, 2, 3) = 2;
    cell(1, 5, 6) = 3;
    const std::vector<float> image_info{cells * stride, cells * stride, 1};

    const auto outputs =
        detector_head().run({sprat::view(features, {1, 2, cells, cells}), sprat::view(image_info, {1, 3})});
    const float* box = outputs["boxes"].values<float>().data();
    for (const int64_t found : outputs["classes"].values<int64_t>()) {
      std::cout << "class " << found << " at " << box[0] << ' ' << box[1] << ' ' << box[2] << ' ' << box[3] << '\n';
      box += 4;
    }
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
