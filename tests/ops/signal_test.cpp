// Fourier transforms, windows and mel bands.
#include <complex>
#include <numbers>

#include "tests/ops/calls.hpp"

namespace sprat::test {
namespace {

Tensor integer(int64_t value) { return ints({value}).reshaped({}); }

// Of [signals, length, 2], by the definition.
Tensor slow_transform(const Tensor& x) {
  const int64_t length = x.extents()[1];
  Tensor spectrum(Element::f64, x.extents());
  const auto* points = x.data<std::complex<double>>();
  for (int64_t i = 0; i < x.count() / 2; ++i) {
    std::complex<double> sum;
    for (int64_t n = 0; n < length; ++n) {
      const double turns = static_cast<double>(i * n % length) / static_cast<double>(length);
      sum += points[i / length * length + n] * std::polar(1.0, -2 * std::numbers::pi * turns);
    }
    spectrum.data<std::complex<double>>()[i] = sum;
  }
  return spectrum;
}

}  // namespace

TEST_CASE("DFT follows its definition at every length, and its inverses undo it") {
  for (const int64_t length : {1, 2, 3, 4, 5, 7, 8, 11, 12, 26, 49, 97, 210, 400}) {
    INFO(length);
    const Tensor x = Random(1).tensor({3, length, 2}, -1, 1, Element::f64);
    const Tensor spectrum = run("DFT", {x});
    check_close(spectrum, slow_transform(x), 1e-12);
    check_close(run("DFT", {spectrum}, {{"inverse", 1}}), x, 1e-12);

    const Tensor real = Random(2).tensor({length, 3, 1});
    const Tensor half = run("DFT", {real, {}, integer(0)}, {{"onesided", 1}});
    CHECK(half.extents() == Extents{length / 2 + 1, 3, 2});
    check_close(run("DFT", {half, integer(length)}, {{"onesided", 1}, {"inverse", 1}, {"axis", 0}}, 17), real);
  }
}

TEST_CASE("DFT cuts or pads to its length, and checks its inputs") {
  const Tensor x = floats({3, 1}, {1, 2, 3});
  check_close(run("DFT", {x, integer(2)}), floats({2, 2}, {3, 0, -1, 0}));
  check_close(run("DFT", {x, integer(4)}), floats({4, 2}, {6, 0, -2, -2, 2, 0, -2, 2}));
  const Dim time = Dim::symbol();
  CHECK(lowered("DFT", {variable({time, 1})}, {{"onesided", 1}}).shape() == Shape{floor_div(time, 2) + 1, 2});
  CHECK_THROWS_WITH(run("DFT", {x, integer(0)}), says("at least 1"));
  CHECK_THROWS_WITH(run("DFT", {x, integer(int64_t{1} << 40)}), says("at most"));
  CHECK_THROWS_WITH(run("DFT", {x, {}, integer(-1)}), says("must not be the last"));
  CHECK_THROWS_WITH(run("DFT", {counting({2, 3})}), says("1 or 2"));
}

TEST_CASE("STFT transforms windowed frames") {
  const Tensor x = floats({1, 6, 1}, {1, 2, 4, 8, 16, 32});
  check_close(run("STFT", {x, integer(3), floats({1, 0.5})}), floats({1, 2, 2, 2}, {2, 0, 0, 0, 16, 0, 0, 0}));
  CHECK(run("STFT", {x, integer(1), {}, integer(4)}, {{"onesided", 0}}).extents() == Extents{1, 3, 4, 2});
  CHECK_THROWS_WITH(run("STFT", {x, integer(0)}), says("frame step"));
  CHECK_THROWS_WITH(run("STFT", {x, integer(1), {}, integer(7)}), says("a frame has 7"));
  CHECK_THROWS_WITH(run("STFT", {x, integer(1), floats({1, 1}), integer(3)}), says("the window has 2"));
}

TEST_CASE("windows and mel bands") {
  check_close(run("HannWindow", {integer(4)}), floats({0, 0.5, 1, 0.5}));
  check_close(run("BlackmanWindow", {integer(5)}, {{"periodic", 0}}), floats({0, 0.34F, 1, 0.34F, 0}));
  check_close(run("HammingWindow", {integer(2)}), floats({0.08F, 1}));
  check_close(run("HammingWindow", {integer(2)}, {}, 17), floats({4.F / 46, 1}));
  check_close(run("HannWindow", {integer(1)}, {{"periodic", 0}}), floats({1}));
  CHECK_THROWS_WITH(run("HannWindow", {integer(-1)}), says("at least 0"));

  const auto mel = [](float highest) {
    return run("MelWeightMatrix", {integer(2), integer(16), integer(8192), floats({}, {0}), floats({}, {highest})});
  };
  // The corners are at the bins 0, 0, 2 and 4.
  check_close(mel(4096), floats({9, 2}, {1, 0, 0.5, 0.5, 0, 1, 0, 0.5, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0}));
  CHECK_THROWS_WITH(mel(nan), says("must ascend"));
}

}  // namespace sprat::test
