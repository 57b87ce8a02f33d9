// NonMaxSuppression: of boxes that overlap, keeps the one with the best score.
#include <algorithm>
#include <array>

#include "ops/indexing/sort.hpp"
#include "ops/lowering.hpp"
#include "ops/rules.hpp"

namespace sprat {
namespace {

struct Box {
  float top;
  float left;
  float bottom;
  float right;

  float area() const { return (bottom - top) * (right - left); }
};

Box read_box(const float* at, bool centred) {
  if (centred) return {at[1] - at[3] / 2, at[0] - at[2] / 2, at[1] + at[3] / 2, at[0] + at[2] / 2};
  return {std::min(at[0], at[2]), std::min(at[1], at[3]), std::max(at[0], at[2]), std::max(at[1], at[3])};
}

// Stored side by side in batches, so that the compiler tests a whole batch with vectors.
class KeptBoxes {
 public:
  int64_t count() const { return count_; }

  void add(const Box& box) {
    const int64_t i = count_++ % batch_size;
    Batch& batch = i == 0 ? batches_.emplace_back() : batches_.back();
    batch.top[i] = box.top;
    batch.left[i] = box.left;
    batch.bottom[i] = box.bottom;
    batch.right[i] = box.right;
    batch.area[i] = box.area();
  }

  bool suppress(Box box, float threshold) const {
    const auto lesser = [](float a, float b) { return a < b ? a : b; };
    const auto greater = [](float a, float b) { return a > b ? a : b; };
    return std::ranges::any_of(batches_, [&](const Batch& batch) {
      int overlaps = 0;
      for (int i = 0; i < batch_size; ++i) {
        const float height = lesser(batch.bottom[i], box.bottom) - greater(batch.top[i], box.top);
        const float width = lesser(batch.right[i], box.right) - greater(batch.left[i], box.left);
        const float shared = height * width;
        const float ratio = shared / (box.area() + batch.area[i] - shared);
        overlaps += static_cast<int>(lesser(height, width) > 0) & static_cast<int>(ratio > threshold);
      }
      return overlaps > 0;
    });
  }

 private:
  static constexpr int batch_size = 32;
  // Unused places hold empty boxes, which overlap nothing.
  struct Batch {
    std::array<float, batch_size> top, left, bottom, right, area;
  };

  std::vector<Batch> batches_;
  int64_t count_ = 0;
};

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

// The boxes whose scores are above the threshold, if there is one: the best first, and of equals the earliest.
// Often only a few are taken, so they are sorted as needed.
class Ranking {
 public:
  Ranking(std::span<const float> scores, const Tensor& threshold, int64_t wanted) {
    const bool takes_all = threshold.count() == 0;
    const float least = takes_all ? 0 : threshold.get<float>(0);
    entries_.reserve(scores.size());
    for (int64_t box = 0; box < std::ssize(scores); ++box) {
      if (takes_all || scores[box] > least) entries_.emplace_back(~sort_key(scores[box]), box);
    }
    batch_ = 2 * std::min(wanted, std::ssize(entries_));
  }

  bool is_empty() const { return taken_ == std::ssize(entries_); }

  int64_t take() {
    if (taken_ == sorted_) {
      const std::span rest = std::span(entries_).subspan(sorted_);
      const bool sorts_all = batch_ > std::ssize(rest) / 16;
      sorts_all ? std::ranges::sort(rest) : std::ranges::partial_sort(rest, rest.begin() + batch_);
      sorted_ += sorts_all ? std::ssize(rest) : batch_;
      batch_ *= 4;
    }
    return entries_[taken_++].second;
  }

 private:
  std::vector<std::pair<uint64_t, int64_t>> entries_;
  int64_t batch_;
  int64_t sorted_ = 0;
  int64_t taken_ = 0;
};

Tensor suppress(Tensors inputs, bool centred) {
  const Tensor boxes = inputs[0].detached();
  const Tensor scores = inputs[1].detached();
  const int64_t most = inputs[2].count() > 0 ? inputs[2].get<int64_t>(0) : 0;
  const float threshold = inputs[3].count() > 0 ? inputs[3].get<float>(0) : 0;
  require(threshold >= 0 && threshold <= 1, "the overlap threshold is {}, but must lie between 0 and 1", threshold);
  const int64_t classes = scores.extents()[1];
  const int64_t count = scores.extents()[2];
  std::vector<int64_t> selected;
  for (int64_t row = 0; row * count < scores.count() && most > 0; ++row) {
    const int64_t image = row / classes;
    KeptBoxes kept;
    Ranking ranking(std::span(scores.data<float>() + row * count, count), inputs[4], most);
    while (!ranking.is_empty() && kept.count() < most) {
      const int64_t index = ranking.take();
      const Box box = read_box(boxes.data<float>() + (image * count + index) * 4, centred);
      if (kept.suppress(box, threshold)) continue;
      kept.add(box);
      selected.insert(selected.end(), {image, row % classes, index});
    }
  }
  return Tensor::of({std::ssize(selected) / 3, 3}, selected);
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

constexpr Lowering lowerings[] = {
    {"NonMaxSuppression", 2, 5, Work::comparison, lower_suppression},
};

}  // namespace

Lowerings suppression_lowerings() { return lowerings; }

}  // namespace sprat
