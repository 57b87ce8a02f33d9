#include "backends/cpu/copy.hpp"

#include <hwy/highway.h>

#include <bit>
#include <cstring>

#include "backends/cpu/blocks.hpp"
#include "backends/cpu/parallel.hpp"
#include "backends/cpu/simd/transpose.hpp"

namespace sprat::cpu {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

PlaneCopy part_of(PlaneCopy plane, Interval rows, Interval columns, int64_t size) {
  plane.from += (rows.begin * plane.from_row_stride + columns.begin * plane.from_column_stride) * size;
  plane.to += (rows.begin * plane.to_row_stride + columns.begin * plane.to_column_stride) * size;
  plane.rows = rows.size();
  plane.columns = columns.size();
  return plane;
}

// The same copy, with rows for columns.
PlaneCopy flipped(PlaneCopy plane) {
  std::swap(plane.rows, plane.columns);
  std::swap(plane.from_row_stride, plane.from_column_stride);
  std::swap(plane.to_row_stride, plane.to_column_stride);
  return plane;
}

template <int64_t Size>
void copy_elements(PlaneCopy plane) {
  if (plane.columns < std::min<int64_t>(plane.rows, 8)) plane = flipped(plane);  // The longer loop goes inside.
  for (int64_t row = 0; row < plane.rows; ++row) {
    const std::byte* from = plane.from + row * plane.from_row_stride * Size;
    std::byte* to = plane.to + row * plane.to_row_stride * Size;
#pragma GCC unroll 4
    for (int64_t column = 0; column < plane.columns; ++column) {
      std::memcpy(to + column * plane.to_column_stride * Size, from + column * plane.from_column_stride * Size, Size);
    }
  }
}

// A `Bytes` of 0 stands for any. Short rows cannot afford a call each.
template <int64_t Bytes>
void copy_rows(PlaneCopy plane, int64_t size) {
  for (int64_t row = 0; row < plane.rows; ++row) {
    std::memcpy(plane.to + row * plane.to_row_stride * size, plane.from + row * plane.from_row_stride * size,
                Bytes > 0 ? Bytes : plane.columns * size);
  }
}

// Of a source that is contiguous down the rows, to a target that is contiguous along them, by squares of 16-byte rows.
template <class Bits>
void transpose_small_squares(const PlaneCopy& plane) {
  constexpr int64_t size = sizeof(Bits);
  constexpr int64_t side = 16 / size;
  const hn::Full128<uint8_t> bytes;
  const hn::Full128<Bits> elements;
  using Square = std::array<hn::Vec128<Bits>, side>;
  // Rows of three with no gaps, as in a colour image, are stored with a fourth word, which the next row overwrites.
  const bool overlaps = side == 4 && plane.columns == 3 && plane.to_row_stride == 3;
  const int64_t rows = (plane.rows - (overlaps ? 1 : 0)) / side * side;
  const int64_t columns = overlaps ? 3 : plane.columns / side * side;
  const int64_t from_pitch = plane.from_column_stride * size;
  const int64_t to_pitch = plane.to_row_stride * size;
  for (int64_t row = 0; row < rows; row += side) {
    for (int64_t column = 0; column < columns; column += side) {
      const auto* from = reinterpret_cast<const uint8_t*>(plane.from) + column * from_pitch + row * size;
      auto* to = reinterpret_cast<uint8_t*>(plane.to) + row * to_pitch + column * size;
      Square square;
#pragma GCC unroll 16
      for (int i = 0; i < side; ++i) {
        square[i] = BitCast(elements, LoadU(bytes, from + (overlaps && i == 3 ? 2 : i) * from_pitch));
      }
#pragma GCC unroll 4
      for (int run = 1; run < side; run *= 2) {
        const Square before = square;
#pragma GCC unroll 8
        for (int i = 0; i < side / 2; ++i) {
          square[2 * i] = InterleaveLower(elements, before[i], before[i + side / 2]);
          square[2 * i + 1] = InterleaveUpper(elements, before[i], before[i + side / 2]);
        }
      }
#pragma GCC unroll 16
      for (int i = 0; i < side; ++i) StoreU(BitCast(bytes, square[i]), bytes, to + i * to_pitch);
    }
  }
  copy_elements<size>(part_of(plane, {0, rows}, {columns, plane.columns}, size));
  copy_elements<size>(part_of(plane, {rows, plane.rows}, {0, plane.columns}, size));
}

template <class Bits>
void copy_scattered(PlaneCopy plane) {
  static const TransposeLeaf& words = transpose_leaf(best_isa());
  if (plane.from_column_stride == 1 && plane.to_row_stride == 1) plane = flipped(plane);
  if (plane.from_row_stride != 1 || plane.to_column_stride != 1) return copy_elements<sizeof(Bits)>(plane);
  if (sizeof(Bits) != 4 || std::min(plane.rows, plane.columns) < words.least_side) {
    return transpose_small_squares<Bits>(plane);
  }
  words.transpose(
      {plane.from, plane.from_column_stride * 4, plane.to, plane.to_row_stride * 4, plane.rows, plane.columns});
}

// Of every other four-byte element of each row, to a contiguous one.
void copy_even_words(const PlaneCopy& plane) {
  const hn::Full128<uint8_t> bytes;
  const hn::Full128<uint32_t> words;
  const int64_t columns = (plane.columns - 1) / 4 * 4;  // The element after a row's last may not be read.
  for (int64_t row = 0; row < plane.rows; ++row) {
    const auto* from = reinterpret_cast<const uint8_t*>(plane.from) + row * plane.from_row_stride * 4;
    auto* to = reinterpret_cast<uint8_t*>(plane.to) + row * plane.to_row_stride * 4;
    const auto load = [&](int64_t column) { return BitCast(words, LoadU(bytes, from + column * 8)); };
    for (int64_t column = 0; column < columns; column += 4) {
      StoreU(BitCast(bytes, ConcatEven(words, load(column + 2), load(column))), bytes, to + column * 4);
    }
    for (int64_t column = columns; column < plane.columns; ++column) std::memcpy(to + column * 4, from + column * 8, 4);
  }
}

// Whether it fills long, contiguous rows with one element whose bytes are all 0.
bool clears_rows(const PlaneCopy& plane, int64_t size) {
  const bool fills = plane.from_row_stride == 0 && plane.from_column_stride == 0 && plane.to_column_stride == 1;
  return fills && plane.columns >= 16 && std::count(plane.from, plane.from + size, std::byte{}) == size;
}

}  // namespace

void copy_plane(const PlaneCopy& plane, size_t element_size) {
  const auto size = static_cast<int64_t>(element_size);
  if (plane.from_column_stride == 1 && plane.to_column_stride == 1 && plane.columns >= 4) {
    // clang-format off
    switch (plane.columns * size) {
      case 16: return copy_rows<16>(plane, size);
      case 32: return copy_rows<32>(plane, size);
      case 64: return copy_rows<64>(plane, size);
      default: return copy_rows<0>(plane, size);
    }
    // clang-format on
  }
  if (clears_rows(plane, size)) {
    for (int64_t row = 0; row < plane.rows; ++row) {
      std::memset(plane.to + row * plane.to_row_stride * size, 0, plane.columns * size);
    }
  } else if (size == 4 && plane.from_column_stride == 2 && plane.to_column_stride == 1 && plane.columns > 8) {
    copy_even_words(plane);
  } else {
    constexpr std::array by_size{copy_scattered<uint8_t>, copy_scattered<uint16_t>, copy_scattered<uint32_t>,
                                 copy_scattered<uint64_t>};
    by_size[std::countr_zero(element_size)](plane);
  }
}

View zeros(const Extents& extents) {
  static constinit float zero = 0;
  static Buffer buffer{reinterpret_cast<std::byte*>(&zero)};
  return {Strided{}.broadcast_to(extents), Element::f32, &buffer};
}

Task copy_task(const View& from, const View& to) {
  constexpr int64_t least_elements = 64;
  constexpr int64_t block_elements = 4096;
  constexpr int64_t transposed_columns = 32;  // Each is read from a cache line of its own.
  const auto line = static_cast<int64_t>(64 / size_of(from.element));
  Nest nest(std::array<Strided, 2>{from, to}, order_of(to));
  const Nest::Loop columns = nest.pop();
  const bool gathers = columns.strides[0] > 2;  // Every other element still uses much of each cache line.
  // A block must be worth a call. Beyond that, it should read whole cache lines.
  const Nest::Loop rows = nest.pop_best([&](const Nest::Loop& loop) {
    const int64_t line_reads = gathers && loop.strides[0] > 0 ? std::min(loop.count, line / loop.strides[0]) : 0;
    return 2 * line * std::min(loop.count * columns.count, least_elements) + line_reads;
  });
  const int64_t most_columns = gathers ? std::max(transposed_columns, block_elements / rows.count) : block_elements;
  const Blocks blocks(std::move(nest), rows, columns, block_elements, most_columns);
  const double cycles = static_cast<double>(to.count()) * (columns.strides[0] > 1 ? 1 : 0.25);

  return {.kernel = "copy", .run = [=](const Workspace& workspace) {
            const auto size = static_cast<int64_t>(size_of(to.element));
            parallel(workspace.executor, cycles, blocks.count(), [&](Interval share, int) {
              for (int64_t i = share.begin; i < share.end; ++i) {
                const Blocks::Block block = blocks[i];
                copy_plane({from.bytes() + block.offsets[0] * size, blocks.rows().strides[0],
                            blocks.columns().strides[0], to.bytes() + block.offsets[1] * size, blocks.rows().strides[1],
                            blocks.columns().strides[1], block.rows, block.columns},
                           size);
              }
            });
          }};
}

}  // namespace sprat::cpu
