// Operators on sequences and optionals. Items share their elements with the tensors that they came from.
#include "ops/procedures/sequence.hpp"

#include <algorithm>
#include <array>

#include "ops/lowering.hpp"
#include "ops/movement/movement.hpp"
#include "ops/movement/shapes.hpp"

namespace sprat {
namespace {

// Only a tensor with no elements could be cut into more.
constexpr int64_t max_parts = int64_t{1} << 24;

using Results = std::vector<Tensor>;

void require_sequence(const Fact& input) {
  require(input.element == Element::sequence, "the input must be a sequence, not {}", input);
}

void require_length(const Fact& input) {
  require(input.element == Element::i64 && input.rank() == 0, "a length or position must be an int64, not {}", input);
}

void require_item(Element item, Element first) {
  require(item != Element::sequence && item != Element::optional, "a sequence cannot hold a {}", item);
  require(item == first, "a sequence cannot hold both {} and {}", first, item);
}

// The shape rule of an operator that takes a sequence, and perhaps a position as input number `position`.
auto giving(const std::optional<Fact>& output, size_t position = 1) {
  return [output, position](Facts inputs) {
    require_sequence(inputs[0]);
    if (position < inputs.size()) {
      const Fact& given = inputs[position];
      require(is_integer(given.element) && may_equal(given.shape.count(), 1),
              "the position must be one integer, not {}", given);
    }
    return MaybeFacts{output};
  };
}

// Counted from 0. `last` is the highest that is allowed.
int64_t position_in(const Tensor& sequence, const Tensor& position, int64_t last) {
  const int64_t length = std::ssize(sequence.items());
  const auto given = position.get<int64_t>(0);
  require(given >= -length && given <= last, "the position {} is out of range for a sequence of {}", given, length);
  return given < 0 ? given + length : given;
}

int64_t item_position(const Tensor& sequence, const Tensor& position) {
  return position_in(sequence, position, std::ssize(sequence.items()) - 1);
}

Tensor length_of(const Tensor& sequence) { return Tensor::of<int64_t>({}, {std::ssize(sequence.items())}); }

Results item_at(Tensors inputs) { return {inputs[0].items()[item_position(inputs[0], inputs[1])]}; }

Results inserted(Tensors inputs) {
  std::vector<Tensor> items = inputs[0].items();
  require_item(inputs[1].element(), items.empty() ? inputs[1].element() : items.front().element());
  const int64_t end = std::ssize(items);
  items.insert(items.begin() + (inputs.size() > 2 ? position_in(inputs[0], inputs[2], end) : end), inputs[1]);
  return {Tensor::container(Element::sequence, std::move(items))};
}

Results erased(Tensors inputs) {
  std::vector<Tensor> items = inputs[0].items();
  require(!items.empty(), "the sequence is empty");
  items.erase(inputs.size() > 1 ? items.begin() + item_position(inputs[0], inputs[1]) : items.end() - 1);
  return {Tensor::container(Element::sequence, std::move(items))};
}

Results concatenated(std::vector<Tensor> items, int64_t axis, bool new_axis) {
  require(!items.empty(), "the sequence is empty");
  if (new_axis) {
    for (Tensor& item : items) {
      Extents extents = item.extents();
      extents.insert(extents.begin() + axis_in(axis, item.rank() + 1), 1);
      item = item.reshaped(std::move(extents));
    }
  }
  return {evaluate(Concat{axis_in(axis, items.front().rank())}, items)};
}

// The last may be smaller.
Tensor even_parts(int64_t total, int64_t size) {
  require(size >= 1, "the size of a part is {}, but must be at least 1", size);
  if (total / size > max_parts) fail(ErrorCode::too_large, "there would be over {} parts", max_parts);
  Tensor sizes(Element::i64, {total / size + (total % size != 0 ? 1 : 0)});
  for (int64_t i = 0; i < sizes.count(); ++i) sizes.data<int64_t>()[i] = std::min(size, total - i * size);
  return sizes;
}

Results split_up(const Tensor& x, const Tensor& split, int axis, bool keeps_axis) {
  const Tensor total = Tensor::list({x.extents()[axis]});
  const Tensor sizes = split.rank() == 1 ? split : even_parts(x.extents()[axis], split.get<int64_t>(0));
  const Tensor points = evaluate(SplitPoints{}, std::array{sizes, total});
  const Tensor axes = Tensor::list({axis});
  const Tensor steps = Tensor::list({1});
  std::vector<Tensor> parts;
  for (int64_t i = 0; i < sizes.count(); ++i) {
    const Tensor start = Tensor::list({points.get<int64_t>(i)});
    const Tensor end = Tensor::list({points.get<int64_t>(i + 1)});
    const Tensor part = evaluate(Slice{}, std::array{x, start, end, axes, steps});
    parts.push_back(keeps_axis ? part : evaluate(Squeeze{}, std::array{part, axes}));
  }
  return {Tensor::container(Element::sequence, std::move(parts))};
}

// The size of each part, if there are few and their number is known.
Value sizes_of_few_parts(const Dim& total, Value split) {
  const auto is_few = [](const Dim& count) {
    return count.is_known() && count.value() >= 1 && count.value() <= max_followed_items;
  };
  if (split.rank() == 1) return is_few(split.shape()[0]) ? split : Value();
  const std::optional<Extents> size = split.fact().integers();
  if (!size || size->front() < 1 || !total.is_known() || !is_few(total.value() / size->front())) return {};
  return split.emitter().constant(even_parts(total.value(), size->front()));
}

Values lower_split_to_sequence(Arguments& call) {
  Emitter& emitter = call.emitter();
  const Value x = call[0];
  require(!is_container(x.element()), "the input must be a tensor, not {}", x.fact());
  const int axis = call.axis(0);
  const bool keeps_axis = call.flag("keepdims", true) || call[1];
  const Value split = call[1] ? call[1] : emitter.constant(Tensor::scalar(Element::i64, 1));
  require(is_integer(split.element()) && split.rank() <= 1, "the split must be an integer or a list of them, not {}",
          split.fact());

  const Value sizes = sizes_of_few_parts(x.shape()[axis], split);
  if (!sizes) {
    const auto infer = [](Facts) { return MaybeFacts{Fact{Element::sequence}}; };
    const auto run = [=](Tensors inputs) { return split_up(inputs[0], inputs[1], axis, keeps_axis); };
    return emitter.emit(Procedure{"SplitToSequence", 1, infer, run}, {x, split});
  }
  const int count = static_cast<int>(sizes.shape()[0].value());
  Values parts =
      lower({.name = "Split", .attributes = {{"axis", int64_t{axis}}}, .output_count = count}, {x, sizes}, emitter);
  if (!keeps_axis) {
    for (Value& part : parts) part = emit(Squeeze{}, {part, constant_list(emitter, {axis})});
  }
  return emitter.emit(sequence_construct(), parts);
}

Values emit_call(Arguments& call, Procedure procedure) {
  Values inputs = call.inputs();
  std::erase(inputs, Value());  // Only a last one can be omitted.
  return call.emitter().emit(std::move(procedure), std::move(inputs));
}

Values lower_construct(Arguments& call) { return emit_call(call, sequence_construct()); }

Values lower_empty(Arguments& call) {
  call.ignore({"dtype"});
  return lower_construct(call);
}

Values lower_at(Arguments& call) { return emit_call(call, {"SequenceAt", 1, giving({}), item_at}); }

Values lower_insert(Arguments& call) {
  return emit_call(call, {"SequenceInsert", 1, giving(Fact{Element::sequence}, 2), inserted});
}

Values lower_erase(Arguments& call) {
  return emit_call(call, {"SequenceErase", 1, giving(Fact{Element::sequence}), erased});
}

Values lower_length(Arguments& call) {
  const auto run = [](Tensors inputs) { return Results{length_of(inputs[0])}; };
  return emit_call(call, {"SequenceLength", 1, giving(Fact{Element::i64}), run});
}

Values lower_concat_from_sequence(Arguments& call) {
  const auto run = [axis = call.integer("axis"), new_axis = call.flag("new_axis")](Tensors inputs) {
    return concatenated(inputs[0].items(), axis, new_axis);
  };
  return emit_call(call, {"ConcatFromSequence", 1, giving({}), run});
}

Values lower_optional(Arguments& call) {
  const auto infer = [](Facts inputs) {
    require(inputs.empty() || inputs[0].element != Element::optional, "the input is an optional already");
    return MaybeFacts{Fact{Element::optional}};
  };
  const auto run = [](Tensors inputs) {
    return Results{Tensor::container(Element::optional, {inputs.begin(), inputs.end()})};
  };
  return emit_call(call, {"Optional", 1, infer, run});
}

Values lower_has_element(Arguments& call) {
  if (!call[0] || call[0].element() != Element::optional) {
    return {call.emitter().constant(Tensor::scalar(Element::boolean, call[0] ? 1 : 0))};
  }
  const auto infer = [](Facts) { return MaybeFacts{Fact{Element::boolean}}; };
  const auto run = [](Tensors inputs) {
    return Results{Tensor::scalar(Element::boolean, inputs[0].items().empty() ? 0 : 1)};
  };
  return emit_call(call, {"OptionalHasElement", 1, infer, run});
}

Values lower_get_element(Arguments& call) {
  if (call[0].element() != Element::optional) return {call[0]};
  const auto run = [](Tensors inputs) {
    require(!inputs[0].items().empty(), "the optional is empty");
    return inputs[0].items();
  };
  return emit_call(call, {"OptionalGetElement", 1, [](Facts) { return MaybeFacts(1); }, run});
}

const Registered<Lowering> lowerings{
    {"ConcatFromSequence", 1, 1, Work::movement, lower_concat_from_sequence},
    {"Optional", 0, 1, Work::movement, lower_optional},
    {"OptionalGetElement", 1, 1, Work::movement, lower_get_element},
    {"OptionalHasElement", 0, 1, Work::movement, lower_has_element},
    {"SequenceAt", 2, 2, Work::movement, lower_at},
    {"SequenceConstruct", 1, Lowering::variadic, Work::movement, lower_construct},
    {"SequenceEmpty", 0, 0, Work::movement, lower_empty},
    {"SequenceErase", 1, 2, Work::movement, lower_erase},
    {"SequenceInsert", 2, 3, Work::movement, lower_insert},
    {"SequenceLength", 1, 1, Work::movement, lower_length},
    {"SplitToSequence", 1, 2, Work::movement, lower_split_to_sequence},
};

}  // namespace

Tensor sequence_of(std::vector<Tensor> items) {
  for (const Tensor& item : items) require_item(item.element(), items.front().element());
  return Tensor::container(Element::sequence, std::move(items));
}

Procedure sequence_construct() {
  const auto infer = [](Facts inputs) {
    for (const Fact& input : inputs) require_item(input.element, inputs.front().element);
    return MaybeFacts{Fact{Element::sequence}};
  };
  const auto run = [](Tensors inputs) { return Results{sequence_of({inputs.begin(), inputs.end()})}; };
  return {"SequenceConstruct", 1, infer, run};
}

Procedure common_length() {
  const auto infer = [](Facts inputs) {
    require(inputs.size() == 2, "it takes 2 lengths, not {}", inputs.size());
    std::ranges::for_each(inputs, require_length);
    return MaybeFacts{Fact{Element::i64}};
  };
  const auto run = [](Tensors inputs) {
    require(inputs[0] == inputs[1], "the scanned inputs have the lengths {} and {}, but must agree",
            inputs[0].get<int64_t>(0), inputs[1].get<int64_t>(0));
    return Results{inputs[0]};
  };
  return {"CommonLength", 1, infer, run};
}

Procedure mapped_length() {
  const auto infer = [](Facts inputs) {
    require(!inputs.empty(), "it takes at least 1 input");
    return giving(Fact{Element::i64})(inputs.first(1));
  };
  const auto run = [](Tensors inputs) {
    for (const Tensor& input : inputs) {
      if (input.element() != Element::sequence) continue;
      require(input.items().size() == inputs[0].items().size(),
              "the inputs are a {} and a {}, but must have one length", inputs[0], input);
    }
    return Results{length_of(inputs[0])};
  };
  return {"MappedLength", 1, infer, run};
}

Procedure mapped_item() {
  const auto infer = [](Facts inputs) {
    require(inputs.size() == 2, "it takes 2 inputs, not {}", inputs.size());
    require_length(inputs[1]);
    return inputs[0].element == Element::sequence ? MaybeFacts(1) : MaybeFacts{inputs[0]};
  };
  const auto run = [](Tensors inputs) {
    return inputs[0].element() == Element::sequence ? item_at(inputs) : Results{inputs[0]};
  };
  return {"MappedItem", 1, infer, run};
}

Procedure own_procedure(std::string_view name) {
  for (const auto make : {sequence_construct, common_length, mapped_length, mapped_item}) {
    if (Procedure procedure = make(); procedure.name == name) return procedure;
  }
  fail(ErrorCode::unsupported, "there is no procedure '{}' other than one that a call emits", name);
}

}  // namespace sprat
