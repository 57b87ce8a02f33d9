#include "runtime/compile/block.hpp"

#include <ranges>
#include <unordered_map>

#include "ops/movement/movement.hpp"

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
  Builder(BlockCompiler& compiler, Place place, Values& inputs) : compiler_(compiler), place_(place), inputs_(inputs) {
    block_.backend = &compiler.backend(place);
  }

  void add(const Node& node) {
    std::vector<int> inputs;
    inputs.reserve(node.inputs.size());
    for (const Value input : node.inputs) inputs.push_back(number(input));
    auto [place, steps] = std::move(compiler_.placed_[node.outputs[0].id()]);
    const bool is_foreign = place.value_or(place_) != place_;
    if (steps.size() == 2) {
      const auto operands = inputs.begin() + node.as<Fused>()->head_inputs;
      append(node, std::move(steps[0]), {inputs.begin(), operands}, is_foreign);
      inputs.erase(inputs.begin(), operands);
      inputs.insert(inputs.begin(), block_.instructions.back().output);
    }
    append(node, std::move(steps.back()), inputs, is_foreign);
    numbers_[node.outputs[0].id()] = block_.instructions.back().output;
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
    if (is_constant(compiler_.graph_, value)) {
      constants_[entry->second] = {value, block_.constants.size()};
      block_.constants.push_back({entry->second, {value.element(), value.shape()}});
    } else {
      block_.inputs.push_back({entry->second});
      inputs_.push_back(value);
    }
    return new_number(value);
  }

  int new_number(Value value) {
    block_.exact.push_back(compiler_.traits_[value.id()].exact);
    return block_.value_count++;
  }

  void keep_if_constant(int value, bool shaping = false) {
    const auto found = constants_.find(value);
    if (found == constants_.end()) return;
    const auto [constant, index] = found->second;
    Block::Constant& entry = block_.constants[index];
    entry.kept = compiler_.keep(constant, place_);
    if (place_ == Place::cpu || shaping || entry.kept.count() <= most_bound_elements) {
      entry.fact.constant = compiler_.keep(constant, Place::cpu);
    }
  }

  // A step of another backend never runs: the reference does, while binding.
  void append(const Node& node, std::pair<Op, Step> compiled, const std::vector<int>& inputs, bool is_foreign) {
    auto& [op, step] = compiled;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (!step.packed.contains(i)) keep_if_constant(inputs[i]);
    }
    block_.instructions.push_back({.op = op,
                                   .step = std::move(step),
                                   .inputs = inputs,
                                   .output = new_number(node.outputs[0]),
                                   .shaping = is_foreign,
                                   .operation = operation_of(op),
                                   .label = to_string(node),
                                   .origins = node.origins});
  }

  void mark_shaping() {
    std::vector<bool> shaping(block_.value_count);
    for (Block::Instruction& instruction : std::views::reverse(block_.instructions)) {
      if (shaping[instruction.output]) instruction.shaping = true;
      const Op& op = instruction.op;
      for (size_t i = 0; i < instruction.inputs.size(); ++i) {
        if (!op.shaping().contains(i) && (!instruction.shaping || op.measured().contains(i))) continue;
        shaping[instruction.inputs[i]] = true;
        keep_if_constant(instruction.inputs[i], true);
      }
    }
    for (Block::Input& input : block_.inputs) input.shaping = shaping[input.value];
  }

  void mark_concats() {
    std::vector<Block::Instruction*> producers(block_.value_count);
    for (Block::Instruction& instruction : block_.instructions) {
      producers[instruction.output] = &instruction;
      if (instruction.op.as<Concat>() == nullptr) continue;
      for (const int input : instruction.inputs) {
        Block::Instruction* producer = producers[input];
        if (producer == nullptr || producer->concat >= 0) continue;
        producer->concat = static_cast<int>(&instruction - block_.instructions.data());
      }
    }
  }

  BlockCompiler& compiler_;
  Place place_;
  Values& inputs_;
  Block block_;
  std::unordered_map<int, int> numbers_;                         // By the graph's id.
  std::unordered_map<int, std::pair<Value, size_t>> constants_;  // By number: the value, and its place in the block.
};

BlockCompiler::BlockCompiler(const Graph& graph, Backend& cpu, Backend* gpu, bool plain_arithmetic)
    : graph_(graph),
      cpu_(cpu),
      gpu_(gpu),
      plain_arithmetic_(plain_arithmetic),
      traits_(find_traits(graph)),
      placed_(graph.value_count()),
      kept_(graph.value_count()) {}

BlockCompiler::~BlockCompiler() {
  cpu_.finish_compiling();
  if (gpu_ != nullptr) gpu_->finish_compiling();
}

BlockCompiler::Placed BlockCompiler::compile_for(Backend& backend, const Node& node,
                                                 std::vector<KernelRefusal>& refusals) const {
  const std::vector<Fact> facts = facts_of(node.inputs);
  const Value output = node.outputs[0];
  Problem whole{.op = *node.op(),
                .inputs = facts,
                .plain_arithmetic = plain_arithmetic_ || traits_[output.id()].exact,
                .sparse_input = traits_[node.inputs[0].id()].sparse,
                .refusals = &refusals};
  if (graph_.is_typed(output)) whole.output = output.fact();
  const auto* fused = node.as<Fused>();
  if (fused != nullptr && fused->head) {
    whole.op = *fused->head;
    whole.epilogue = fused->program;
  }
  if (std::optional<Step> step = backend.compile(whole)) return {backend.place(), {{*node.op(), std::move(*step)}}};
  if (!whole.epilogue) return {};

  std::vector<Fact> operands{whole.output};
  operands.insert(operands.end(), facts.begin() + fused->head_inputs, facts.end());
  const Op tail = Fused{.program = fused->program};
  std::optional<Step> last = backend.compile({.op = tail, .inputs = operands, .output = whole.output});
  Problem head = whole;
  head.inputs = whole.inputs.first(fused->head_inputs);
  head.epilogue.reset();
  std::optional<Step> first = last ? backend.compile(head) : std::nullopt;
  if (!first) return {};
  return {backend.place(), {{head.op, std::move(*first)}, {tail, std::move(*last)}}};
}

std::optional<Place> BlockCompiler::place(const Node& node) try {
  const Op& op = *node.op();
  Placed& placed = placed_[node.outputs[0].id()];
  if (op.reshapes() || op.only_moves()) {
    placed.steps.emplace_back(op, movement_step(op));
  } else {
    std::vector<KernelRefusal> refusals;
    if (gpu_ != nullptr) placed = compile_for(*gpu_, node, refusals);
    if (placed.steps.empty()) placed = compile_for(cpu_, node, refusals);
    placed.steps.front().second.refusals = std::move(refusals);
  }
  return placed.place;
} catch (const Error& error) {
  throw error.within(to_string(node));
}

Block BlockCompiler::compile(std::span<const Node* const> nodes, std::optional<Place> place, const Values& outputs,
                             Values& inputs) {
  Builder builder(*this, place.value_or(gpu_ != nullptr ? Place::gpu : Place::cpu), inputs);
  for (const Node* node : nodes) builder.add(*node);
  return std::move(builder).finish(outputs);
}

const Tensor& BlockCompiler::keep(Value constant, Place place) {
  Tensor& kept = kept_[constant.id()][static_cast<size_t>(place)];
  const Tensor& contents = constant.fact().constant;
  if (!kept) kept = is_boxed(contents.element()) ? contents : backend(place).keep(contents);
  return kept;
}

}  // namespace sprat
