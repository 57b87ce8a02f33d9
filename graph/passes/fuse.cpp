// Groups pointwise arithmetic into Fused nodes: as the epilogue of the node that it follows, or as a chain of its own.
#include <algorithm>
#include <ranges>

#include "graph/passes/passes.hpp"
#include "ops/pointwise/fused.hpp"

namespace sprat::passes {
namespace {

Value output_of(const Node* node) { return node->outputs.front(); }

// Nodes of which only the last is read from outside. So fusing them cannot close a cycle.
struct Group {
  const Node* head = nullptr;
  std::vector<const Node*> steps;  // Each after those it reads.

  Value result() const { return output_of(steps.empty() ? head : steps.back()); }

  bool holds(const Node* node) const { return node && (node == head || std::ranges::count(steps, node) > 0); }

  bool holds_readers_of(const Node* node) const {
    return std::ranges::all_of(uses_of(output_of(node)), [&](const Use& use) { return holds(use.node); });
  }

  bool is_closed() const {
    return holds_readers_of(head) &&
           std::all_of(steps.begin(), steps.end() - 1, [&](const Node* step) { return holds_readers_of(step); });
  }

  // The program's operands: the head's result, then what the steps read from outside.
  Values operands() const {
    Values values;
    if (head) values.push_back(output_of(head));
    for (const Node* step : steps) {
      for (const Value input : step->inputs) {
        if (!holds(producer_of(input)) && std::ranges::count(values, input) == 0) values.push_back(input);
      }
    }
    return values;
  }

  bool fits_a_program() const {
    return steps.size() <= Program::max_instructions && operands().size() <= Program::max_operands;
  }
};

Program program_of(const Group& group) {
  Values registers = group.operands();
  Program program{.operands = static_cast<int>(registers.size())};
  for (const Node* step : group.steps) {
    Program::Instruction instruction{*step->as<Pointwise>()};
    Values arguments = step->inputs;
    // Kernels recognise "bias, residual, clamp" with the running value on the left.
    const bool commutes = instruction.op.function == Function::add || instruction.op.function == Function::mul;
    if (commutes && !group.holds(producer_of(arguments[0])) && group.holds(producer_of(arguments[1]))) {
      std::swap(arguments[0], arguments[1]);
    }
    for (size_t i = 0; i < arguments.size(); ++i) {
      instruction.arguments[i] = static_cast<int>(std::ranges::find(registers, arguments[i]) - registers.begin());
    }
    program.instructions.push_back(instruction);
    registers.push_back(output_of(step));
  }
  return program;
}

Value emit_fused(const Group& group) {
  Fused fused{.program = program_of(group)};
  Values inputs = group.operands();
  if (group.head) {
    fused.head = *group.head->op();
    fused.head_inputs = static_cast<int>(group.head->inputs.size());
    inputs.erase(inputs.begin());
    inputs.insert(inputs.begin(), group.head->inputs.begin(), group.head->inputs.end());
  }
  return emit(std::move(fused), std::move(inputs));
}

class Grouping {
 public:
  // Both rounds go from the last node to the first. A residual Add thus joins the later of its two producers, when
  // the other's result is ready.
  Grouping(const Graph& graph, Journal& journal)
      : journal_(journal), positions_(graph.value_count()), claimed_(graph.value_count()) {
    const std::vector<const Node*> nodes = graph.nodes();
    for (int i = 0; i < std::ssize(nodes); ++i) positions_[output_of(nodes[i]).id()] = i;
    for (const Node* node : std::views::reverse(nodes)) {
      if (takes_epilogue(*node)) keep(epilogue_of(node));
    }
    for (const Node* node : std::views::reverse(nodes)) {
      if (is_free(node)) keep(chain_ending_in(node));
    }
  }

  const std::vector<Group>& groups() const { return groups_; }

 private:
  int position(const Node* node) const { return positions_[output_of(node).id()]; }
  bool is_free(const Node* node) const { return node && is_float_arithmetic(*node) && !claimed_[output_of(node).id()]; }

  bool may_follow(const Node* head, const Node* node) const {
    return is_free(node) && output_of(node).shape() == output_of(head).shape();
  }

  // A node of a smaller shape would be computed again for each element. That is slow but right, so two free sizes,
  // which are nearly always equal in a run, need no proof.
  bool may_precede(const Node* node, const Node* last) const {
    const auto are_alike = [](const Dim& a, const Dim& b) { return a == b || (!a.is_known() && !b.is_known()); };
    return is_free(node) && std::ranges::equal(output_of(node).shape(), output_of(last).shape(), are_alike);
  }

  // The earliest node outside the group that reads a value of it. Null if one of them has too many readers to take in.
  const Node* next_reader(const Group& group) const {
    const Node* next = nullptr;
    const auto consider = [&](const Node* member) {
      const std::span<const Use> uses = uses_of(output_of(member));
      if (uses.size() > 2 * Program::max_instructions) return false;
      for (const auto [reader, index] : uses) {
        if (reader && !group.holds(reader) && (!next || position(reader) < position(next))) next = reader;
      }
      return true;
    };
    return consider(group.head) && std::ranges::all_of(group.steps, consider) ? next : nullptr;
  }

  // Takes readers in order, through diamonds such as x * sigmoid(x), and keeps the longest run that is closed.
  Group epilogue_of(const Node* head) const {
    Group group{head};
    size_t closed = 0;
    const Node* next = next_reader(group);
    for (; may_follow(head, next); next = next_reader(group)) {
      group.steps.push_back(next);
      if (!group.fits_a_program()) break;
      if (group.is_closed()) closed = group.steps.size();
    }
    const Node* left_out = closed < group.steps.size() ? group.steps[closed] : next;
    if (left_out && left_out->as<Pointwise>() && !left_out->origins.empty() && !claimed_[output_of(left_out).id()]) {
      journal_.refusals.push_back({"fusion", left_out->origins.back(), why_left_out(group, left_out)});
    }
    group.steps.resize(closed);
    return group;
  }

  // `tried` is the longest run of readers, closed or not.
  static std::string_view why_left_out(const Group& tried, const Node* node) {
    if (!is_float_arithmetic(*node)) return "an epilogue holds only arithmetic on float32";
    if (!tried.holds(node)) return "its shape is not provably that of the step before it";
    return tried.fits_a_program() ? "its input is also read elsewhere, so it must be stored"
                                  : "the epilogue before it has no room for more operands or instructions";
  }

  // A node joins once all its readers have, so it may go before them all.
  Group chain_ending_in(const Node* last) const {
    Group group{nullptr, {last}};
    Values pending = last->inputs;
    while (!pending.empty()) {
      const Node* node = producer_of(pending.back());
      pending.pop_back();
      if (!may_precede(node, last) || group.holds(node) || !group.holds_readers_of(node)) continue;
      group.steps.insert(group.steps.begin(), node);
      if (group.fits_a_program()) {
        pending.insert(pending.end(), node->inputs.begin(), node->inputs.end());
      } else {
        group.steps.erase(group.steps.begin());
      }
    }
    return group;
  }

  void keep(Group group) {
    if (group.steps.size() < (group.head ? 1 : 2)) return;
    for (const Node* step : group.steps) claimed_[output_of(step).id()] = true;
    groups_.push_back(std::move(group));
  }

  Journal& journal_;
  // By the id of a node's first output.
  std::vector<int> positions_;
  std::vector<bool> claimed_;
  std::vector<Group> groups_;
};

}  // namespace

void fuse(Graph& graph, const PassContext& context) {
  const Grouping grouping(graph, context.journal);
  for (const Group& group : grouping.groups()) try_replace(group.result(), [&] { return emit_fused(group); });
}

}  // namespace sprat::passes
