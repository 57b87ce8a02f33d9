#include "backends/cpu/ribbons.hpp"

#include <atomic>
#include <cmath>
#include <cstring>

#include "backends/cpu/copy.hpp"
#include "backends/cpu/parallel.hpp"

namespace sprat::cpu {
namespace {

// Longer blocks are cut, which bounds the rounding error of a sum and lets a stretch start nearly anywhere.
constexpr int64_t most_block_depth = 128;

int64_t block_depth_for(int64_t block_size, int64_t depth) {
  if (block_size >= depth) return std::min(depth, most_block_depth);
  int64_t part = std::min(block_size, most_block_depth);
  while (block_size % part != 0) --part;
  return part;
}

// A matrix or a single number, seen as [columns, depth]. It may be mapped, and so unaligned.
struct Table {
  Table(const Tensor& tensor, int depth_axis) : data(tensor.bytes()) {
    if (tensor.rank() != 2) return;
    const Extents& extents = tensor.extents();
    const auto stride = [&](int axis) { return extents[axis] == 1 ? 0 : (axis == 0 ? extents[1] : 1); };
    across = stride(1 - depth_axis);
    down = stride(depth_axis);
  }

  template <class T>
  T at(int64_t column, int64_t position, int64_t element_bytes = sizeof(T)) const {
    T value;
    std::memcpy(&value, data + (column * across + position * down) * element_bytes, sizeof value);
    return value;
  }

  const std::byte* data;
  int64_t across = 0;
  int64_t down = 0;
};

class Packer {
 public:
  Packer(const NarrowMatMul& op, Facts weights, int64_t lanes)
      : op_(op),
        element_(weights[0].element),
        codes_(weights[0].constant, op.depth_axis()),
        scales_(weights[weights.size() / 2].constant, op.depth_axis()),
        zeros_(weights.back().constant, op.depth_axis()),
        bits_(is_narrow_float(element_) ? 16 : op.bits),
        shift_(element_ == Element::i8 ? 1 << (bits_ - 1) : 0) {
    const Extents& extents = weights[0].constant.extents();
    Ribbon& ribbon = shape_.first;
    shape_.lanes = lanes;
    shape_.columns = extents[1 - op.depth_axis()];
    ribbon.depth = extents[op.depth_axis()] * (op.nibbles ? 2 : 1);
    ribbon.block_depth = block_depth_for(has_codes() ? op.block_size : ribbon.depth, ribbon.depth);
    if (has_codes()) {
      ribbon.has_zero_points = weights[2].constant.count() > 1;
      ribbon.zero_point = zero_point(0, 0);
    }
    ribbon.block_bytes = block_bytes(ribbon.block_depth);
    const int64_t earlier = (ribbon.depth - 1) / ribbon.block_depth;
    shape_.bytes_each = earlier * ribbon.block_bytes + block_bytes(ribbon.depth - earlier * ribbon.block_depth);
  }

  const Ribbons& shape() const { return shape_; }

  Coding coding(bool is_fractional) const {
    if (!has_codes()) return element_ == Element::f16 ? Coding::f16 : Coding::bf16;
    if (is_fractional) return bits_ == 4 ? Coding::fractional_nibbles : Coding::fractional_bytes;
    return bits_ == 4 ? Coding::nibbles : Coding::bytes;
  }

  // Returns whether a zero point is no small integer.
  bool pack(int64_t index, std::byte* target) const {
    const Ribbon& ribbon = shape_.first;
    const Interval columns{index * shape_.lanes, std::min(shape_.columns, (index + 1) * shape_.lanes)};
    std::fill_n(target, shape_.bytes_each, std::byte{});
    if (!has_codes()) {
      copy_plane({codes_.data + columns.begin * codes_.across * 2, codes_.down, codes_.across, target, shape_.lanes, 1,
                  ribbon.depth, columns.size()},
                 2);
      return false;
    }
    bool is_fractional = false;
    for (int64_t k = 0; k < ribbon.depth; k += ribbon.block_depth, target += ribbon.block_bytes) {
      is_fractional |= pack_header(columns, k / op_.block_size, reinterpret_cast<float*>(target));
      pack_words(columns, {k, std::min(ribbon.depth, k + ribbon.block_depth)},
                 reinterpret_cast<uint32_t*>(target) + header_vectors() * shape_.lanes);
    }
    return is_fractional;
  }

 private:
  bool has_codes() const { return bits_ < 16; }
  int64_t header_vectors() const { return shape_.first.has_zero_points ? 2 : 1; }
  int64_t block_bytes(int64_t depth) const {
    return shape_.lanes * (has_codes() ? 4 * (header_vectors() + divide_up(depth * bits_, 32)) : 2 * depth);
  }
  float zero_point(int64_t column, int64_t block) const {
    return zeros_.at<float>(column, block) + static_cast<float>(shift_);
  }

  bool pack_header(Interval columns, int64_t block, float* header) const {
    bool is_fractional = false;
    for (int64_t lane = 0; lane < columns.size(); ++lane) {
      header[lane] = scales_.at<float>(columns.begin + lane, block);
      const float zero = zero_point(columns.begin + lane, block);
      if (shape_.first.has_zero_points) header[shape_.lanes + lane] = zero;
      is_fractional |= zero != convert<int16_t>(zero);
    }
    return is_fractional;
  }

  void pack_words(Interval columns, Interval depth, uint32_t* words) const {
    const int64_t in_word = 32 / bits_;
    const int64_t in_byte = op_.nibbles ? 2 : 1;
    const bool holds_words = codes_.down == 1 && in_byte * bits_ == 8;
    const uint32_t flips = shift_ * 0x01010101U;
    for (int64_t k = depth.begin; k < depth.end; k += in_word, words += shape_.lanes) {
      if (holds_words && k % in_byte == 0 && k + in_word <= depth.end) {
        for (int64_t lane = 0, byte = k / in_byte; lane < columns.size(); ++lane) {
          words[lane] = codes_.at<uint32_t>(columns.begin + lane, byte, 1) ^ flips;
        }
        continue;
      }
      for (int64_t i = 0; i < std::min(in_word, depth.end - k); ++i) add_codes(columns, k + i, i * bits_, words);
    }
  }

  // Puts the code at one position of each column into its word, from this bit on.
  void add_codes(Interval columns, int64_t position, int64_t bit, uint32_t* __restrict words) const {
    const int64_t skipped_bits = op_.nibbles ? position % 2 * 4 : 0;
    const int64_t byte = op_.nibbles ? position / 2 : position;
    const uint32_t mask = (1U << bits_) - 1;
    for (int64_t lane = 0; lane < columns.size(); ++lane) {
      const uint32_t code = codes_.at<uint8_t>(columns.begin + lane, byte) >> skipped_bits;
      words[lane] |= ((code + shift_) & mask) << bit;
    }
  }

  NarrowMatMul op_;
  Element element_;
  Table codes_;
  Table scales_;
  Table zeros_;
  int bits_;
  uint32_t shift_;  // Added to signed codes, and to their zero points.
  Ribbons shape_;
};

}  // namespace

Ribbons pack_ribbons(Device& device, const NarrowMatMul& op, Facts weights) {
  const Packer packer(op, weights, device.cpu.gemm->lanes);
  Ribbons ribbons = packer.shape();
  const int64_t bytes = ribbons.count() * ribbons.bytes_each;
  // The note says whether a zero point is fractional.
  const auto fill = [&](float* floats, std::span<float> notes) {
    std::atomic<bool> is_fractional = false;
    parallel(device.executor, static_cast<double>(bytes), ribbons.count(), [&](Interval share, int) {
      for (int64_t index = share.begin; index < share.end; ++index) {
        if (packer.pack(index, reinterpret_cast<std::byte*>(floats) + index * ribbons.bytes_each)) is_fractional = true;
      }
    });
    notes[0] = is_fractional ? 1 : 0;
    for (const Fact& input : weights) input.constant.evict();
  };
  std::string format = text("ribbons along {} in blocks of {} of {} bits{}", op.depth_axis(), op.block_size, op.bits,
                            op.nibbles ? " in nibbles" : "");
  // The contents also depend on the scales and zero points, to which an empty packing gives names.
  for (const Fact& input : weights.subspan(1)) {
    format += " with " + device.weights.pack(input.constant, "named", {}, [](float*, std::span<float>) {}).name;
  }
  ribbons.packing = &device.weights.pack(weights[0].constant, format, {bytes / 4, 1}, fill);
  ribbons.first.data = ribbons.packing->floats.bytes();
  ribbons.coding = packer.coding(ribbons.packing->notes[0] != 0);
  return ribbons;
}

}  // namespace sprat::cpu
