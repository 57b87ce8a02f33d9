// AnchorGenerator, which is a formula, and GenerateProposals.
#include "ops/sampling/proposals.hpp"

#include <cmath>

#include "ops/indexing/suppression.hpp"
#include "ops/lowering.hpp"
#include "ops/movement/movement.hpp"
#include "ops/movement/shapes.hpp"
#include "ops/pointwise/pointwise.hpp"
#include "ops/shape_rules.hpp"

namespace sprat {
namespace {

using Floats = std::vector<float>;

Floats read_positive(Arguments& call, std::string_view name) {
  const Floats values = call.reals(name);
  require(!values.empty(), "'{}' is empty", name);
  for (const float value : values) require(value > 0, "'{}' holds {}, but must be positive", name, value);
  return values;
}

// The corners of each anchor, from the centre of its cell.
Floats anchor_corners(const Floats& sizes, const Floats& ratios, const Floats& strides) {
  constexpr size_t most_anchors = 1 << 20;
  require(sizes.size() * ratios.size() <= most_anchors, "a cell may have at most {} anchors, not {} x {}", most_anchors,
          ratios.size(), sizes.size());
  Floats corners;
  for (const float ratio : ratios) {
    const float base_width = std::round(std::sqrt(strides[0] * strides[1] / ratio));
    const float base_height = std::round(base_width * ratio);
    for (const float size : sizes) {
      const float x = (size / strides[0] * base_width - 1) / 2;
      const float y = (size / strides[1] * base_height - 1) / 2;
      corners.insert(corners.end(), {-x, -y, x, y});
    }
  }
  return corners;
}

// [cells, corners]: the coordinates of the anchors on one axis, and zeros in place of the others. x is axis 0.
Value anchor_coordinates(Emitter& emitter, Floats corners, int axis, const Dim& cells, float stride, float offset) {
  Floats on_axis(corners.size());
  for (size_t i = 0; i < corners.size(); i += 2) {
    on_axis[i + axis] = 1;
    corners[i + 1 - axis] = 0;
  }
  const auto row = [&](const Floats& values) { return emitter.constant(Tensor::of({std::ssize(values)}, values)); };
  const Value cell = reshape(cast(count_up(emitter, cells), Element::f32), {cells, 1});
  const Value centres = cell * scalar_like(cell, stride) + scalar_like(cell, offset * (stride - 1));
  return centres * row(on_axis) + row(corners);
}

struct Selection {
  int64_t most_before;  // Of the suppression. Either is no limit unless it is positive.
  int64_t most_after;
  float threshold;
  float least_size;
  float decay;  // Of the threshold, with each box that is kept.
};

// (scores, deltas, image sizes and scales, anchors, variances)
MaybeFacts infer_proposals(Facts inputs) {
  const auto matches = [](const Fact& fact, const Shape& shape) {
    return std::ranges::equal(fact.shape, shape, may_equal);
  };
  require_float(inputs[0]);
  require_same_element(inputs);
  require_rank(inputs[0], 4, "the scores");
  const Shape& scores = inputs[0].shape;
  const Shape deltas{scores[0], 4 * scores[1], scores[2], scores[3]};
  require(matches(inputs[1], deltas), "the deltas must have the shape {}, not {}", deltas, inputs[1].shape);
  require(matches(inputs[2], {scores[0], 3}), "im_info must have the shape [{}, 3], not {}", scores[0],
          inputs[2].shape);
  const Shape grid{scores[2], scores[3], scores[1], 4};
  const Shape list{scores[2] * scores[3] * scores[1], 4};
  for (const int i : {3, 4}) {
    require(matches(inputs[i], grid) || matches(inputs[i], list), "the {} must have the shape {} or {}, not {}",
            i == 3 ? "anchors" : "variances", grid, list, inputs[i].shape);
  }
  const Dim count = Dim::symbol();
  return {Fact{inputs[0].element, {count, 4}}, Fact{inputs[0].element, {count, 1}}, Fact{Element::i64, {count}},
          Fact{Element::i64, {scores[0] + 1}}};
}

// Decodes only the candidates that the suppression gets to.
template <class Real>
class Proposer {
 public:
  Proposer(Tensors inputs, const Selection& selection)
      : selection_(selection),
        anchors_(inputs[0].extents()[1]),
        cells_(inputs[0].extents()[2] * inputs[0].extents()[3]) {
    for (const Tensor& input : inputs) inputs_.push_back(input.detached());
  }

  std::vector<Tensor> run() {
    Extents offsets{0};
    for (int64_t image = 0; image < inputs_[0].extents()[0]; ++image) {
      propose(image);
      offsets.push_back(std::ssize(images_));
    }
    const int64_t count = offsets.back();
    return {to_tensor({count, 4}, boxes_), to_tensor({count, 1}, scores_), to_tensor({count}, images_),
            Tensor::list(offsets)};
  }

 private:
  struct Extent {
    Real low;
    Real high;
    bool fits;
  };

  const Real* input(int index) const { return inputs_[index].template data<Real>(); }

  // x is axis 0.
  Extent decode(int64_t image, int64_t candidate, int axis) const {
    const Real* deltas = input(1) + (image * anchors_ + candidate % anchors_) * 4 * cells_ + candidate / anchors_;
    const Real* anchor = input(3) + candidate * 4 + axis;
    const Real* variance = input(4) + candidate * 4 + axis;
    const Real limit = input(2)[image * 3 + 1 - axis];
    const Real scale = input(2)[image * 3 + 2];
    const Real given = anchor[2] - anchor[0] + 1;
    const Real centre = variance[0] * deltas[axis * cells_] * given + anchor[0] + given / 2;
    const auto most_growth = static_cast<Real>(std::log(1000.0 / 16));
    const Real size = std::exp(std::min(variance[2] * deltas[(2 + axis) * cells_], most_growth)) * given;
    const auto clipped = [&](Real at) { return std::min(std::max<Real>(at, 0), limit - 1); };
    const Real low = clipped(centre - size / 2);
    const Real high = clipped(centre + size / 2 - 1);
    const bool is_large = (high - low) / scale + 1 >= std::max(selection_.least_size, 1.0F);
    return {low, high, is_large && low + (high - low + 1) / 2 <= limit};
  }

  void propose(int64_t image) {
    const Real scale = input(2)[image * 3 + 2];
    require(scale > 0, "im_info gives image {} the scale {}, but it must be positive", image, scale);
    const int64_t candidates = anchors_ * cells_;
    if (candidates == 0) return;
    const auto limited = [&](int64_t most) { return most > 0 ? std::min(most, candidates) : candidates; };
    const bool suppresses = selection_.threshold > 0;
    const int64_t most_tried = limited(selection_.most_before);
    const int64_t most_kept = suppresses ? limited(selection_.most_after) : candidates;

    const Real* scores = input(0) + image * candidates;
    Ranking ranking(candidates, std::min(most_tried / 2, most_kept));
    for (int64_t anchor = 0; anchor < anchors_; ++anchor) {
      for (int64_t cell = 0; cell < cells_; ++cell)
        ranking.add(scores[anchor * cells_ + cell], cell * anchors_ + anchor);
    }
    KeptBoxes<Real, true> kept;
    Real threshold = selection_.threshold;
    for (int64_t tried = 0; tried < most_tried && kept.count() < most_kept; ++tried) {
      const int64_t candidate = ranking.take();
      const Extent x = decode(image, candidate, 0);
      const Extent y = decode(image, candidate, 1);
      const Box<Real, true> box{y.low, x.low, y.high, x.high};
      if (!x.fits || !y.fits || (suppresses && kept.suppress(box, threshold))) continue;
      kept.add(box);
      if (selection_.decay < 1 && threshold > 0.5) threshold *= selection_.decay;
      boxes_.insert(boxes_.end(), {x.low, y.low, x.high, y.high});
      scores_.push_back(scores[candidate % anchors_ * cells_ + candidate / anchors_]);
      images_.push_back(image);
    }
  }

  Selection selection_;
  int64_t anchors_;  // Of each cell.
  int64_t cells_;
  std::vector<Tensor> inputs_;
  CountedVector<Real> boxes_;
  CountedVector<Real> scores_;
  CountedVector<int64_t> images_;
};

Values lower_anchor_generator(Arguments& call) { return generate_anchors(call, "strides"); }

Values lower_generate_proposals(Arguments& call) {
  Values outputs = generate_proposals(call, "pre_nms_top_n", "post_nms_top_n");
  outputs.pop_back();
  return outputs;
}

const Registered<Lowering> lowerings{
    {"ai.sprat.AnchorGenerator", 1, 1, Work::movement, lower_anchor_generator},
    {"ai.sprat.GenerateProposals", 5, 5, Work::arithmetic, lower_generate_proposals},
};

}  // namespace

Values generate_anchors(Arguments& call, std::string_view strides) {
  const Fact& x = call[0].fact();
  require_float(x);
  require_rank(x, 4, "the input");
  const Floats steps = read_positive(call, strides);
  require(steps.size() == 2, "'{}' must hold a width and a height, not {} numbers", strides, steps.size());
  const Floats variances = call.has("variances") ? call.reals("variances") : Floats{0.1F, 0.1F, 0.2F, 0.2F};
  require(variances.size() == 4, "'variances' must hold 4 numbers, not {}", variances.size());
  const Floats sizes = read_positive(call, "anchor_sizes");
  const Floats corners = anchor_corners(sizes, read_positive(call, "aspect_ratios"), steps);
  const float offset = call.real("offset", 0.5F);

  Emitter& emitter = call.emitter();
  const Value across = anchor_coordinates(emitter, corners, 0, x.shape[3], steps[0], offset);
  const Value down = anchor_coordinates(emitter, corners, 1, x.shape[2], steps[1], offset);
  const Value anchors = reshape(down, {x.shape[2], 1, std::ssize(corners)}) + across;
  const Shape shape{x.shape[2], x.shape[3], std::ssize(corners) / 4, 4};
  return {cast(reshape(anchors, shape), x.element),
          expand(cast(emitter.constant(Tensor::of({4}, variances)), x.element), shape)};
}

Values generate_proposals(Arguments& call, std::string_view most_before, std::string_view most_after) {
  const Selection selection{call.integer(most_before, 6000), call.integer(most_after, 1000),
                            call.real("nms_thresh", 0.5F), call.real("min_size", 0.1F), call.real("eta", 1)};
  require(selection.decay > 0, "'eta' is {}, but must be positive", selection.decay);
  const auto run = [selection](Tensors inputs) {
    return inputs[0].element() == Element::f64 ? Proposer<double>(inputs, selection).run()
                                               : Proposer<float>(inputs, selection).run();
  };
  return call.emitter().emit(Procedure{"GenerateProposals", 4, infer_proposals, run}, call.inputs());
}

}  // namespace sprat
