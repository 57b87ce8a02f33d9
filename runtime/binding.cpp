#include "runtime/binding.hpp"

#include <algorithm>

#include "ops/movement.hpp"
#include "runtime/chains.hpp"

namespace sprat {
namespace {

// What follows from sizes alone is computed once, while binding, if no tensor involved is larger than this.
constexpr int64_t most_bound_elements = 1024;

// Two passes: the first finds every size, so that the second can look ahead to a Concat while it binds each step.
class BlockBinder final : public Binder {
 public:
  BlockBinder(const Block& block, const Backend& backend, int threads, Binding& binding)
      : block_(block),
        backend_(backend),
        threads_(threads),
        binding_(binding),
        buffers_(binding),
        facts_(block.value_count),
        views_(block.value_count) {}

  void bind(Tensors inputs) {
    take_inputs(inputs);
    for_instructions([&] { infer(); });
    instruction_ = nullptr;
    step_ = 0;
    for (int value = 0; value < block_.value_count; ++value) give_constant_a_view(value);
    binding_.outputs.resize(block_.outputs.size());
    output_numbers_.assign(block_.value_count, -1);
    for (int i = 0; i < std::ssize(block_.outputs); ++i) output_numbers_[block_.outputs[i]] = i;
    for (const int output : block_.outputs) {
      if (views_[output].buffer != nullptr) export_if_output(output);
    }
    for_instructions([&] { bind_step(); });
    form_chains(binding_.tasks, buffers_, backend_);
    for (const Binding::BoundTask& bound : binding_.tasks)
      binding_.scratch_bytes = std::max(binding_.scratch_bytes, bound.task.scratch_bytes);
    buffers_.plan();
  }

  Facts facts() const override { return input_facts_; }
  const Extents& output_extents() const override { return output_extents_; }
  int threads() const override { return threads_; }
  View input(int index) const override { return views_[instruction_->inputs[index]]; }

  View input(int index, const Extents& order, Fit fit) override {
    View& view = views_[instruction_->inputs[index]];
    if (!fits(view, order, fit)) view = copied(view, order);
    return view;
  }

  View output(const Extents& order, Fit fit) override { return place(*instruction_, order, fit); }
  void alias(const View& view) override { views_[instruction_->output] = view; }

  View temporary(Element element, const Extents& extents, const Extents& order) override {
    return buffers_.planned(element, extents, order, step_);
  }

  void may_overwrite(const View& input) override { overwritable_.push_back(input); }

  void add(Task task) override {
    const std::span instructions(instruction_, instruction_ != nullptr ? 1 : 0);
    const bool once = task.link && task.link->source.buffer != nullptr && readings_of(task.link->source.buffer) == 1;
    binding_.tasks.push_back({std::move(task), instructions, step_, once, output_element_, output_extents_});
  }

  void copy(const View& from, const View& to) override {
    if (to.count() > 0) add(backend_.copy(from, to));
  }

 private:
  void take_inputs(Tensors inputs) {
    for (size_t i = 0; i < inputs.size(); ++i) {
      const Tensor& given = inputs[i];
      const auto [value, shaping] = block_.inputs[i];
      facts_[value] = {given.element(), Shape(given.extents())};
      if (shaping) {
        facts_[value].constant = Tensor(given.element(), given.extents());
        std::copy_n(given.bytes(), given.byte_size(), facts_[value].constant.bytes());
      }
      views_[value] = buffers_.outside(given.element(), given.extents());
      binding_.inputs.push_back({views_[value].buffer, given.element(), given.extents(), facts_[value].constant});
    }
    for (const auto& [value, fact] : block_.constants) facts_[value] = fact;
  }

  template <class Body>
  void for_instructions(Body body) {
    for (const Block::Instruction& instruction : block_.instructions) {
      instruction_ = &instruction;
      ++step_;
      input_facts_.clear();
      for (const int input : instruction.inputs) input_facts_.push_back(facts_[input]);
      try {
        body();
      } catch (const Error& error) {
        std::string seen;
        for (const Fact& fact : input_facts_) seen += text("{}{}", seen.empty() ? "" : ", ", fact);
        throw error.within(text("{} on {}", instruction.label, seen));
      }
    }
  }

  void infer() {
    const Op& op = instruction_->op;
    Fact& result = facts_[instruction_->output] = op.infer(input_facts_).value();
    const auto is_small = [](const Fact& fact) {
      return fact.constant && fact.constant.count() <= most_bound_elements;
    };
    const bool is_cheap =
        std::ranges::all_of(input_facts_, is_small) && result.shape.count().value() <= most_bound_elements;
    if (result.constant || !(instruction_->shaping || is_cheap)) return;
    std::vector<Tensor> inputs;
    inputs.reserve(input_facts_.size());
    for (const Fact& fact : input_facts_) inputs.push_back(fact.constant);
    result.constant = evaluate(op, inputs);
  }

  void give_constant_a_view(int value) {
    const Tensor& constant = facts_[value].constant;
    if (!constant || views_[value].buffer != nullptr) return;
    binding_.constants.push_back(constant);
    views_[value] = buffers_.outside(constant.element(), constant.extents(), constant.bytes());
  }

  void bind_step() {
    const int output = instruction_->output;
    const Fact& result = facts_[output];
    if (result.constant) return;
    output_element_ = result.element;
    output_extents_ = result.shape.extents();
    overwritable_.clear();
    use_inputs();
    if (count_of(output_extents_) == 0) {
      views_[output] = buffers_.outside(output_element_, output_extents_);
    } else {
      instruction_->step.bind(*this);
    }
    use_inputs();  // Some may be copies now.
    buffers_.use(views_[output], step_);
    for (const View& input : overwritable_) {
      if (readings_of(input.buffer) == 1) buffers_.offer(input, views_[output], step_);
    }
    export_if_output(output);
  }

  int64_t readings_of(const Buffer* buffer) const {
    return std::ranges::count(instruction_->inputs, buffer, [&](int value) { return views_[value].buffer; });
  }

  void use_inputs() {
    for (const int input : instruction_->inputs) buffers_.use(views_[input], step_);
  }

  // Inside the Concat that reads it, if that fits. Otherwise in a buffer of its own.
  View place(const Block::Instruction& instruction, const Extents& order, Fit fit) {
    View& view = views_[instruction.output];
    if (view.buffer != nullptr) return view;
    const Fact& fact = facts_[instruction.output];
    if (const auto inside = place_in_concat(instruction, order, fit)) return view = *inside;
    return view = temporary(fact.element, fact.shape.extents(), order);
  }

  std::optional<View> place_in_concat(const Block::Instruction& part, const Extents& order, Fit fit) {
    constexpr int most_nesting = 256;  // Bounds the recursion.
    if (part.concat < 0 || nesting_ >= most_nesting) return std::nullopt;
    const Block::Instruction& concat = block_.instructions[part.concat];
    const int axis = concat.op.as<Concat>()->axis;
    int64_t start = 0;
    for (const int input : std::span(concat.inputs).first(part.concat_input)) start += facts_[input].dim(axis).value();
    const auto slice = [&](const Strided& whole) {
      return whole.sliced(axis, start, facts_[part.output].dim(axis).value());
    };

    if (!fits(slice(Strided::dense(facts_[concat.output].shape.extents(), order)), order, fit)) return std::nullopt;
    ++nesting_;
    const View whole = place(concat, order, fit);
    --nesting_;
    if (!fits(slice(whole), order, fit)) return std::nullopt;
    return whole.as(slice(whole));
  }

  void export_if_output(int value) {
    if (output_numbers_[value] < 0) return;
    View view = views_[value];
    output_element_ = view.element;
    output_extents_ = view.extents;
    if (!buffers_.export_whole(view)) {
      view = copied(view, all_axes(view.rank()));
      buffers_.export_whole(view);
    }
    binding_.outputs[output_numbers_[value]] = {view.buffer, view.element, view.extents};
  }

  const Block& block_;
  const Backend& backend_;
  int threads_;
  Binding& binding_;
  BufferTable buffers_;
  // By value.
  std::vector<Fact> facts_;
  std::vector<View> views_;
  std::vector<int> output_numbers_;

  // Of the step being bound.
  const Block::Instruction* instruction_ = nullptr;
  int step_ = 0;
  int nesting_ = 0;
  std::vector<Fact> input_facts_;
  Element output_element_ = Element::f32;
  Extents output_extents_;
  std::vector<View> overwritable_;
};

}  // namespace

bool Binding::serves(Tensors given) const {
  return std::ranges::equal(inputs, given, [](const Port& port, const Tensor& tensor) {
    return port.element == tensor.element() && port.extents == tensor.extents() &&
           (!port.contents || port.contents == tensor);
  });
}

std::unique_ptr<Binding> bind_block(const Block& block, Tensors inputs, const Backend& backend, int threads) {
  auto binding = std::make_unique<Binding>();
  BlockBinder(block, backend, threads, *binding).bind(inputs);
  return binding;
}

}  // namespace sprat
