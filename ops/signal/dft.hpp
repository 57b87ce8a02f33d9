// The discrete Fourier transform along one axis. The last axis holds a real number, or a real and an imaginary part.
#pragma once

#include "ops/core/op.hpp"
#include "ops/signal/fourier.hpp"

namespace sprat {

// (data, axis[, length]). The signal is cut, or padded with zeros, to the length.
struct Dft {
  static constexpr std::string_view name = "DFT";
  static constexpr InputSet shaping = InputSet::from(1);
  bool inverse = false;
  bool one_sided = false;  // The spectrum is only the first half of a real signal's.

  Fact infer(Facts inputs) const;
  void reference(Tensors inputs, const Tensor& output) const;
  bool operator==(const Dft&) const = default;
};

// A Dft between dense tensors of concrete sizes, in float or double. It transforms the signals in small groups.
template <class Real>
class DftPlan {
 public:
  using Point = Fourier<Real>::Point;

  // The output is not empty.
  DftPlan(const Dft& op, Facts inputs, const Extents& output);

  int64_t groups() const { return (signals_ + Fourier<Real>::width - 1) / Fourier<Real>::width; }
  int64_t room() const { return fourier_.room(); }
  void run(int64_t group, const Real* from, Real* to, Point* room) const;

 private:
  // A tensor as [outer, points, inner, parts].
  struct Side {
    int64_t points;
    int64_t inner;
    int64_t parts;

    int64_t step() const { return inner * parts; }
    int64_t start(int64_t signal) const { return signal / inner * points * step() + signal % inner * parts; }
  };

  Dft op_;
  int64_t length_;
  Fourier<Real> fourier_;
  Side from_;
  Side to_;
  int64_t signals_;
};

}  // namespace sprat
