// Codes of a few bits, packed into words: Pack, Unpack, and the operators that keep their weights so.
#include <algorithm>
#include <bit>

#include "ops/algebra/matmul.hpp"
#include "ops/indexing/gather.hpp"
#include "ops/lowering.hpp"
#include "ops/movement/movement.hpp"
#include "ops/movement/shapes.hpp"
#include "ops/pointwise/pointwise.hpp"
#include "ops/quantized/narrow.hpp"
#include "ops/quantized/quantize.hpp"
#include "ops/shape_rules.hpp"

namespace sprat {
namespace {

// Each group of codes along the last axis is one number in base `radix`. The numbers' bits follow one another, the
// lowest first.
struct Packing {
  int64_t radix = 2;
  int64_t group = 1;
  int width = 1;  // The bits of a group.

  static Packing of(int64_t radix, int64_t group) {
    require(radix >= 2 && radix <= 256 && group >= 1,
            "the radix is {} and the group size {}, but must be from 2 to 256 and at least 1", radix, group);
    int64_t numbers = 1;
    for (int64_t i = 0; i < group; ++i) {
      require(!__builtin_mul_overflow(numbers, radix, &numbers), "{} to the power of {} exceeds int64", radix, group);
    }
    return {radix, group, static_cast<int>(std::bit_width(static_cast<uint64_t>(numbers - 1)))};
  }
  static Packing of_bits(int64_t bits) {
    require(bits >= 1 && bits <= 8, "a code has {} bits, but must have 1 to 8", bits);
    return of(int64_t{1} << bits, 1);
  }

  Dim words(const Dim& codes, Element word) const {
    require(word == Element::u8 || word == Element::u32, "the words are {}, but must be uint8 or uint32", word);
    return ceil_div(ceil_div(codes, group) * width, bits_of(word));
  }

  bool operator==(const Packing&) const = default;
};

// Calls `body(from, to)` with the bytes of each row.
template <class Body>
void for_rows(const Tensor& input, const Tensor& output, Body body) {
  if (output.count() == 0) return;
  const int64_t rows = output.count() / output.extents().back();
  const size_t from = input.byte_size() / rows;
  const size_t to = output.byte_size() / rows;
  for (int64_t row = 0; row < rows; ++row) {
    body(std::span(input.data<const uint8_t>() + row * from, from), std::span(output.data<uint8_t>() + row * to, to));
  }
}

struct Pack {
  static constexpr std::string_view name = "Pack";
  Packing packing;
  Element word = Element::u8;

  Fact infer(Facts inputs) const {
    require(inputs[0].element == Element::u8, "the codes are {}, but must be uint8", inputs[0].element);
    Shape shape = inputs[0].shape;
    shape.back() = packing.words(shape.back(), word);
    return {word, shape};
  }

  void pack_row(std::span<const uint8_t> codes, std::span<uint8_t> bytes) const {
    std::ranges::fill(bytes, 0);
    for (int64_t first = 0, bit = 0; first < std::ssize(codes); first += packing.group) {
      int64_t number = 0;
      for (int64_t i = std::min(first + packing.group, std::ssize(codes)) - 1; i >= first; --i) {
        require(codes[i] < packing.radix, "a code is {}, but must be below {}", codes[i], packing.radix);
        number = number * packing.radix + codes[i];
      }
      for (int i = 0; i < packing.width; ++i, ++bit) bytes[bit / 8] |= ((number >> i) & 1) << (bit % 8);
    }
  }

  void reference(Tensors inputs, const Tensor& output) const {
    for_rows(inputs[0], output, [&](auto codes, auto bytes) { pack_row(codes, bytes); });
  }
  bool operator==(const Pack&) const = default;
};

// (words, the number of codes in a row)
struct Unpack {
  static constexpr std::string_view name = "Unpack";
  static constexpr InputSet shaping = InputSet::from(1);
  Packing packing;

  Fact infer(Facts inputs) const {
    require(inputs[1].element == Element::i64, "the count is {}, but must be int64", inputs[1].element);
    require_one_element(inputs[1], "the count");
    const auto contents = inputs[1].dims();
    const Dim count = contents ? contents->at(0) : unknown_shape(1)[0];
    Shape shape = inputs[0].shape;
    require(may_be_size(count), "the count is {}, but must not be negative", count);
    const Dim words = packing.words(count, inputs[0].element);
    require(may_equal(shape.back(), words), "{} codes take {} words, but there are {}", count, words, shape.back());
    shape.back() = count;
    return {Element::u8, shape};
  }

  void unpack_row(std::span<const uint8_t> bytes, std::span<uint8_t> codes) const {
    int64_t done = 0;
    // The weights of whole models come as nibbles.
    for (const int64_t pairs = packing == Packing{16, 1, 4} ? std::ssize(codes) / 2 : 0; done < pairs; ++done) {
      const auto both = static_cast<uint16_t>((bytes[done] & 15) | (bytes[done] >> 4 << 8));
      std::memcpy(&codes[2 * done], &both, sizeof both);
    }
    for (int64_t first = 2 * done, bit = 8 * done; first < std::ssize(codes); first += packing.group) {
      int64_t number = 0;
      for (int i = 0; i < packing.width; ++i, ++bit) number |= int64_t{(bytes[bit / 8] >> (bit % 8)) & 1} << i;
      for (uint8_t& code : codes.subspan(first, std::min(packing.group, std::ssize(codes) - first))) {
        code = std::exchange(number, number / packing.radix) % packing.radix;
      }
    }
  }

  void reference(Tensors inputs, const Tensor& output) const {
    for_rows(inputs[0], output, [&](auto bytes, auto codes) { unpack_row(bytes, codes); });
    inputs[0].evict();
  }
  bool operator==(const Unpack&) const = default;
};

Value unpack(Value words, int64_t bits, const Dim& count) {
  require_least_rank(words.fact(), 1, "the packed codes");
  require(words.element() == Element::u8, "the packed codes are {}, but must be uint8", words.element());
  if (bits == 8) return words;
  return emit(Unpack{Packing::of_bits(bits)}, {words, words.emitter().sizes({count})});
}

Packing read_packing(Arguments& call) {
  if (call.has("radix") || call.has("group_size")) {
    require(!call.has("bits"), "'bits' cannot be given together with 'radix' or 'group_size'");
    return Packing::of(call.integer("radix"), call.integer("group_size"));
  }
  return Packing::of_bits(call.integer("bits"));
}

// Applies an operator of the last axis to the call's axis.
Value at_axis(Arguments& call, Op op) {
  const int axis = call.axis(-1);
  Extents axes = all_axes(call[0].rank());
  std::swap(axes[axis], axes.back());
  Values inputs = call.inputs();
  inputs[0] = transpose(inputs[0], axes);
  return transpose(emit(std::move(op), inputs), axes);
}

int64_t read_size(Arguments& call, std::string_view name, std::optional<int64_t> fallback = {}) {
  const int64_t size = call.integer(name, fallback);
  require(size >= 1 && size <= std::numeric_limits<int32_t>::max(), "'{}' is {}, but must be a positive int32", name,
          size);
  return size;
}

Value middle_code(Emitter& emitter, int64_t bits) {
  return emitter.constant(Tensor::scalar(Element::f32, static_cast<double>(Packing::of_bits(bits).radix) / 2));
}

// `a` times the weights, which are [columns, depth].
Value nbits_product(Arguments& call, Value a, int64_t columns, int64_t depth) {
  const int64_t bits = call.integer("bits", 4);
  const int64_t size = read_size(call, "block_size");
  const Dim blocks = ceil_div(Dim(depth), size);
  const auto rows_of_words = [&](Value words, const Dim& count) {
    return reshape(words, {columns, Packing::of_bits(bits).words(count, Element::u8)});
  };
  const auto rows_of_codes = [&](Value words, const Dim& count) {
    return unpack(rows_of_words(words, count), bits, count);
  };
  const auto is_constant = [](Value input) { return !input || input.fact().constant; };
  // Unpacked, constant nibbles would take twice the memory until they are packed again.
  const bool keeps_nibbles = bits == 4 && call[1].element() == Element::u8 && depth % 2 == 0 && !call[4] &&
                             size >= NarrowMatMul::least_block_size && a.element() == Element::f32 &&
                             std::ranges::all_of(std::array{call[1], call[2], call[3]}, is_constant);
  Value codes = keeps_nibbles ? rows_of_words(call[1], blocks * size) : rows_of_codes(call[1], blocks * size);
  if (depth % size != 0) codes = slice(codes, 1, 0, keeps_nibbles ? depth / 2 : depth);
  const Value scales = reshape(call[2], {columns, blocks});
  Value zeros = middle_code(call.emitter(), bits);
  if (call[3]) zeros = is_float(call[3].element()) ? reshape(call[3], scales.shape()) : rows_of_codes(call[3], blocks);
  if (keeps_nibbles) {
    return emit(NarrowMatMul{true, size, 4, true}, {a, codes, cast(scales, Element::f32), cast(zeros, Element::f32)});
  }
  if (!call[4]) return emit(MatMul{true}, {a, dequantize(codes, scales, zeros, {1, size})});
  // Each row of the weights names its block.
  require_rank(call[4].fact(), 1, "g_idx");
  const auto spread = [&](Value numbers) {
    return numbers.rank() == 0 ? numbers : emit(Gather{1}, {numbers, slice(call[4], 0, 0, depth)});
  };
  return emit(MatMul{true}, {a, dequantize(codes, spread(scales), spread(zeros))});
}

Value lower_matmul_nbits(Arguments& call) {
  call.ignore({"accuracy_level"});  // It only allows less precision.
  if (call.flag("weight_prepacked"))
    fail(ErrorCode::unsupported, "weights that are prepacked for a GPU are not supported");
  const Value a = call[0];
  require_least_rank(a.fact(), 1, "A");
  const int64_t columns = read_size(call, "N");
  Value y = nbits_product(call, a.rank() == 1 ? flatten(a, 0) : a, columns, read_size(call, "K"));
  if (a.rank() == 1) y = reshape(y, {columns});
  return call[5] ? y + reshape(call[5], {columns}) : y;
}

Value lower_gather_block_quantized(Arguments& call) {
  const Value data = call[0];
  const int gathered = axis_in(call.integer("gather_axis", 0), data.rank());
  ScaleBlocks blocks{axis_in(call.integer("quantize_axis", 1), data.rank()), read_size(call, "block_size", 128)};
  const int64_t bits = call.integer("bits", 4);
  const bool is_packed = data.element() == Element::u8;
  if (blocks.axis == gathered || (is_packed && gathered == data.rank() - 1)) {
    fail(ErrorCode::unsupported, "gathering along the axis that is quantized or packed is not supported");
  }
  const auto pick = [&](Value table) { return emit(Gather{gathered}, {table, call[1]}); };
  if (blocks.axis > gathered) blocks.axis += call[1].rank() - 1;
  Value codes = pick(data);
  const Value scales = pick(call[2]);
  Value zeros = call[3] ? pick(call[3]) : Value();
  if (is_packed) {
    codes = unpack(codes, bits, floor_div(codes.shape().back() * 8, Packing::of_bits(bits).width));
    zeros = zeros ? unpack(zeros, bits, scales.fact().dim(-1)) : middle_code(call.emitter(), bits);
  }
  return narrowed(dequantize(codes, scales, zeros, blocks), scales.element());
}

const Registered<Lowering> lowerings{
    {"Pack", 1, 1, Work::movement,
     [](Arguments& call) {
       return at_axis(call, Pack{read_packing(call), element_numbered(call.integer("output_type", 2))});
     }},
    {"Unpack", 2, 2, Work::movement, [](Arguments& call) { return at_axis(call, Unpack{read_packing(call)}); }},
    {"com.microsoft.GatherBlockQuantized", 3, 4, Work::movement, lower_gather_block_quantized},
    {"com.microsoft.MatMulNBits", 3, 6, Work::arithmetic, lower_matmul_nbits},
};

}  // namespace
}  // namespace sprat
