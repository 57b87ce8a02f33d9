#include "runtime/binding.hpp"

#include <algorithm>

#include "ops/movement/movement.hpp"
#include "runtime/chains.hpp"

namespace sprat {
namespace {

// Two passes: the first finds every size, so that the second can look ahead to a Concat while it binds each step.
class BlockBinder final : public Binder {
 public:
  BlockBinder(const Block& block, const Picks& picks, Binding& binding)
      : block_(block),
        backend_(*block.backend),
        picks_(picks),
        binding_(binding),
        schedule_(binding.schedule),
        buffers_(binding.schedule),
        facts_(block.value_count),
        views_(block.value_count),
        starts_(block.value_count, -1) {}

  void bind(Tensors inputs) {
    take_inputs(inputs);
    for_instructions([&] { infer(); });
    instruction_ = nullptr;
    step_ = 0;
    for (int value = 0; value < block_.value_count; ++value) {
      if (facts_[value].constant && views_[value].buffer == nullptr) views_[value] = constant(facts_[value].constant);
    }
    binding_.choices.resize(block_.instructions.size());
    schedule_.outputs.resize(block_.outputs.size());
    output_numbers_.assign(block_.value_count, -1);
    for (int i = 0; i < std::ssize(block_.outputs); ++i) output_numbers_[block_.outputs[i]] = i;
    for (const int output : block_.outputs) {
      if (views_[output].buffer != nullptr) export_if_output(output);
    }
    lay_out_rooms();
    binding_.results.reserve(block_.instructions.size());
    for_instructions([&] {
      bind_step();
      binding_.results.push_back(views_[instruction_->output]);
    });
    form_chains(tasks_, buffers_, backend_);
    schedule_.tasks.reserve(tasks_.size());
    binding_.origins.reserve(tasks_.size());
    for (BoundTask& bound : tasks_) {
      schedule_.tasks.push_back(std::move(bound.task));
      schedule_.steps.push_back(bound.step - 1);
      binding_.origins.push_back(std::move(bound.origin));
    }
    binding_.live_bytes = buffers_.plan(backend_.alignment());
  }

  Facts facts() const override { return input_facts_; }
  const Extents& output_extents() const override { return output_extents_; }
  int threads() const override { return backend_.threads(); }
  View input(int index) const override { return views_[instruction_->inputs[index]]; }

  View input(int index, const Extents& order, Fit fit) override {
    const int value = instruction_->inputs[index];
    View& view = views_[value];
    const bool stays_exact = block_.exact[value] && block_.exact[instruction_->output];
    const Element element = stays_exact ? facts_[value].element : backend_.stored(facts_[value].element);
    if (fits(view, order, fit) && view.element == element) return view;
    const View arranged = converted(view, element, order);
    if (!block_.exact[value] || element == view.element) view = arranged;
    return arranged;
  }

  View output(const Extents& order, Fit fit) override { return place(*instruction_, order, fit); }
  void alias(const View& view) override { views_[instruction_->output] = view; }

  View temporary(Element element, const Extents& extents, const Extents& order) override {
    return buffers_.planned(element, extents, order, step_);
  }

  View constant(const Tensor& contents) override {
    const View view = buffers_.outside(contents.element(), contents.extents());
    schedule_.constants.push_back({view.buffer, contents});
    return view;
  }

  void choose(int ways, absl::FunctionRef<bool(int way)> attempt) override {
    const size_t index = instruction_ - block_.instructions.data();
    int way = picks_.empty() ? 0 : std::min(picks_[index], ways - 1);
    while (way < ways && !attempt(way)) ++way;
    if (way == ways) fail(ErrorCode::unsupported, "the device has no way to run it");
    binding_.choices[index] = {way, ways};
  }

  void may_overwrite(const View& input) override { overwritable_.push_back(input); }

  void add(Task task) override {
    const std::span instructions(instruction_, instruction_ != nullptr ? 1 : 0);
    const bool once = task.link && task.link->source.buffer != nullptr && readings_of(task.link->source.buffer) == 1;
    tasks_.push_back({std::move(task), {instructions, output_element_, output_extents_}, step_, once});
  }

  void copy(const View& from, const View& to) override {
    if (to.count() > 0) add(backend_.copy(from, to));
  }

 private:
  View converted(const View& from, Element element, const Extents& order) {
    const View to = temporary(element, from.extents, order);
    copy(from, to);
    return to;
  }

  // Narrower than its fact says only if the backend stores floats so, and the value may be rounded.
  Element stored(int value) const {
    const Element element = facts_[value].element;
    return block_.exact[value] || output_numbers_[value] >= 0 ? element : backend_.stored(element);
  }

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
      schedule_.inputs.push_back({views_[value].buffer, given.element(), given.extents()});
      binding_.contents.push_back(facts_[value].constant);
    }
    for (const auto& [value, fact, kept] : block_.constants) {
      facts_[value] = fact;
      if (kept) views_[value] = buffers_.outside(kept.element(), kept.extents(), kept.bytes());
    }
  }

  // The Concat then finds its first input in place, and the others may be written there too.
  void lay_out_rooms() {
    if (!binding_.rooms.empty()) homes_.resize(block_.outputs.size());
    for (const Room& room : binding_.rooms) {
      View& input = views_[block_.inputs[room.input].value];
      input = input.as(room.layout(input.extents));
      const int output = block_.outputs[room.output];
      const Extents grown = facts_[output].shape.extents();
      if (grown[room.axis] <= room.capacity) homes_[room.output] = views_[output] = input.as(room.layout(grown));
    }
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
    if (const auto* concat = op.as<Concat>()) note_starts(concat->axis);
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

  void note_starts(int axis) {
    int64_t start = 0;
    for (const int input : instruction_->inputs) {
      if (starts_[input] < 0) starts_[input] = start;
      start += facts_[input].dim(axis).value();
    }
  }

  void bind_step() {
    const int output = instruction_->output;
    const Fact& result = facts_[output];
    if (result.constant) return;
    output_element_ = stored(output);
    output_extents_ = result.shape.extents();
    overwritable_.clear();
    use_inputs();
    if (count_of(output_extents_) == 0) {
      alignas(64) static std::byte nowhere;  // A reader may add offsets to it, as it may not to null.
      views_[output] = buffers_.outside(output_element_, output_extents_, &nowhere);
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
    return view = temporary(stored(instruction.output), fact.shape.extents(), order);
  }

  std::optional<View> place_in_concat(const Block::Instruction& part, const Extents& order, Fit fit) {
    constexpr int most_nesting = 256;  // Bounds the recursion.
    if (part.concat < 0 || nesting_ >= most_nesting) return std::nullopt;
    const Block::Instruction& concat = block_.instructions[part.concat];
    if (stored(concat.output) != stored(part.output)) return std::nullopt;
    const int axis = concat.op.as<Concat>()->axis;
    const auto slice = [&](const Strided& whole) {
      return whole.sliced(axis, starts_[part.output], facts_[part.output].dim(axis).value());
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
    output_element_ = facts_[value].element;
    output_extents_ = view.extents;
    if (const View* home = homes_.empty() ? nullptr : &homes_[output_numbers_[value]]; home && home->buffer) {
      if (view != *home) copy(view, *home);
      view = *home;
    } else if (view.element != output_element_ || !buffers_.export_whole(view)) {
      view = converted(view, output_element_, all_axes(view.rank()));
      buffers_.export_whole(view);
    }
    schedule_.outputs[output_numbers_[value]] = {view.buffer, view.element, view.extents};
  }

  const Block& block_;
  const Backend& backend_;
  const Picks& picks_;
  Binding& binding_;
  Schedule& schedule_;
  std::vector<BoundTask> tasks_;
  BufferTable buffers_;
  // By value.
  std::vector<Fact> facts_;
  std::vector<View> views_;
  std::vector<int64_t> starts_;  // Along the axis of the first Concat that reads it.
  std::vector<int> output_numbers_;
  std::vector<View> homes_;  // Empty, or by output: of those that lie in a room.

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
  for (size_t i = 0; i < given.size(); ++i) {
    const Schedule::Port& port = schedule.inputs[i];
    if (port.element != given[i].element() || port.extents != given[i].extents()) return false;
    if (contents[i] && contents[i] != given[i]) return false;
  }
  return true;
}

Picks Binding::picks() const {
  Picks taken(choices.size());
  std::ranges::transform(choices, taken.begin(), &Choice::taken);
  return taken;
}

std::unique_ptr<Binding> bind_block(const Block& block, Tensors inputs, const Picks& picks, const Rooms& rooms) {
  auto binding = std::make_unique<Binding>();
  binding->rooms = rooms;
  BlockBinder(block, picks, *binding).bind(inputs);
  return binding;
}

}  // namespace sprat
