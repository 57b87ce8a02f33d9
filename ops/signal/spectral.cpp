// The tables that spectrograms are made with: windows, and the weights of the mel bands.
#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "ops/lowering.hpp"
#include "ops/signal/size.hpp"

namespace sprat {
namespace {

Element read_type(Arguments& call) {
  const Element element = element_numbered(call.integer("output_datatype", 1));
  require(is_float(element) || is_integer(element), "the output's type is {}, but must be a number", element);
  return element;
}

// (size) gives a - b cos(t) + c cos(2t), for t over one turn.
struct CosineWindow {
  static constexpr std::string_view name = "CosineWindow";
  static constexpr InputSet shaping = InputSet::from(0);
  std::array<double, 3> terms{};
  bool periodic = true;  // The point that completes the turn is left out.
  Element element = Element::f32;

  Fact infer(Facts inputs) const { return {element, {read_size(inputs[0], "the size", 0)}}; }

  void reference(Tensors /*inputs*/, const Tensor& output) const {
    const auto period = static_cast<double>(periodic ? output.count() : output.count() - 1);
    for (int64_t i = 0; i < output.count(); ++i) {
      const double angle = 2 * std::numbers::pi * (period > 0 ? static_cast<double>(i) / period : 0.5);
      output.set(i, terms[0] - terms[1] * std::cos(angle) + terms[2] * std::cos(2 * angle));
    }
  }

  bool operator==(const CosineWindow&) const = default;
};

Value window(Arguments& call, const std::array<double, 3>& terms) {
  return emit(CosineWindow{terms, call.flag("periodic", true), read_type(call)}, {call[0]});
}

Value lower_hamming_window(Arguments& call) {
  if (call.version() < 29) return window(call, {25.0 / 46, 21.0 / 46});
  return window(call, {call.real("alpha", 0.54F), call.real("beta", 0.46F)});
}

// (bands, length of the transform, sample rate, lowest frequency, highest frequency) gives [bins, bands].
struct MelWeightMatrix {
  static constexpr std::string_view name = "MelWeightMatrix";
  static constexpr InputSet shaping{0b11};
  Element element = Element::f32;

  Fact infer(Facts inputs) const {
    for (const Fact& input : inputs.subspan(2)) require_one_element(input, "the sample rate and each frequency");
    const Dim length = read_size(inputs[1], "the length of the transform");
    return {element, {floor_div(length, 2) + 1, read_size(inputs[0], "the number of bands", 0)}};
  }

  // Band i is a triangle over the corners i to i + 2, which are spaced evenly in mels and rounded down to bins.
  void reference(Tensors inputs, const Tensor& output) const {
    const auto number = [&](int input) { return inputs[input].get<double>(0); };
    require(number(3) >= 0 && number(3) <= number(4) && number(4) <= number(2) && number(2) > 0,
            "the frequencies are {} and {}, but must ascend from 0 to at most the sample rate, {}", number(3),
            number(4), number(2));
    const int64_t bins = output.extents()[0];
    const int64_t bands = output.extents()[1];
    const double lowest = std::log1p(number(3) / 700);
    const double step = (std::log1p(number(4) / 700) - lowest) / static_cast<double>(bands + 2);
    const auto corner = [&](int64_t i) {
      const double hertz = i == 0 ? number(3) : 700 * std::expm1(lowest + static_cast<double>(i) * step);
      return convert<int64_t>((number(1) + 1) * hertz / number(2));
    };
    std::fill_n(output.bytes(), output.byte_size(), std::byte{});
    for (int64_t band = 0; band < bands; ++band) {
      const std::array corners{corner(band), corner(band + 1), corner(band + 2)};
      for (int64_t bin = corners[0]; bin < bins && bin <= corners[2]; ++bin) {
        const int64_t foot = corners[bin < corners[1] ? 0 : 2];
        const auto rise = static_cast<double>(std::abs(bin - foot));
        output.set(bin * bands + band, bin == corners[1] ? 1 : rise / static_cast<double>(std::abs(corners[1] - foot)));
      }
    }
  }

  bool operator==(const MelWeightMatrix&) const = default;
};

const Registered<Lowering> lowerings{
    {"BlackmanWindow", 1, 1, Work::movement, [](Arguments& call) { return window(call, {0.42, 0.5, 0.08}); }},
    {"HammingWindow", 1, 1, Work::movement, lower_hamming_window},
    {"HannWindow", 1, 1, Work::movement, [](Arguments& call) { return window(call, {0.5, 0.5}); }},
    {"MelWeightMatrix", 5, 5, Work::movement,
     [](Arguments& call) { return emit(MelWeightMatrix{read_type(call)}, call.inputs()); }},
};

}  // namespace
}  // namespace sprat
