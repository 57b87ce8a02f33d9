// The parts of an operator that do not depend on its type.
#include "ops/core/op.hpp"

#include <cstring>

namespace sprat {
namespace {

// The innermost loop of a move.
struct Row {
  int64_t count = 1;
  int64_t from_stride = 1;
  int64_t to_stride = 1;
};

// Takes from the move as many last axes as one stride on each side can walk.
Row take_row(Move& move) {
  Row row;
  while (move.from.rank() > 0) {
    const Row axis{move.from.extents.back(), move.from.strides.back(), move.to.strides.back()};
    if (row.count == 1) {
      row = axis;
    } else if (axis.count == 1 ||
               (axis.from_stride == row.from_stride * row.count && axis.to_stride == row.to_stride * row.count)) {
      row.count *= axis.count;
    } else {
      break;
    }
    for (Strided* side : {&move.from, &move.to}) {
      side->extents.pop_back();
      side->strides.pop_back();
    }
  }
  return row;
}

// Through memcpy, since a mapped input may not be aligned.
template <int64_t size>
void copy_move(Move move, const std::byte* input, std::byte* output) {
  const Row row = take_row(move);
  Extents index(move.from.rank(), 0);
  do {
    const std::byte* from = input + move.from.at(index) * size;
    std::byte* to = output + move.to.at(index) * size;
    if (row.from_stride == 1 && row.to_stride == 1) {
      std::memcpy(to, from, row.count * size);
      continue;
    }
    for (int64_t i = 0; i < row.count; ++i) {
      std::memcpy(to + i * row.to_stride * size, from + i * row.from_stride * size, size);
    }
  } while (advance(index, move.from.extents));
}

}  // namespace

void Op::Concept::copy_elements(Tensors inputs, const Tensor& output) const {
  if (output.count() == 0) return;
  if (traits->reshapes) {
    std::memmove(output.bytes(), inputs[0].bytes(), output.byte_size());
    return;
  }
  std::vector<Strided> from;
  for (const Tensor& input : inputs) from.push_back(Strided::dense(input.extents()));
  for (const Move& move : moves(facts_of(inputs), from, Strided::dense(output.extents()))) {
    if (move.from.count() == 0) continue;
    visit(output.element(), [&]<class T>(std::type_identity<T>) {
      copy_move<sizeof(T)>(move, inputs[move.input].bytes(), output.bytes());
    });
  }
}

std::string_view Op::name() const { return self_->name(); }

std::optional<Fact> Op::infer(Facts inputs) const {
  const bool takes_any = reshapes() || only_moves() || self_->traits->any_element;
  for (const Fact& input : inputs) {
    require(is_plain(input.element) || (takes_any && !is_container(input.element)), "{} cannot take {}", name(),
            input.element);
  }
  std::optional<Fact> output = self_->infer(inputs);
  if (output && output->rank() > max_rank) {
    fail(ErrorCode::too_large, "the output would have {} axes, but at most {} are allowed", output->rank(), max_rank);
  }
  return output;
}

void Op::reference(Tensors inputs, const Tensor& output) const { self_->reference(inputs, output); }

bool Op::reshapes() const { return self_->traits->reshapes; }

bool Op::only_moves() const { return self_->traits->only_moves; }

Moves Op::moves(Facts inputs, std::span<const Strided> from, const Strided& to) const {
  return self_->moves(inputs, from, to);
}

InputSet Op::shaping() const { return self_->traits->shaping; }

InputSet Op::measured() const { return self_->traits->measured; }

bool operator==(const Op& a, const Op& b) { return a.self_->traits == b.self_->traits && a.self_->equals(*b.self_); }

std::vector<Fact> facts_of(Tensors tensors) {
  std::vector<Fact> facts;
  facts.reserve(tensors.size());
  for (const Tensor& tensor : tensors) facts.push_back(Fact::of(tensor));
  return facts;
}

Tensor evaluate(const Op& op, Tensors inputs) {
  const std::optional<Fact> fact = op.infer(facts_of(inputs));
  require(fact.has_value(), "{} has no shape for these inputs", op.name());
  Tensor output(fact->element, fact->shape.extents());
  op.reference(inputs, output);
  if (output.element() != Element::string) return output;
  // So far the strings are the inputs'.
  return Tensor(Element::string, output.extents(), unowned(output.bytes())).owned();
}

}  // namespace sprat
