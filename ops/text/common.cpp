// Checks and steps that the operators on strings share.
#include "ops/text/common.hpp"

namespace sprat {

void require_strings(const Fact& input) {
  require(input.element == Element::string, "the input must be of strings, not {}", input);
}

Value emit_procedure(std::string name, Values inputs, std::function<Fact(Facts)> infer,
                     std::function<Tensor(Tensors)> run) {
  Emitter& emitter = inputs.front().emitter();
  Procedure procedure{.name = std::move(name),
                      .infer = [infer = std::move(infer)](Facts facts) { return MaybeFacts{infer(facts)}; },
                      .run = [run = std::move(run)](Tensors tensors) { return std::vector{run(tensors)}; }};
  return emitter.emit(std::move(procedure), std::move(inputs)).front();
}

}  // namespace sprat
