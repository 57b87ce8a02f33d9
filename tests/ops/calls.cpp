// The emitter behind the tests of lowerings.
#include "tests/ops/calls.hpp"

#include <deque>

#include "tests/ops/seeds.hpp"

namespace sprat::test {
namespace {

class EagerEmitter final : public Emitter {
 public:
  Value emit(Op op, Values inputs) override {
    std::vector<Fact> input_facts;
    std::vector<Tensor> constants;
    for (const Value input : inputs) {
      if (!facts[input.id()]) return defer(op, {});
      input_facts.push_back(input.fact());
      if (input.fact().constant) constants.push_back(input.fact().constant);
    }
    return constants.size() == inputs.size() ? constant(evaluate(op, constants)) : defer(op, op.infer(input_facts));
  }
  Values emit(Procedure procedure, Values inputs) override {
    std::vector<Fact> input_facts;
    std::vector<Tensor> constants;
    for (const Value input : inputs) {
      input_facts.push_back(input.fact());
      if (input.fact().constant) constants.push_back(input.fact().constant);
    }
    const MaybeFacts output_facts = procedure.infer(input_facts);
    Values outputs;
    if (constants.size() == inputs.size()) {
      for (const Tensor& output : procedure.run(constants)) outputs.push_back(constant(output));
    } else {
      operators += text("{}{}", operators.empty() ? "" : " ", procedure.name);
      for (const std::optional<Fact>& fact : output_facts) outputs.push_back(add(fact));
    }
    return outputs;
  }
  Value constant(Tensor tensor) override { return add(Fact::of(tensor)); }
  Value sizes(const Shape& sizes) override {
    return sizes.is_known() ? constant(Tensor::list(sizes.extents())) : add(symbolic({sizes.begin(), sizes.end()}));
  }
  const Fact& fact(Value value) const override { return facts[value.id()].value(); }

  Value add(std::optional<Fact> fact) {
    facts.push_back(std::move(fact));
    return {*this, static_cast<int>(facts.size()) - 1};
  }

  std::deque<std::optional<Fact>> facts;
  std::string operators;

 private:
  Value defer(const Op& op, std::optional<Fact> fact) {
    operators += text("{}{}", operators.empty() ? "" : " ", op.name());
    return add(std::move(fact));
  }
};

}  // namespace

Lowered lowered(const std::string& name, const std::vector<Input>& inputs, Attributes attributes, int version,
                int output_count) {
  EagerEmitter emitter;
  Values values;
  for (const Input& input : inputs) values.push_back(input.fact ? emitter.add(input.fact) : Value());
  Lowered result;
  const Call call{"", name, version, std::move(attributes), output_count};
  for (const Value output : lower(call, values, emitter)) result.outputs.push_back(emitter.facts[output.id()]);
  keep_as_seed(call, inputs);
  result.operators = emitter.operators;
  return result;
}

Tensor run(const std::string& name, const std::vector<Input>& inputs, Attributes attributes, int version) {
  return lowered(name, inputs, std::move(attributes), version).tensor();
}

Tensor floats(const Extents& extents, const std::vector<float>& values) { return Tensor::of(extents, values); }
Tensor floats(const std::vector<float>& values) { return Tensor::of({std::ssize(values)}, values); }
Tensor ints(const Ints& values) { return Tensor::of({std::ssize(values)}, values); }

Tensor counting(Extents extents, Element element) {
  Tensor tensor(element, std::move(extents));
  for (int64_t i = 0; i < tensor.count(); ++i) tensor.set(i, i);
  return tensor;
}

Fact variable(Shape shape, Element element) { return {element, std::move(shape)}; }

Fact symbolic(const std::vector<Dim>& contents) {
  return {.element = Element::i64, .shape = {std::ssize(contents)}, .symbolic = contents};
}

}  // namespace sprat::test
