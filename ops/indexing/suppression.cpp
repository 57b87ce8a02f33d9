// NonMaxSuppression: of boxes that overlap, keeps the one with the best score.
#include "ops/indexing/suppression.hpp"

#include "ops/lowering.hpp"
#include "ops/shape_rules.hpp"

namespace sprat {
namespace {

Box<float, false> read_box(const float* at, bool centred) {
  if (centred) return {at[1] - at[3] / 2, at[0] - at[2] / 2, at[1] + at[3] / 2, at[0] + at[2] / 2};
  return {std::min(at[0], at[2]), std::min(at[1], at[3]), std::max(at[0], at[2]), std::max(at[1], at[3])};
}

// (boxes, scores, most boxes, overlap threshold, score threshold). An empty tensor stands for a default.
MaybeFacts infer_suppression(Facts inputs) {
  const Fact& boxes = inputs[0];
  const Fact& scores = inputs[1];
  require(boxes.element == Element::f32 && boxes.rank() == 3 && may_equal(boxes.shape[2], 4),
          "the boxes must be float32[batch, boxes, 4], not {}", boxes);
  require(scores.element == Element::f32 && scores.rank() == 3 && may_equal(scores.shape[0], boxes.shape[0]) &&
              may_equal(scores.shape[2], boxes.shape[1]),
          "the scores must be float32[{}, classes, {}], not {}", boxes.shape[0], boxes.shape[1], scores);
  for (const Fact& limit : inputs.subspan(2)) {
    require(is_plain(limit.element) && may_be_size(1 - limit.shape.count()),
            "each limit and threshold must be one number, not {}", limit);
  }
  return {Fact{Element::i64, {Dim::symbol(), 3}}};
}

// The boxes whose scores are above the threshold, if there is one.
Ranking rank(std::span<const float> scores, const Tensor& threshold, int64_t wanted) {
  const bool takes_all = threshold.count() == 0;
  const float least = takes_all ? 0 : threshold.get<float>(0);
  Ranking ranking(std::ssize(scores), wanted);
  for (int64_t box = 0; box < std::ssize(scores); ++box) {
    if (takes_all || scores[box] > least) ranking.add(scores[box], box);
  }
  return ranking;
}

Tensor suppress(Tensors inputs, bool centred) {
  const Tensor boxes = inputs[0].detached();
  const Tensor scores = inputs[1].detached();
  const int64_t most = inputs[2].count() > 0 ? inputs[2].get<int64_t>(0) : 0;
  const float threshold = inputs[3].count() > 0 ? inputs[3].get<float>(0) : 0;
  require(threshold >= 0 && threshold <= 1, "the overlap threshold is {}, but must lie between 0 and 1", threshold);
  const int64_t classes = scores.extents()[1];
  const int64_t count = scores.extents()[2];
  CountedVector<int64_t> selected;
  for (int64_t row = 0; row * count < scores.count() && most > 0; ++row) {
    const int64_t image = row / classes;
    KeptBoxes<float, false> kept;
    Ranking ranking = rank(std::span(scores.data<float>() + row * count, count), inputs[4], most);
    while (!ranking.is_empty() && kept.count() < most) {
      const int64_t index = ranking.take();
      const auto box = read_box(boxes.data<float>() + (image * count + index) * 4, centred);
      if (kept.suppress(box, threshold)) continue;
      kept.add(box);
      selected.insert(selected.end(), {image, row % classes, index});
    }
  }
  return to_tensor({std::ssize(selected) / 3, 3}, selected);
}

Values lower_suppression(Arguments& call) {
  Values inputs = call.inputs();
  inputs.resize(5);
  for (Value& input : inputs) input = input ? input : constant_list(call.emitter(), {});
  const auto run = [centred = call.flag("center_point_box")](Tensors given) {
    return std::vector{suppress(given, centred)};
  };
  return call.emitter().emit(Procedure{"NonMaxSuppression", 1, infer_suppression, run}, inputs);
}

const Registered<Lowering> lowerings{
    {"NonMaxSuppression", 2, 5, Work::comparison, lower_suppression},
};

}  // namespace

// A sample tells roughly which entry ends the batch. One pass then finds all that come before it.
void Ranking::sort_batch() {
  constexpr int64_t sampled_in_batch = 32;
  const auto begin = entries_.begin() + sorted_;
  auto end = entries_.end();
  if (end - begin > 2 * batch_) {
    std::vector<Entry> sample;
    for (int64_t i = 0; i < end - begin; i += batch_ / sampled_in_batch) sample.push_back(begin[i]);
    std::ranges::nth_element(sample, sample.begin() + sampled_in_batch);
    end = std::partition(begin, end, [last = sample[sampled_in_batch]](const Entry& entry) { return entry <= last; });
  }
  std::sort(begin, end);
  sorted_ += end - begin;
  batch_ *= 2;
}

}  // namespace sprat
