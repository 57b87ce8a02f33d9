// Fractional pooling: the sequences, the pool and its gradient, with their lowerings.
#include "ops/windows/fractional_pool.hpp"

#include <numeric>
#include <random>

#include "ops/core/counted.hpp"
#include "ops/gradients/pool.hpp"
#include "ops/lowering.hpp"
#include "ops/shape_rules.hpp"
#include "ops/windows/pool_reference.hpp"

namespace sprat {
namespace {

// The words of Philox4x32-10, as TensorFlow draws them.
class Philox {
 public:
  Philox(uint64_t seed, uint64_t seed2, int64_t first_block) : seed_(seed), seed2_(seed2), next_(4 * first_block) {}

  uint32_t operator()() {
    if (next_ % 4 == 0) block_ = block_numbered(next_ / 4);
    return block_[next_++ % 4];
  }

 private:
  static uint32_t low(uint64_t bits) { return static_cast<uint32_t>(bits); }
  static uint32_t high(uint64_t bits) { return low(bits >> 32); }

  std::array<uint32_t, 4> block_numbered(uint64_t number) const {
    std::array words{low(number), high(number), low(seed2_), high(seed2_)};
    for (uint32_t round = 0; round < 10; ++round) {
      const uint64_t a = uint64_t{0xD2511F53} * words[0];
      const uint64_t b = uint64_t{0xCD9E8D57} * words[2];
      words = {high(b) ^ words[1] ^ (low(seed_) + round * 0x9E3779B9), low(b),
               high(a) ^ words[3] ^ (high(seed_) + round * 0xBB67AE85), low(a)};
    }
    return words;
  }

  uint64_t seed_;
  uint64_t seed2_;
  uint64_t next_;
  std::array<uint32_t, 4> block_{};
};

int64_t cell_count(int64_t size, float ratio) {
  return std::min(size, convert<int64_t>(static_cast<float>(size) / ratio));
}

// Wide and narrow cells, shuffled.
void cut_at_random(std::span<int64_t> sequence, int64_t size, Philox words) {
  const std::span<int64_t> widths = sequence.subspan(1);
  const int64_t cells = std::ssize(widths);
  for (int64_t i = 0; i < cells; ++i) widths[i] = size / cells + (i < size % cells ? 1 : 0);
  for (int64_t i = 0; i + 1 < cells; ++i) std::swap(widths[i], widths[i + words() % (cells - i)]);
  sequence.front() = 0;
  std::partial_sum(sequence.begin(), sequence.end(), sequence.begin());
}

// Even cuts from a random start, rounded.
void cut_evenly(std::span<int64_t> sequence, int64_t size, Philox words) {
  const int64_t cells = std::ssize(sequence) - 1;
  const int64_t narrow = size / cells;
  const double alpha = static_cast<double>(size) / static_cast<double>(cells);
  const double latest = std::min(static_cast<double>(narrow + 2) / alpha - 1,
                                 static_cast<double>(size + 1 - narrow) / alpha - static_cast<double>(cells - 1));
  const uint64_t upper_bits = words() & 0xFFFFF;
  const double start = static_cast<double>(upper_bits << 32 | words()) * 0x1p-52 * latest;
  for (int64_t i = 1; i < cells; ++i) {
    sequence[i] = static_cast<int64_t>(std::ceil(alpha * (static_cast<double>(i) + start))) - 1;
  }
  sequence.front() = 0;
  sequence.back() = size;
}

CountedVector<int64_t> checked_sequence(const Tensor& given, int64_t size) {
  CountedVector<int64_t> sequence(given.count());
  for (int64_t i = 0; i < given.count(); ++i) sequence[i] = given.get<int64_t>(i);
  check_sequence(sequence, size);
  return sequence;
}

void require_image(const Fact& image, std::string_view what) {
  require(is_float(image.element) || image.element == Element::i32 || image.element == Element::i64,
          "{} is {}, but must be a float, int32 or int64", what, image.element);
  require_rank(image, 4, what);
}

// Of X under the sequences that are inputs 1 and 2.
Shape pooled_shape(const Shape& x, Facts inputs) {
  Shape shape = between(x, 0, 2);
  for (const Fact& sequence : inputs.subspan(1, 2)) {
    require(sequence.element == Element::i64 && sequence.rank() == 1, "a sequence must be an int64 vector, not {}",
            sequence);
    const Dim& size = x[shape.size()];
    shape.push_back(sequence.shape[0] - 1);
    require(may_be_size(shape.back() - 1) && may_be_size(size - shape.back()),
            "a sequence for an axis of size {} cannot have {} entries", size, sequence.shape[0]);
    if (sequence.constant && size.is_known()) checked_sequence(sequence.constant, size.value());
  }
  return shape;
}

// Calls `visitor(offset in the pooled tensor, taps)` for each cell that inputs 1 and 2 cut out of `x`.
template <class Visitor>
void for_each_cell(const Tensor& x, Tensors inputs, bool overlapping, Visitor visitor) {
  const Extents& extents = x.extents();
  const CountedVector<int64_t> rows = checked_sequence(inputs[1], extents[2]);
  const CountedVector<int64_t> columns = checked_sequence(inputs[2], extents[3]);
  const auto length = [&](const CountedVector<int64_t>& sequence, size_t cell) {
    return sequence[cell + 1] - sequence[cell] + (overlapping && cell + 2 < sequence.size() ? 1 : 0);
  };
  int64_t next = 0;
  for (int64_t plane = 0; plane < extents[0] * extents[1]; ++plane) {
    for (size_t i = 0; i + 1 < rows.size(); ++i) {
      for (size_t j = 0; j + 1 < columns.size(); ++j) {
        const int64_t corner = (plane * extents[2] + rows[i]) * extents[3] + columns[j];
        visitor(next++, Strided{{length(rows, i), length(columns, j)}, {extents[3], 1}, corner});
      }
    }
  }
}

int64_t truncated_mean(const Tensor& x, const Strided& taps) {
  __int128 sum = 0;
  for_each_tap(taps, [&](int64_t tap) { sum += x.get<int64_t>(tap); });
  return static_cast<int64_t>(sum / taps.count());
}

template <class Wide>
void spread_cells(const FractionalPoolGrad& op, Tensors inputs, const Tensor& output) {
  CountedVector<Wide> sums(output.count());
  for_each_cell(output, inputs, op.overlapping, [&](int64_t at, const Strided& taps) {
    const auto add = [&](int64_t tap, Wide share) { sums[tap] = wide::add(sums[tap], share); };
    const auto gradient = inputs[0].get<Wide>(at);
    if (op.mode == FractionalPool::Mode::max) return add(first_maximum<Wide>(inputs[4], taps).offset, gradient);
    for_each_tap(taps, [&](int64_t tap) { add(tap, gradient / static_cast<Wide>(taps.count())); });
  });
  for (int64_t i = 0; i < output.count(); ++i) output.set(i, sums[i]);
}

}  // namespace

void check_sequence(std::span<const int64_t> sequence, int64_t size) {
  const bool rises = std::ranges::adjacent_find(sequence, std::greater_equal{}) == sequence.end();
  require(rises && sequence.front() == 0 && sequence.back() == size, "a sequence does not rise strictly from 0 to {}",
          size);
}

Fact PoolingSequence::infer(Facts inputs) const {
  const Dim size = List(inputs[0], "the sizes").dims().value_or(unknown_shape(2))[axis];
  if (!size.is_known()) return {Element::i64, unknown_shape(1)};
  const int64_t cells = cell_count(size.value(), ratios[axis]);
  require(cells >= 1, "a pooling ratio of {} leaves nothing of axis {}, whose size is {}", ratios[axis], axis + 2,
          size);
  return {Element::i64, Shape{Dim(cells) + 1}};
}

void PoolingSequence::reference(Tensors inputs, const Tensor& output) const {
  const Tensor& sizes = inputs[0];
  const int64_t row_blocks = pseudo_random ? 1 : (cell_count(sizes.get<int64_t>(0), ratios[0]) + 3) / 4;
  const Philox words(inputs[1].get<uint64_t>(0), inputs[1].get<uint64_t>(1), axis * row_blocks);
  const std::span sequence(output.data<int64_t>(), output.count());
  (pseudo_random ? cut_evenly : cut_at_random)(sequence, sizes.get<int64_t>(axis), words);
}

Fact FractionalPool::infer(Facts inputs) const {
  require_image(inputs[0], "X");
  return {inputs[0].element, pooled_shape(inputs[0].shape, inputs)};
}

void FractionalPool::reference(Tensors inputs, const Tensor& output) const {
  const Tensor& x = inputs[0];
  for_each_cell(x, inputs, overlapping, [&](int64_t at, const Strided& taps) {
    const bool is_max = mode == Mode::max;
    if (is_float(x.element())) {
      output.set(at, is_max ? first_maximum(x, taps).value : sum_of(x, taps) / static_cast<double>(taps.count()));
    } else {
      output.set(at, is_max ? first_maximum<int64_t>(x, taps).value : truncated_mean(x, taps));
    }
  });
}

Fact FractionalPoolGrad::infer(Facts inputs) const {
  const Fact& dy = inputs[0];
  require_image(dy, "dY");
  const List list(inputs[3], "the shape of X");
  list.require_length(4);
  const bool has_x = inputs.size() > 4;
  require(has_x || mode != FractionalPool::Mode::max, "the mode 'max' needs the input X");
  Shape shape = list.dims().value_or(joined(between(dy.shape, 0, 2), unknown_shape(2)));
  if (has_x) {
    const Fact& x = inputs[4];
    require_same_element(std::array{dy, x});
    require(std::ranges::equal(x.shape, shape, may_equal), "X has the shape {}, but x_shape is {}", x.shape, shape);
    shape = x.shape;
  }
  require_output_gradient(dy, pooled_shape(shape, inputs));
  return {dy.element, shape};
}

void FractionalPoolGrad::reference(Tensors inputs, const Tensor& output) const {
  const bool adds_integers = mode == FractionalPool::Mode::max && !is_float(output.element());
  (adds_integers ? spread_cells<int64_t> : spread_cells<double>)(*this, inputs, output);
}

namespace {

Tensor fresh_seeds() {
  std::random_device device;
  std::uniform_int_distribution<int64_t> any;
  return Tensor::list({any(device), any(device)});
}

// Seeds that are drawn come from a procedure, even if they are drawn only once, so that nothing is folded or merged.
Value read_seeds(Arguments& call) {
  const Extents seeds{call.integer("seed", 0), call.integer("seed2", 0)};
  const bool deterministic = call.flag("deterministic");
  if (seeds != Extents{0, 0}) {
    require(deterministic, "'seed' and 'seed2' are {}, but must be 0 unless 'deterministic' is set", seeds);
    return constant_list(call.emitter(), seeds);
  }
  const auto infer = [](Facts) { return MaybeFacts{Fact{Element::i64, Shape{Dim(2)}}}; };
  const auto run = [kept = deterministic ? fresh_seeds() : Tensor()](Tensors) {
    return std::vector{kept ? kept : fresh_seeds()};
  };
  return call.emitter().emit(Procedure{"Seeds", 1, infer, run}, {})[0];
}

template <class Operator>
Operator read_cells(Arguments& call) {
  return {call.choice<FractionalPool::Mode>("mode", {"max", "avg"}), call.flag("overlapping")};
}

Values lower_fractional_pool(Arguments& call) {
  const Value x = call[0];
  require_image(x.fact(), "X");
  const std::vector<float> ratios = call.reals("pooling_ratio");
  require(ratios.size() == 2, "'pooling_ratio' must have 2 entries, not {}", ratios.size());
  for (const float ratio : ratios) require(ratio >= 1, "a pooling ratio is {}, but must be at least 1", ratio);
  const Values sources{call.emitter().sizes(between(x.shape(), 2, 4)), read_seeds(call)};
  const Value rows = emit(PoolingSequence{0, ratios, call.flag("pseudo_random")}, sources);
  const Value columns = emit(PoolingSequence{1, ratios, call.flag("pseudo_random")}, sources);
  return {emit(read_cells<FractionalPool>(call), {x, rows, columns}), rows, columns};
}

Value lower_fractional_pool_grad(Arguments& call) {
  return emit(read_cells<FractionalPoolGrad>(call), between(call.inputs(), 0, call[4] ? 5 : 4));
}

const Registered<Lowering> lowerings{
    {"ai.sprat.FractionalPool", 1, 1, Work::arithmetic, lower_fractional_pool},
    {"ai.sprat.FractionalPoolGrad", 4, 5, Work::arithmetic, lower_fractional_pool_grad},
};

}  // namespace
}  // namespace sprat
