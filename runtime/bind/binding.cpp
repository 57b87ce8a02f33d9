#include "runtime/bind/binding.hpp"

#include <algorithm>

#include "ops/movement/movement.hpp"
#include "runtime/bind/chains.hpp"

namespace sprat {
namespace {

constexpr int most_nesting = 256;  // Of the Concats that a result is placed in. It bounds a recursion.

// It knows every size from the start, so can look ahead to a Concat while it binds each step.
class BlockBinder final : public Binder {
 public:
  // `changed` is by value: whether its fact is another than when `binding` was last filled.
  BlockBinder(const Block& block, const Picks& picks, Binding& binding, std::vector<bool> changed)
      : block_(block),
        backend_(*block.backend),
        picks_(picks),
        binding_(binding),
        facts_(binding.facts),
        earlier_(std::exchange(binding.schedule, {})),
        schedule_(binding.schedule),
        buffers_(schedule_, std::move(earlier_.buffers), block.value_count),
        views_(block.value_count),
        changed_(std::move(changed)),
        output_numbers_(block.value_count, -1) {}

  void bind() {
    take_given_values();
    schedule_.outputs.resize(block_.outputs.size());
    for (int i = 0; i < std::ssize(block_.outputs); ++i) output_numbers_[block_.outputs[i]] = i;
    for (const int output : block_.outputs) {
      if (views_[output].buffer != nullptr) export_if_output(output);
    }
    lay_out_rooms();
    binding_.results.resize(block_.instructions.size());
    tasks_.reserve(earlier_.tasks.size());
    for (const Block::Instruction& instruction : block_.instructions) {
      instruction_ = &instruction;
      ++step_;
      may_repeat() ? repeat_step() : bind_step();
    }
    form_chains(tasks_, buffers_, backend_);
    hand_over_tasks();
    buffers_.plan(backend_.alignment(), binding_.memory);
  }

  Facts facts() const override { return input_facts_; }
  const Extents& output_extents() const override { return output_extents_; }
  int threads() const override { return backend_.threads(); }
  bool is_exported() const override { return output_numbers_[instruction_->output] >= 0; }
  View input(int index) const override { return views_[instruction_->inputs[index]]; }

  View input(int index, const Extents& order, Fit fit) override {
    const int value = instruction_->inputs[index];
    const View& view = views_[value];
    const bool stays_exact = block_.exact[value] && block_.exact[instruction_->output];
    const Element element = stays_exact ? facts_[value].element : backend_.stored(facts_[value].element);
    if (fits(view, order, fit) && view.element == element) return view;
    const View arranged = converted(view, element, order);
    if (!block_.exact[value] || element == view.element) assign(value, arranged);
    return arranged;
  }

  View output(const Extents& order, Fit fit) override { return place(*instruction_, order, fit); }
  void alias(const View& view) override { assign(instruction_->output, view); }

  View temporary(Element element, const Extents& extents, const Extents& order) override {
    View view = buffers_.planned(element, extents, order, step_);
    trace_.temporaries.push_back(view.count() * size_of(element));
    return view;
  }

  View constant(const Tensor& contents) override {
    trace_.is_repeatable = false;
    const View view = buffers_.outside(contents.element(), contents.extents());
    schedule_.constants.push_back({view.buffer, contents});
    return view;
  }

  void choose(int ways, absl::FunctionRef<bool(int way)> attempt) override {
    int way = std::min(pick(), ways - 1);
    while (way < ways && !attempt(way)) ++way;
    if (way == ways) fail(ErrorCode::unsupported, "the device has no way to run it");
    binding_.choices[index()] = {way, ways};
  }

  void may_overwrite(const View& input) override { trace_.overwritable.push_back(input); }

  void add(Task task) override {
    const std::span instructions(instruction_, instruction_ != nullptr ? 1 : 0);
    const bool once = task.link && task.link->source.buffer != nullptr && readings_of(task.link->source.buffer) == 1;
    tasks_.push_back({std::move(task), {instructions, output_element_, output_extents_}, step_, once});
  }

  void copy(const View& from, const View& to) override {
    if (to.count() > 0) add(backend_.copy(from, to));
  }

 private:
  size_t index() const { return step_ - 1; }
  int pick() const { return picks_.empty() ? 0 : picks_[index()]; }

  const View& assign(int value, const View& view) {
    trace_.views.emplace_back(value, view);
    return views_[value] = view;
  }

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

  // The inputs, the constants, and what has been computed from sizes.
  void take_given_values() {
    binding_.contents.clear();
    for (const auto [value, shaping] : block_.inputs) {
      const Fact& fact = facts_[value];
      const View& view = views_[value] = buffers_.of_value(value, fact.element, fact.shape.extents());
      schedule_.inputs.push_back({view.buffer, view.element, view.extents});
      binding_.contents.push_back(fact.constant);
    }
    for (const auto& [value, fact, kept] : block_.constants) {
      if (kept) views_[value] = buffers_.of_value(value, kept.element(), kept.extents(), kept.bytes());
    }
    for (const Block::Instruction& instruction : block_.instructions) {
      const Tensor& computed = facts_[instruction.output].constant;
      if (!computed) continue;
      views_[instruction.output] = buffers_.of_value(instruction.output, computed.element(), computed.extents());
      schedule_.constants.push_back({views_[instruction.output].buffer, computed});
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

  void bind_step() try {
    const int output = instruction_->output;
    for (Task& task : earlier_tasks()) task = {};  // Its tables count against the memory limit.
    trace_ = {.first_buffer = buffers_.count()};
    binding_.choices[index()] = {};
    if (facts_[output].constant) return keep_trace();
    output_element_ = trace_.element = stored(output);
    output_extents_ = facts_[output].shape.extents();
    use_inputs();
    if (count_of(output_extents_) == 0) {
      alignas(64) static std::byte nowhere;  // A reader may add offsets to it, as it may not to null.
      assign(output, buffers_.of_value(output, output_element_, output_extents_, &nowhere));
    } else {
      trace_.is_repeatable = output_numbers_[output] < 0;
      input_facts_ = facts_.inputs_of(*instruction_);
      instruction_->step.bind(*this);
    }
    note_uses(trace_);
    keep_trace();
    export_if_output(output);
  } catch (const Error& error) {
    throw facts_.within(*instruction_, error);
  }

  void keep_trace() {
    const auto is_same = [](const auto& a, const auto& b) { return a == b && a.second.element == b.second.element; };
    Binding::Trace& kept = binding_.traces[index()];
    if (!std::ranges::equal(kept.views, trace_.views, is_same)) {
      for (const auto& [value, view] : kept.views) changed_[value] = true;
      for (const auto& [value, view] : trace_.views) changed_[value] = true;
    }
    kept = std::move(trace_);
    binding_.results[index()] = views_[instruction_->output];
  }

  // A step sees its inputs, its output, and the Concats that this may lie in.
  bool may_repeat() const {
    const Binding::Trace& trace = binding_.traces[index()];
    if (!trace.is_repeatable || trace.first_buffer != buffers_.count() || binding_.choices[index()].taken != pick())
      return false;
    const Block::Instruction* around = instruction_;
    for (int depth = 0; around != nullptr && depth <= most_nesting; ++depth) {
      if (changed_[around->output]) return false;
      around = around->concat >= 0 ? &block_.instructions[around->concat] : nullptr;
    }
    return std::ranges::none_of(instruction_->inputs, [&](int input) { return bool{changed_[input]}; });
  }

  void repeat_step() {
    const Binding::Trace& trace = binding_.traces[index()];
    use_inputs();
    for (const size_t bytes : trace.temporaries) buffers_.planned(bytes, step_);
    for (const auto& [value, view] : trace.views) views_[value] = view;
    output_element_ = trace.element;
    output_extents_ = views_[instruction_->output].extents;
    for (Task& task : earlier_tasks()) add(std::move(task));
    note_uses(trace);
  }

  void note_uses(const Binding::Trace& trace) {
    const View& output = views_[instruction_->output];
    use_inputs();  // Some may be copies now.
    buffers_.use(output, step_);
    for (const View& input : trace.overwritable) {
      if (readings_of(input.buffer) == 1) buffers_.offer(input, output, step_);
    }
  }

  std::span<Task> earlier_tasks() {
    const auto own = std::ranges::equal_range(earlier_.steps, step_ - 1);
    return std::span(earlier_.tasks).subspan(own.begin() - earlier_.steps.begin(), own.size());
  }

  void hand_over_tasks() {
    binding_.origins.clear();
    binding_.origins.reserve(tasks_.size());
    schedule_.tasks.reserve(tasks_.size());
    for (BoundTask& bound : tasks_) {
      schedule_.tasks.push_back(std::move(bound.task));
      schedule_.steps.push_back(bound.step - 1);
      binding_.origins.push_back(std::move(bound.origin));
    }
    // The tasks of a chain's steps are gone.
    for (const auto [first, last] : buffers_.merged_steps()) {
      for (int step = first; step <= last; ++step) {
        if (step > 0) binding_.traces[step - 1].is_repeatable = false;
      }
    }
  }

  int64_t readings_of(const Buffer* buffer) const {
    return std::ranges::count(instruction_->inputs, buffer, [&](int value) { return views_[value].buffer; });
  }

  void use_inputs() {
    for (const int input : instruction_->inputs) buffers_.use(views_[input], step_);
  }

  // Inside the Concat that reads it, if that fits. Otherwise in a buffer of its own.
  View place(const Block::Instruction& instruction, const Extents& order, Fit fit) {
    if (const View& view = views_[instruction.output]; view.buffer != nullptr) return view;
    const Fact& fact = facts_[instruction.output];
    if (const auto inside = place_in_concat(instruction, order, fit)) return assign(instruction.output, *inside);
    return assign(instruction.output, temporary(stored(instruction.output), fact.shape.extents(), order));
  }

  std::optional<View> place_in_concat(const Block::Instruction& part, const Extents& order, Fit fit) {
    if (part.concat < 0 || nesting_ >= most_nesting) return std::nullopt;
    const Block::Instruction& concat = block_.instructions[part.concat];
    if (stored(concat.output) != stored(part.output)) return std::nullopt;
    const int axis = concat.op.as<Concat>()->axis;
    const auto slice = [&](const Strided& whole) {
      return whole.sliced(axis, facts_.start_of(part.output), facts_[part.output].dim(axis).value());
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
  Inference& facts_;
  Schedule earlier_;
  Schedule& schedule_;
  std::vector<BoundTask> tasks_;
  BufferTable buffers_;
  // By value.
  std::vector<View> views_;
  std::vector<bool> changed_;  // Its fact or its view differs from the earlier binding's at this step.
  std::vector<int> output_numbers_;
  std::vector<View> homes_;  // Empty, or by output: of those that lie in a room.

  // Of the step being bound.
  const Block::Instruction* instruction_ = nullptr;
  int step_ = 0;
  int nesting_ = 0;
  Facts input_facts_;
  Element output_element_ = Element::f32;
  Extents output_extents_;
  Binding::Trace trace_;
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

std::unique_ptr<Binding> bind_block(const Block& block, Tensors inputs, const Picks& picks, const Rooms& rooms,
                                    std::unique_ptr<Binding> spent) {
  if (spent && spent->rooms != rooms) spent.reset();
  auto binding = spent ? std::move(spent) : std::make_unique<Binding>(block);
  binding->rooms = rooms;
  BlockBinder(block, picks, *binding, binding->facts.update(inputs)).bind();
  return binding;
}

}  // namespace sprat
