// Dropout, which passes its input on. Dropping at random, as in training, is refused.
#include "ops/lowering.hpp"
#include "ops/movement.hpp"
#include "ops/rules.hpp"

namespace sprat {
namespace {

void refuse_training(double ratio, double training_mode) {
  if (ratio != 0 && training_mode != 0) {
    fail(ErrorCode::unsupported, "Dropout in training mode is supported only with the ratio 0, not {}", ratio);
  }
}

// (data, ratio, training_mode), where only a run shows whether it trains.
struct Dropout {
  static constexpr std::string_view name = "Dropout";

  Fact infer(Facts inputs) const {
    require_one_element(inputs[1], "the ratio");
    require_one_element(inputs[2], "the training mode");
    return {inputs[0].element, inputs[0].shape};
  }

  void reference(Tensors inputs, const Tensor& output) const {
    refuse_training(inputs[1].get<double>(0), inputs[2].get<double>(0));
    std::copy_n(inputs[0].bytes(), output.byte_size(), output.bytes());
  }

  bool operator==(const Dropout&) const = default;
};

Value pass_on(Value x, Value ratio, Value training_mode) {
  const std::optional<double> share = ratio.fact().scalar();
  const std::optional<double> trains = training_mode.fact().scalar();
  if (share && trains) refuse_training(*share, *trains);
  return share == 0 || trains == 0 ? x : emit(Dropout{}, {x, ratio, training_mode});
}

Values lower_dropout(Arguments& call) {
  call.ignore({"ratio", "seed"});
  const Value x = call[0];
  const Value y = call[2] ? pass_on(x, call[1] ? call[1] : scalar_like(x, 0.5), call[2]) : x;
  if (call.output_count() == 1) return {y};
  const Value kept = call.emitter().constant(Tensor::scalar(call.version() < 10 ? x.element() : Element::boolean, 1));
  return {y, emit(Expand{}, {kept, call.emitter().sizes(x.shape())})};
}

constexpr Lowering lowerings[] = {
    {"Dropout", 1, 3, Work::movement, lower_dropout},
};

}  // namespace

Lowerings dropout_lowerings() { return lowerings; }

}  // namespace sprat
