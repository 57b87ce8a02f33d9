// The losses of classifiers, as formulas.
#include "ops/indexing/gather.hpp"
#include "ops/lowering.hpp"
#include "ops/movement/movement.hpp"
#include "ops/movement/shapes.hpp"
#include "ops/pointwise/pointwise.hpp"
#include "ops/reductions/normalize.hpp"
#include "ops/reductions/reduce.hpp"
#include "ops/shape_rules.hpp"

namespace sprat {
namespace {

enum class Reduction : uint8_t { mean, sum, none };

// Checks the inputs, and gives the shape of the labels with the axis of the classes put back.
Shape shape_of_picks(Arguments& call) {
  const Fact& scores = call[0].fact();
  require_float(scores);
  require_least_rank(scores, 2, "the scores");
  Shape expected = scores.shape;
  expected.erase(expected.begin() + 1);
  require(is_integer(call[1].element()) && std::ranges::equal(call[1].shape(), expected, may_equal),
          "the labels are {}, but must be integers of the shape {}", call[1].fact(), expected);
  require(!call[2] || (call[2].rank() == 1 && may_equal(call[2].shape()[0], scores.shape[1])),
          "the weights must be a list of one value for each of {} classes", scores.shape[1]);
  expected.insert(expected.begin() + 1, 1);
  return expected;
}

Value total(Value x) {
  return emit(Reduce{Reduce::Kind::sum, false}, {x, constant_list(x.emitter(), all_axes(x.rank()))});
}

// The first output is the loss, and the second the logarithms of the probabilities.
template <bool takes_logits>
Values lower_loss(Arguments& call) {
  const Shape picks = shape_of_picks(call);
  const Value logs = takes_logits ? log_softmax(call[0], 1) : call[0];
  const Value given = cast(call[1], Element::i64);
  Value ignored;
  if (call.has("ignore_index")) {
    const Tensor label = Tensor::list({call.integer("ignore_index")}).reshaped({});
    ignored = compute(Function::equal, {given, call.emitter().constant(label)});
  }
  const auto counted = [&](Value x) { return ignored ? compute(Function::where, {ignored, scalar_like(x, 0), x}) : x; };

  const Value labels = counted(given);
  const Value weights = call[2] ? emit(Gather{0}, {call[2], labels})
                                : emit(Expand{}, {scalar_like(logs, 1), call.emitter().sizes(labels.shape())});
  const Value picked = reshape(gather_elements(logs, reshape(labels, picks), 1), labels.shape());
  Value loss = counted(compute(Function::neg, {picked}) * weights);
  const auto reduction = call.choice<Reduction>("reduction", {"mean", "sum", "none"});
  if (reduction != Reduction::none) loss = total(loss);
  if (reduction == Reduction::mean) loss = loss / total(counted(weights));
  return takes_logits ? Values{loss, logs} : Values{loss};
}

const Registered<Lowering> lowerings{
    {"NegativeLogLikelihoodLoss", 2, 3, Work::arithmetic, lower_loss<false>},
    {"SoftmaxCrossEntropyLoss", 2, 3, Work::arithmetic, lower_loss<true>},
};

}  // namespace
}  // namespace sprat
