// DequantizePacked: the block formats of GGUF files, but for those that need a large codebook.
#include <algorithm>
#include <array>
#include <cmath>

#include "ops/lowering.hpp"
#include "ops/quantized/quantize.hpp"
#include "ops/shape_rules.hpp"

namespace sprat {
namespace {

// The bytes of one block. Each `at` is an offset into them.
struct Block {
  const uint8_t* bytes;

  template <class T>
  float read(int at) const {
    T value;
    std::memcpy(&value, bytes + at, sizeof value);
    return static_cast<float>(value);
  }
  float half(int at) const { return read<Half>(at); }

  // Code `j` of an array in which each `stripe` bytes hold that many codes in their lowest bits, then as many in the
  // next bits, and so on.
  int code(int at, int bits, int stripe, int j) const {
    const int planes = 8 / bits;
    return (bytes[at + j / (stripe * planes) * stripe + j % stripe] >> (j / stripe % planes * bits)) &
           ((1 << bits) - 1);
  }
  int nibble(int at, int j) const { return code(at, 4, 16, j); }
  int five_bits(int at, int j) const { return code(at, 1, 1, j) << 4 | nibble(at + 4, j); }
};

float times(float scale, int code) { return scale * static_cast<float>(code); }

float nonlinear(int code) {
  constexpr std::array<float, 16> levels{-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113};
  return levels[code];
}

// Twice the float4e2m1, since the scales are halved.
float doubled_float4(int code) {
  return code == 8 ? 0 : 2 * static_cast<float>(decode_small_float(Element::f4e2m1, code));
}

float q2_k(Block b, int j) {
  const int both = b.bytes[j / 16];
  return times(times(b.half(80), both & 15), b.code(16, 2, 32, j)) - times(b.half(82), both >> 4);
}

float q3_k(Block b, int j) {
  const int scale = (b.code(104, 2, 4, j / 16) << 4 | b.code(96, 4, 8, j / 16)) - 32;
  return times(times(b.half(108), scale), (b.code(0, 1, 32, j) << 2 | b.code(32, 2, 32, j)) - 4);
}

// Each 32 codes have a scale and a minimum of six bits.
float scaled_k(Block b, int j, int code) {
  const int part = j / 32;
  const auto six_bits = [&](int which) {
    const int shared = b.bytes[4 + 4 * which + part % 4];
    return part < 4 ? shared & 63 : (shared >> 6) << 4 | ((b.bytes[8 + part] >> (4 * which)) & 15);
  };
  return times(times(b.half(0), six_bits(0)), code) - times(b.half(2), six_bits(1));
}

float q6_k(Block b, int j) {
  return times(b.half(208) * b.read<int8_t>(192 + j / 16), (b.code(128, 2, 32, j) << 4 | b.code(0, 4, 64, j)) - 32);
}

float iq4_xs(Block b, int j) {
  const int scale = (b.code(2, 2, 1, j / 32) << 4 | b.code(4, 4, 1, j / 32)) - 32;
  return times(b.half(0), scale) * nonlinear(b.nibble(8, j));
}

// A byte is a fraction whose first digits in base 3 are codes. They lie in stripes of 32, 16 and 4 bytes.
float tq1_0(Block b, int j) {
  constexpr std::array powers{1, 3, 9, 27, 81};
  const auto [at, stripe] = j < 160 ? std::pair(0, 32) : j < 240 ? std::pair(32, 16) : std::pair(48, 4);
  const int own = j - 5 * at;
  return times(b.half(52), b.bytes[at + own % stripe] * powers[own / stripe] % 256 * 3 / 256 - 1);
}

float nvfp4(Block b, int j) {
  const int byte = b.bytes[j / 16];
  const int exponent = (byte >> 3) & 15;
  const float scale = std::ldexp(static_cast<float>((exponent > 0 ? 8 : 0) + (byte & 7)), std::max(exponent, 1) - 11);
  return (byte == 127 ? 0 : scale) * doubled_float4(b.code(4, 4, 8, j));
}

struct Format {
  std::string_view name;
  int elements;
  int bytes;
  float (*element)(Block, int j);
};

constexpr Format formats[] = {
    {"gguf:q1_0", 128, 18, [](Block b, int j) { return times(b.half(0), 2 * b.code(2, 1, 1, j) - 1); }},
    {"gguf:q2_0", 64, 18, [](Block b, int j) { return times(b.half(0), b.code(2, 2, 1, j) - 1); }},
    {"gguf:q4_0", 32, 18, [](Block b, int j) { return times(b.half(0), b.nibble(2, j) - 8); }},
    {"gguf:q4_1", 32, 20, [](Block b, int j) { return times(b.half(0), b.nibble(4, j)) + b.half(2); }},
    {"gguf:q5_0", 32, 22, [](Block b, int j) { return times(b.half(0), b.five_bits(2, j) - 16); }},
    {"gguf:q5_1", 32, 24, [](Block b, int j) { return times(b.half(0), b.five_bits(4, j)) + b.half(2); }},
    {"gguf:q8_0", 32, 34, [](Block b, int j) { return b.half(0) * b.read<int8_t>(2 + j); }},
    {"gguf:q8_1", 32, 36, [](Block b, int j) { return b.half(0) * b.read<int8_t>(4 + j); }},
    {"gguf:q2_k", 256, 84, q2_k},
    {"gguf:q3_k", 256, 110, q3_k},
    {"gguf:q4_k", 256, 144, [](Block b, int j) { return scaled_k(b, j, b.code(16, 4, 32, j)); }},
    {"gguf:q5_k", 256, 176,
     [](Block b, int j) { return scaled_k(b, j, b.code(16, 1, 32, j) << 4 | b.code(48, 4, 32, j)); }},
    {"gguf:q6_k", 256, 210, q6_k},
    {"gguf:q8_k", 256, 292, [](Block b, int j) { return b.read<float>(0) * b.read<int8_t>(4 + j); }},
    {"gguf:iq4_nl", 32, 18, [](Block b, int j) { return b.half(0) * nonlinear(b.nibble(2, j)); }},
    {"gguf:iq4_xs", 256, 136, iq4_xs},
    {"gguf:tq1_0", 256, 54, tq1_0},
    {"gguf:tq2_0", 256, 66, [](Block b, int j) { return times(b.half(64), b.code(0, 2, 32, j) - 1); }},
    {"gguf:mxfp4", 32, 17, [](Block b, int j) { return std::ldexp(doubled_float4(b.nibble(1, j)), b.bytes[0] - 128); }},
    {"gguf:nvfp4", 64, 36, nvfp4},
};

struct DequantizePacked {
  static constexpr std::string_view name = "DequantizePacked";
  const Format* format = nullptr;
  Extents extents;

  Fact infer(Facts inputs) const {
    require(inputs[0].element == Element::u8, "the input is {}, but must be uint8", inputs[0].element);
    require_rank(inputs[0], 1, "the input");
    require(!extents.empty() && extents.back() % format->elements == 0,
            "the shape is {}, but must end in a multiple of {}", extents, format->elements);
    const Dim bytes = Dim(count_of(extents) / format->elements) * format->bytes;
    require(may_equal(inputs[0].shape[0], bytes), "{} of {} takes {} bytes, but there are {}", extents, format->name,
            bytes, inputs[0].shape[0]);
    return {Element::f32, Shape(extents.begin(), extents.end())};
  }

  void reference(Tensors inputs, const Tensor& output) const {
    auto* next = output.data<float>();
    for (int64_t at = 0; at < inputs[0].count(); at += format->bytes) {
      for (int j = 0; j < format->elements; ++j) *next++ = format->element({inputs[0].data<uint8_t>() + at}, j);
    }
  }

  bool operator==(const DequantizePacked&) const = default;
};

Value lower_dequantize_packed(Arguments& call) {
  const std::string name = call.string("format");
  const Format* format = std::ranges::find(formats, name, &Format::name);
  if (format == std::end(formats)) fail(ErrorCode::unsupported, "the format '{}' is not supported", name);
  const Value y = emit(DequantizePacked{format, call.integers("shape")}, {call[0]});
  return narrowed(y, element_numbered(call.integer("output_dtype", 1)));
}

const Registered<Lowering> lowerings{{"DequantizePacked", 1, 1, Work::movement, lower_dequantize_packed}};

}  // namespace
}  // namespace sprat
