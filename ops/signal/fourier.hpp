// The fast Fourier transform of any length, of as many signals at once as a small vector holds.
#pragma once

#include <complex>
#include <cstdint>
#include "ops/core/counted.hpp"

namespace sprat {

// For float and double.
template <class Real>
class Fourier {
 public:
  static constexpr int width = 16 / sizeof(Real);
  using Pack [[gnu::vector_size(16)]] = Real;

  // One point of each signal.
  struct Point {
    Pack re;
    Pack im;

    Point operator+(const Point& other) const { return {re + other.re, im + other.im}; }
    Point operator-(const Point& other) const { return {re - other.re, im - other.im}; }
    Point operator*(Real factor) const { return {re * factor, im * factor}; }
    Point operator*(std::complex<Real> z) const {
      return {re * z.real() - im * z.imag(), re * z.imag() + im * z.real()};
    }
    Point conjugate() const { return {re, -im}; }
    Point times_i() const { return {-im, re}; }
  };

  explicit Fourier(int64_t length);

  // How many points `transform` works in.
  int64_t room() const { return 2 * size_; }
  // The signals are the first points of the room. Returns where in it their spectra are.
  Point* transform(Point* room) const;

 private:
  template <int Radix>
  void pass(const Point* from, Point* to, int64_t stride) const;
  Point* run_passes(Point* from, Point* spare) const;

  int64_t length_;
  int64_t size_;  // The length, or if that has a large prime factor, the size of Bluestein's convolution.
  CountedVector<std::complex<Real>> roots_;
  CountedVector<std::complex<Real>> chirp_;
  CountedVector<std::complex<Real>> filter_;
};

}  // namespace sprat
