#include "runtime/block.hpp"

#include <ranges>
#include <unordered_map>

#include "ops/movement.hpp"

namespace sprat {
namespace {

std::string operation_of(const Op& op) {
  const auto* fused = op.as<Fused>();
  if (fused == nullptr) return std::string(op.name());
  return fused->head ? text("{}+{}", fused->head->name(), to_string(fused->program)) : to_string(fused->program);
}

}  // namespace

class BlockCompiler::Builder {
 public:
  Builder(BlockCompiler& compiler, Values& inputs) : compiler_(compiler), inputs_(inputs) {}

  void add(const Node& node) {
    std::vector<Fact> facts;
    std::vector<int> inputs;
    for (const Value input : node.inputs) {
      facts.push_back(input.fact());
      inputs.push_back(number(input));
    }
    const Value output = node.outputs[0];
    Problem problem{.op = *node.op(),
                    .inputs = facts,
                    .plain_arithmetic = compiler_.plain_arithmetic_ || compiler_.traits_[output.id()].exact,
                    .sparse_input = compiler_.traits_[node.inputs[0].id()].sparse};
    if (compiler_.graph_.is_typed(output)) problem.output = output.fact();
    const auto* fused = node.as<Fused>();
    if (fused != nullptr && fused->head) {
      problem.op = *fused->head;
      problem.epilogue = fused->program;
    }
    try {
      if (!append(node, *node.op(), problem, inputs)) append_apart(node, *fused, problem, inputs);
    } catch (const Error& error) {
      throw error.within(to_string(node));
    }
    numbers_[output.id()] = block_.instructions.back().output;
  }

  Block finish(const Values& outputs) && {
    for (const Value output : outputs) {
      block_.outputs.push_back(number(output));
      keep_if_constant(block_.outputs.back());
    }
    mark_shaping();
    mark_concats();
    return std::move(block_);
  }

 private:
  int number(Value value) {
    const auto [entry, is_new] = numbers_.try_emplace(value.id(), block_.value_count);
    if (!is_new) return entry->second;
    if (compiler_.graph_.is_typed(value) && value.fact().constant) {
      constants_[entry->second] = {value, block_.constants.size()};
      block_.constants.push_back({entry->second, {value.element(), value.shape()}});
    } else {
      block_.inputs.push_back({entry->second});
      inputs_.push_back(value);
    }
    return block_.value_count++;
  }

  void keep_if_constant(int value) {
    const auto found = constants_.find(value);
    if (found == constants_.end()) return;
    const auto [constant, index] = found->second;
    block_.constants[index].fact.constant = compiler_.keep(constant);
  }

  bool append(const Node& node, const Op& op, const Problem& problem, const std::vector<int>& inputs) {
    std::optional<Step> step =
        op.reshapes() || op.only_moves() ? movement_step(op) : compiler_.backend_.compile(problem);
    if (!step) return false;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (!step->packed.contains(i)) keep_if_constant(inputs[i]);
    }
    block_.instructions.push_back({.op = op,
                                   .step = std::move(*step),
                                   .inputs = inputs,
                                   .output = block_.value_count++,
                                   .operation = operation_of(op),
                                   .label = to_string(node),
                                   .origins = node.origins});
    return true;
  }

  // The head, and then its epilogue as a step of its own.
  void append_apart(const Node& node, const Fused& fused, const Problem& whole, const std::vector<int>& inputs) {
    const auto operands = inputs.begin() + fused.head_inputs;
    Problem head = whole;
    head.inputs = whole.inputs.first(fused.head_inputs);
    head.epilogue.reset();
    append(node, head.op, head, {inputs.begin(), operands});

    std::vector<Fact> facts{whole.output};
    std::vector<int> rest{block_.instructions.back().output};
    facts.insert(facts.end(), whole.inputs.begin() + fused.head_inputs, whole.inputs.end());
    rest.insert(rest.end(), operands, inputs.end());
    const Op tail = Fused{.program = fused.program};
    append(node, tail, {.op = tail, .inputs = facts, .output = whole.output}, rest);
  }

  void mark_shaping() {
    std::vector<bool> shaping(block_.value_count);
    for (Block::Instruction& instruction : std::views::reverse(block_.instructions)) {
      instruction.shaping = shaping[instruction.output];
      const Op& op = instruction.op;
      for (size_t i = 0; i < instruction.inputs.size(); ++i) {
        if (!op.shaping().contains(i) && (!instruction.shaping || op.measured().contains(i))) continue;
        shaping[instruction.inputs[i]] = true;
        keep_if_constant(instruction.inputs[i]);
      }
    }
    for (Block::Input& input : block_.inputs) input.shaping = shaping[input.value];
  }

  void mark_concats() {
    std::vector<Block::Instruction*> producers(block_.value_count);
    for (Block::Instruction& instruction : block_.instructions) {
      producers[instruction.output] = &instruction;
      if (instruction.op.as<Concat>() == nullptr) continue;
      for (size_t i = 0; i < instruction.inputs.size(); ++i) {
        Block::Instruction* producer = producers[instruction.inputs[i]];
        if (producer == nullptr || producer->concat >= 0) continue;
        producer->concat = static_cast<int>(&instruction - block_.instructions.data());
        producer->concat_input = static_cast<int>(i);
      }
    }
  }

  BlockCompiler& compiler_;
  Values& inputs_;
  Block block_;
  std::unordered_map<int, int> numbers_;                         // By the graph's id.
  std::unordered_map<int, std::pair<Value, size_t>> constants_;  // By number: the value, and its place in the block.
};

Block BlockCompiler::compile(std::span<const Node* const> nodes, const Values& outputs, Values& inputs) {
  Builder builder(*this, inputs);
  for (const Node* node : nodes) builder.add(*node);
  return std::move(builder).finish(outputs);
}

const Tensor& BlockCompiler::keep(Value constant) {
  Tensor& kept = kept_[constant.id()];
  if (!kept) kept = backend_.keep(constant.fact().constant);
  return kept;
}

}  // namespace sprat
