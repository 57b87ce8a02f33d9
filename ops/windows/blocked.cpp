// The shape rules and references of the operators on blocked images.
#include "ops/windows/blocked.hpp"

#include "ops/reference.hpp"
#include "ops/shape_rules.hpp"

namespace sprat {
namespace {

constexpr int plain_rank = 4;

// Where a plain or blocked image has the element at this plain index.
int64_t offset_in(const Tensor& image, Extents index) {
  if (image.rank() > plain_rank) {
    const int64_t lanes = image.extents().back();
    index.push_back(index[1] % lanes);
    index[1] /= lanes;
  }
  return Strided::dense(image.extents()).at(index);
}

}  // namespace

std::string_view Reblock::name() const {
  if (channels.size() > 1) return "BlockedConcat";
  return lanes > 0 ? "ToBlocks" : "FromBlocks";
}

Fact Reblock::infer(Facts inputs) const {
  require(!inputs.empty() && inputs.size() == channels.size(), "there are {} inputs, but channels for {}",
          inputs.size(), channels.size());
  require(lanes >= 0 && (lanes > 0 || inputs.size() == 1), "{} inputs cannot make {} lanes", inputs.size(), lanes);
  Dim total = 0;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Fact& part = inputs[i];
    require(part.element == Element::f32, "a blocked image must be float32, not {}", part.element);
    require(part.rank() == plain_rank || part.rank() == plain_rank + 1, "{} is no image", part);
    const int64_t own_lanes = part.rank() == plain_rank ? 1 : part.dim(-1).value();
    require(own_lanes > 0 && (part.rank() == plain_rank || lanes == 0 || own_lanes == lanes),
            "{} cannot join blocks of {}", part, lanes);
    require(channels[i] >= 0 && may_equal(part.shape[1], ceil_div(Dim(channels[i]), own_lanes)),
            "{} does not have {} channels", part, channels[i]);
    for (const int axis : {0, 2, 3}) {
      require(may_equal(part.shape[axis], inputs[0].shape[axis]), "{} and {} differ on axis {}", inputs[0], part, axis);
    }
    total = total + channels[i];
  }
  Shape shape = between(inputs[0].shape, 0, plain_rank);
  shape[1] = lanes > 0 ? ceil_div(total, lanes) : total;
  if (lanes > 0) shape.emplace_back(lanes);
  return {Element::f32, std::move(shape)};
}

void Reblock::reference(Tensors inputs, const Tensor& output) const {
  std::fill_n(output.data<float>(), output.count(), 0.0F);
  int64_t first = 0;
  for (size_t i = 0; i < inputs.size(); ++i) {
    Extents extents = between(output.extents(), 0, plain_rank);
    extents[1] = channels[i];
    for_each_index(extents, [&](Extents index) {
      const auto element = inputs[i].get<double>(offset_in(inputs[i], index));
      index[1] += first;
      output.set(offset_in(output, index), element);
    });
    first += channels[i];
  }
}

Fact BlockedConv::infer(Facts inputs) const {
  require_rank(inputs[0], plain_rank + 1, "a blocked image");
  require_rank(inputs[1], plain_rank, "the weights");
  const Fact image = Reblock{{(inputs[1].shape[1] * conv.groups).value()}}.infer(inputs.first(1));
  const std::array result{conv.infer(std::array{image, inputs[1]})};
  return Reblock{{result[0].shape[1].value()}, inputs[0].dim(-1).value()}.infer(result);
}

void BlockedConv::reference(Tensors inputs, const Tensor& output) const {
  const Extents& weights = inputs[1].extents();
  const Tensor image = evaluate(Reblock{{weights[1] * conv.groups}}, inputs.first(1));
  const std::array result{evaluate(conv, std::array{image, inputs[1]})};
  Reblock{{weights[0]}, output.extents().back()}.reference(result, output);
}

}  // namespace sprat
