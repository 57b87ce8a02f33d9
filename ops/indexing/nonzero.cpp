// NonZero, and Compress, which gathers where its condition is not zero.
#include <algorithm>
#include <array>

#include "ops/indexing/gather.hpp"
#include "ops/lowering.hpp"
#include "ops/movement/shapes.hpp"
#include "ops/shape_rules.hpp"

namespace sprat {
namespace {

// A byte for each element, which is 0 where that is.
Tensor flags_of(const Tensor& x) {
  if (size_of(x.element()) == 1) return x;
  const Tensor flags(Element::boolean, x.extents());
  bool* flag = flags.data<bool>();
  if (x.element() == Element::string) {
    for (int64_t i = 0; i < x.count(); ++i) flag[i] = !x.string(i).empty();
    return flags;
  }
  visit(x.element(), [&]<class T>(std::type_identity<T>) {
    std::transform(x.data<T>(), x.data<T>() + x.count(), flag, [](T value) { return value != T{}; });
  });
  return flags;
}

// Writes the positions of the flags that are set, of which there are at most `most`, and returns their number.
int64_t find_flags(const uint8_t* flags, int64_t width, int64_t most, int64_t* positions) {
  constexpr std::array<uint8_t, 8> unset{};
  int64_t found = 0;
  for (int64_t start = 0; start < width; start += unset.size()) {
    const int64_t end = start + std::ssize(unset);
    if (end <= width && std::memcmp(flags + start, unset.data(), unset.size()) == 0) continue;
    // Each is written, and kept only if its flag is set, so that no branch depends on that.
    for (int64_t i = start; i < std::min(end, width) && found < most; ++i) {
      positions[found] = i;
      found += static_cast<int>(flags[i] != 0);
    }
  }
  return found;
}

std::vector<Tensor> find_nonzero(Tensors inputs) {
  const Tensor flags = flags_of(inputs[0].detached());
  const uint8_t* row = flags.data<uint8_t>();
  const int64_t count = flags.count() - std::count(row, row + flags.count(), 0);
  const Tensor found(Element::i64, {flags.rank(), count});
  if (found.count() == 0) return {found};

  const int last_axis = flags.rank() - 1;
  const int64_t width = flags.extents().back();
  const Extents outer = between(flags.extents(), 0, last_axis);
  int64_t* columns = found.data<int64_t>() + last_axis * count;
  Extents index(last_axis, 0);
  for (int64_t done = 0; done < count; row += width, advance(index, outer)) {
    const int64_t first = done;
    done += find_flags(row, width, count - done, columns + done);
    for (int axis = 0; axis < last_axis; ++axis) {
      std::fill_n(found.data<int64_t>() + axis * count + first, done - first, index[axis]);
    }
  }
  return {found};
}

MaybeFacts infer_nonzero(Facts inputs) {
  const Fact& x = inputs[0];
  require(is_plain(x.element) || x.element == Element::string, "NonZero cannot take {}", x.element);
  return {Fact{Element::i64, {x.rank(), Dim::symbol()}}};
}

Value nonzero(Value x) { return x.emitter().emit(Procedure{"NonZero", 1, infer_nonzero, find_nonzero}, {x}).front(); }

Value lower_compress(Arguments& call) {
  require(call[1].element() == Element::boolean && call[1].rank() == 1, "the condition must be a list of bools, not {}",
          call[1].fact());
  const Value found = nonzero(call[1]);
  const Value positions = reshape(found, {found.shape()[1]});
  if (call.has("axis")) return gather(call[0], positions, call.axis());
  return gather(reshape(call[0], {call[0].shape().count()}), positions, 0);
}

const Registered<Lowering> lowerings{
    {"Compress", 2, 2, Work::movement, lower_compress},
    {"NonZero", 1, 1, Work::movement, [](Arguments& call) { return nonzero(call[0]); }},
};

}  // namespace
}  // namespace sprat
