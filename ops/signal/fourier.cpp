// Stockham's passes for lengths made of small primes, and Bluestein's convolution for all others.
#include "ops/signal/fourier.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <numbers>
#include <utility>

namespace sprat {
namespace {

bool has_only_small_factors(int64_t length) {
  for (const int prime : {2, 3, 5, 7}) {
    while (length % prime == 0) length /= prime;
  }
  return length == 1;
}

// e^(-2 pi i part / whole)
template <class Real>
std::complex<Real> root_of_unity(int64_t part, int64_t whole) {
  const double turns = static_cast<double>(part % whole) / static_cast<double>(whole);
  return std::complex<Real>(std::polar(1.0, -2 * std::numbers::pi * turns));
}

// The transform of a few points. For an odd count, points k and -k share their products.
template <class Point, class Root, size_t Radix>
std::array<Point, Radix> butterfly(const std::array<Point, Radix>& x, const std::array<Root, Radix>& roots) {
  if constexpr (Radix == 2) {
    return {x[0] + x[1], x[0] - x[1]};
  } else if constexpr (Radix == 4) {
    const Point turned = (x[1] - x[3]).times_i();
    return {(x[0] + x[2]) + (x[1] + x[3]), (x[0] - x[2]) - turned, (x[0] + x[2]) - (x[1] + x[3]),
            (x[0] - x[2]) + turned};
  } else {
    std::array<Point, Radix> y;
    y[0] = x[0];
    for (size_t k = 1; 2 * k < Radix; ++k) {
      y[0] = y[0] + (x[k] + x[Radix - k]);
      Point even = x[0];
      Point odd{};
      for (size_t j = 1; 2 * j < Radix; ++j) {
        even = even + (x[j] + x[Radix - j]) * roots[j * k % Radix].real();
        odd = odd + (x[j] - x[Radix - j]) * roots[j * k % Radix].imag();
      }
      y[k] = even + odd.times_i();
      y[Radix - k] = even - odd.times_i();
    }
    return y;
  }
}

}  // namespace

template <class Real>
Fourier<Real>::Fourier(int64_t length)
    : length_(length),
      size_(has_only_small_factors(length) ? length : static_cast<int64_t>(std::bit_ceil<uint64_t>(2 * length - 1))),
      roots_(size_) {
  for (int64_t k = 0; k < size_; ++k) roots_[k] = root_of_unity<Real>(k, size_);
  if (size_ == length_) return;
  CountedVector<Point> points(room());
  for (int64_t k = 0; k < length_; ++k) {
    chirp_.push_back(root_of_unity<Real>(k * k, 2 * length_));
    points[k].re[0] = chirp_[k].real();
    points[k].im[0] = -chirp_[k].imag();
    points[(size_ - k) % size_] = points[k];
  }
  const Point* spectrum = run_passes(points.data(), points.data() + size_);
  for (int64_t k = 0; k < size_; ++k) {
    filter_.push_back(std::complex<Real>(spectrum[k].re[0], spectrum[k].im[0]) / static_cast<Real>(size_));
  }
}

template <class Real>
template <int Radix>
void Fourier<Real>::pass(const Point* from, Point* to, int64_t stride) const {
  const int64_t part = size_ / Radix;
  std::array<std::complex<Real>, Radix> roots;
  for (int k = 0; k < Radix; ++k) roots[k] = roots_[k * part];
  for (int64_t group = 0; group < part; group += stride) {
    std::array<std::complex<Real>, Radix> twiddles;
    for (int k = 1; k < Radix; ++k) twiddles[k] = roots_[k * group];
    for (int64_t i = 0; i < stride; ++i) {
      std::array<Point, Radix> x;
      for (int k = 0; k < Radix; ++k) x[k] = from[group + i + k * part];
      const std::array<Point, Radix> y = butterfly(x, roots);
      for (int k = 0; k < Radix; ++k) to[group * Radix + i + k * stride] = k == 0 ? y[0] : y[k] * twiddles[k];
    }
  }
}

template <class Real>
auto Fourier<Real>::run_passes(Point* from, Point* spare) const -> Point* {
  using Pass = void (Fourier::*)(const Point*, Point*, int64_t) const;
  constexpr std::pair<int, Pass> passes[] = {{4, &Fourier::pass<4>},
                                             {2, &Fourier::pass<2>},
                                             {3, &Fourier::pass<3>},
                                             {5, &Fourier::pass<5>},
                                             {7, &Fourier::pass<7>}};
  int64_t stride = 1;
  for (const auto& [radix, run] : passes) {
    for (; size_ / stride % radix == 0; stride *= radix) {
      (this->*run)(from, spare, stride);
      std::swap(from, spare);
    }
  }
  return from;
}

template <class Real>
auto Fourier<Real>::transform(Point* room) const -> Point* {
  if (size_ == length_) return run_passes(room, room + size_);
  for (int64_t k = 0; k < size_; ++k) room[k] = k < length_ ? room[k] * chirp_[k] : Point{};
  // The inverse transform is the forward one between two conjugations.
  const Point* spectrum = run_passes(room, room + size_);
  for (int64_t k = 0; k < size_; ++k) room[k] = (spectrum[k] * filter_[k]).conjugate();
  const Point* convolved = run_passes(room, room + size_);
  for (int64_t k = 0; k < length_; ++k) room[k] = convolved[k].conjugate() * chirp_[k];
  return room;
}

template class Fourier<float>;
template class Fourier<double>;

}  // namespace sprat
