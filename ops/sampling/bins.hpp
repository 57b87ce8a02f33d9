// The geometry of the RoI operators: which pixels each bin of a region reads, and with what weights.
//
// The references, the CPU's kernel and the GPU's all compile this file, so it needs no header on a device. Axis 0 runs
// down and axis 1 across. A region's coordinates start with x. Any of them, however large, gives taps inside the image.
#pragma once

#if !defined(__CUDACC__) && !defined(__device__)
#include <cmath>

namespace sprat::geometry {
using std::ceil, std::fabs, std::floor, std::round, std::sqrt;
}
#endif

namespace sprat::geometry {

// All sizes are exact as floats.
struct Rules {
  int sizes[2];  // Of the image.
  int bins[2];
  int samples;  // On each axis of a bin. 0 takes one for each pixel.
  int parts;    // On each axis of a region's table of shifts.
  float scale;
  float shift_scale;
  bool half_pixel;
  bool maximum;  // A bin is the largest of its weighted pixels, and not their sum.
};

// Products that are never fused with a sum, since floor and ceil magnify the last bit. The host's compiler has a flag.
#ifdef __CUDACC__
inline float times(float a, float b) { return __fmul_rn(a, b); }
inline double times(double a, double b) { return __dmul_rn(a, b); }
#else
inline float times(float a, float b) { return a * b; }
inline double times(double a, double b) { return a * b; }
#endif

// NaN gives the lower bound, if there is one.
template <class Real>
Real at_least(Real x, Real low) {
  return x > low ? x : low;
}
template <class Real>
Real at_most(Real x, Real high) {
  return x > high ? high : x;
}
template <class Real>
Real held(Real x, int high) {
  return at_most<Real>(at_least<Real>(x, 0), static_cast<Real>(high));
}

// A bin is separable: a pixel's weight is that of its row times that of its column. Each side calls
// `visit(position, weight)` for its taps. A bin without taps is 0.
template <class Side>
struct Bin {
  Side down;
  Side across;
};

// A side of whole pixels.
template <class Real>
struct Pixels {
  int begin;
  int end;
  bool maximum;

  void for_each(auto visit) const {
    const Real weight = maximum || end <= begin ? 1 : 1 / static_cast<Real>(end - begin);
    for (int position = begin; position < end; ++position) visit(position, weight);
  }
};

// A side of evenly spaced samples, each of which is interpolated between two pixels.
template <class Real>
struct Samples {
  int size;
  int count;
  Real origin;
  Real low;  // Samples beyond these two read nothing.
  Real high;
  Real first = 0;
  Real length = 0;
  Real divisor = 1;
  Real weight = 1;
  bool maximum = false;  // A sample that reads nothing then takes part as 0.

  Real position(int sample) const { return origin + times(first + static_cast<Real>(sample), length) / divisor; }
  bool reads(Real at) const { return size > 0 && at >= low && at <= high; }

  int reading() const {
    int found = 0;
    for (int sample = 0; sample < count; ++sample) found += reads(position(sample)) ? 1 : 0;
    return found;
  }

  void for_each(auto visit) const {
    for (int sample = 0; sample < count; ++sample) {
      const Real at = position(sample);
      if (reads(at)) {
        const Real inside = held(at, size - 1);
        const auto below = static_cast<int>(inside);
        const Real fraction = inside - static_cast<Real>(below);
        visit(below, (1 - fraction) * weight);
        visit(at_most(below + 1, size - 1), fraction * weight);
      } else if (maximum && size > 0) {
        visit(0, Real{0});
      }
    }
  }
};

// Enough to cross an image, if they are over half a pixel apart.
inline int most_samples(int size) { return 2 * size + 8; }

// No side has more taps.
inline int most_taps(const Rules& rules, int axis) {
  return 2 * (rules.samples > 0 ? rules.samples : most_samples(rules.sizes[axis]));
}

// Each kind of region below is made of the rules and its coordinates, and has `bin(row, column, shifts)`. `shifts(i)`
// reads element i of its table of shifts. In a `grid`, bins of one row share their side down, and likewise across.

// RoiAlign
template <class Real>
struct AlignedRegion {
  static constexpr int coordinates = 4;
  static constexpr bool grid = true;
  const Rules& rules;
  const Real* box;

  Samples<Real> side(int axis, int bin) const {
    const int size = rules.sizes[axis];
    const Real shift = rules.half_pixel ? 0.5 : 0;
    const Real start = times(box[1 - axis], Real{rules.scale}) - shift;
    const Real given = times(box[3 - axis], Real{rules.scale}) - shift - start;
    const Real length = (rules.half_pixel ? given : at_least<Real>(given, 1)) / static_cast<Real>(rules.bins[axis]);
    const Real origin = start + times(static_cast<Real>(bin), length);
    const Real count = rules.samples > 0 ? static_cast<Real>(rules.samples) : ceil(length);
    const bool is_finite = given * 0 == 0;
    // Of a vast region's samples, only those from the image's edge on are tried.
    const int most = at_least(rules.samples, most_samples(size));
    const Real skipped =
        count > static_cast<Real>(most) ? at_least<Real>(floor((-1 - origin) / length * count) - 1, 0) : 0;
    return {.size = size,
            .count = is_finite ? static_cast<int>(held(count - skipped, most)) : 0,
            .origin = origin,
            .low = -1,
            .high = static_cast<Real>(size),
            .first = skipped + Real{0.5},
            .length = length,
            .divisor = count,
            .weight = rules.maximum ? 1 : 1 / count,
            .maximum = rules.maximum};
  }
  Bin<Samples<Real>> bin(int row, int column, auto /*shifts*/) const { return {side(0, row), side(1, column)}; }
};

// MaxRoiPool and AverageRoiPool, which round after scaling.
template <class Real>
struct RoundedRegion {
  static constexpr int coordinates = 4;
  static constexpr bool grid = true;
  const Rules& rules;
  const Real* box;

  Pixels<Real> side(int axis, int bin) const {
    const Real start = round(box[1 - axis] * rules.scale);
    const Real end = round(box[3 - axis] * rules.scale);
    const Real length = at_least<Real>(end - start + 1, 1) / static_cast<Real>(rules.bins[axis]);
    return {static_cast<int>(held(start + floor(static_cast<Real>(bin) * length), rules.sizes[axis])),
            static_cast<int>(held(start + ceil(static_cast<Real>(bin + 1) * length), rules.sizes[axis])),
            rules.maximum};
  }
  Bin<Pixels<Real>> bin(int row, int column, auto /*shifts*/) const { return {side(0, row), side(1, column)}; }
};

// One axis of a region that is rounded before it is scaled.
template <class Real>
struct Stretch {
  Real start;
  Real length;
  Real bin_length;

  Stretch(const Rules& rules, const Real* box, int axis, Real shift)
      : start(times(round(box[1 - axis]), Real{rules.scale}) - shift),
        length(at_least(times(round(box[3 - axis]) + 1, Real{rules.scale}) - shift - start, static_cast<Real>(0.1))),
        bin_length(length / static_cast<Real>(rules.bins[axis])) {}

  Real start_of(int bin) const { return times(static_cast<Real>(bin), bin_length) + start; }
};

// PSRoiPool
template <class Real>
struct SensitiveRegion {
  static constexpr int coordinates = 4;
  static constexpr bool grid = true;
  const Rules& rules;
  const Real* box;

  Pixels<Real> side(int axis, int bin) const {
    const Stretch<Real> stretch(rules, box, axis, 0);
    return {static_cast<int>(held(floor(stretch.start_of(bin)), rules.sizes[axis])),
            static_cast<int>(held(ceil(stretch.start_of(bin + 1)), rules.sizes[axis])), false};
  }
  Bin<Pixels<Real>> bin(int row, int column, auto /*shifts*/) const { return {side(0, row), side(1, column)}; }
};

// DeformableRoiPool
template <class Real>
struct DeformedRegion {
  static constexpr int coordinates = 4;
  static constexpr bool grid = false;
  const Rules& rules;
  const Real* box;
  Stretch<Real> stretches[2]{{rules, box, 0, 0.5}, {rules, box, 1, 0.5}};

  int part(int axis, int bin) const {
    const Real share = static_cast<Real>(bin) / static_cast<Real>(rules.bins[axis]);
    return static_cast<int>(held(share * static_cast<Real>(rules.parts), rules.parts - 1));
  }

  Samples<Real> side(int axis, int bin, Real shift) const {
    const Stretch<Real>& stretch = stretches[axis];
    Samples<Real> samples{.size = rules.sizes[axis],
                          .count = rules.samples,
                          .origin = stretch.start_of(bin) + times(shift * rules.shift_scale, stretch.length),
                          .low = -0.5,
                          .high = static_cast<Real>(rules.sizes[axis]) - Real{0.5},
                          .length = stretch.bin_length / static_cast<Real>(rules.samples)};
    samples.weight = 1 / static_cast<Real>(at_least(samples.reading(), 1));
    return samples;
  }

  Bin<Samples<Real>> bin(int row, int column, auto shifts) const {
    if (rules.parts == 0) return {side(0, row, 0), side(1, column, 0)};
    const int at = part(0, row) * rules.parts + part(1, column);
    return {side(0, row, shifts(rules.parts * rules.parts + at)), side(1, column, shifts(at))};
  }
};

// RoiPerspective. Outputs at the border fall exactly on the edges, so it works in double.
template <class Real>
class Quadrilateral {
 public:
  static constexpr int coordinates = 8;
  static constexpr bool grid = false;

  Quadrilateral(const Rules& rules, const Real* corners) : rules_(rules) {
    for (int i = 0; i < 4; ++i) {
      corners_[i] = {times(double{corners[2 * i]}, double{rules.scale}),
                     times(double{corners[2 * i + 1]}, double{rules.scale})};
    }
    const double heights = edge_length(1) + edge_length(3);
    has_height_ = heights != 0;
    last_row_ = at_least(rules.bins[0] - 1, 1);
    const double columns = round((edge_length(0) + edge_length(2)) * last_row_ / heights);
    last_column_ = at_least(held(columns, rules.bins[1] - 1), 1.0);
    const Point a = corners_[1] - corners_[2];
    const Point b = corners_[3] - corners_[2];
    const Point c = corners_[0] - corners_[1] + corners_[2] - corners_[3];
    const double determinant = a.cross(b) + 1e-5;
    g_ = c.cross(b) / determinant;
    h_ = a.cross(c) / determinant;
  }

  Bin<Samples<double>> bin(int row, int column, auto /*shifts*/) const {
    const double u = column / last_column_;
    const double v = row / last_row_;
    const Point along = corners_[1] - corners_[0] + corners_[1] * g_;
    const Point down = corners_[3] - corners_[0] + corners_[3] * h_;
    const Point scaled = along * u + down * v + corners_[0];
    const double depth = times(g_, u) + times(h_, v) + 1;
    const Point source{scaled.x / depth, scaled.y / depth};
    const int count = has_height_ && contains(source) ? 1 : 0;
    const auto side = [&](int size, double at) {
      return Samples<double>{size, count, at, margin - 0.5, size - 0.5 - margin};
    };
    return {side(rules_.sizes[0], source.y), side(rules_.sizes[1], source.x)};
  }

 private:
  static constexpr double margin = 1e-4;

  struct Point {
    double x;
    double y;

    Point operator+(Point other) const { return {x + other.x, y + other.y}; }
    Point operator-(Point other) const { return {x - other.x, y - other.y}; }
    Point operator*(double factor) const { return {times(x, factor), times(y, factor)}; }
    double cross(Point other) const { return times(x, other.y) - times(other.x, y); }
  };

  double edge_length(int edge) const {
    const Point step = corners_[(edge + 1) % 4] - corners_[edge];
    return sqrt(times(step.x, step.x) + times(step.y, step.y));
  }

  static bool is_near(double at, double a, double b) {
    return at >= at_most(a, b) - margin && at <= at_least(a, b) + margin;
  }

  // On an edge, or left of an odd number of them.
  bool contains(Point point) const {
    bool odd = false;
    bool on_edge = false;
    for (int edge = 0; edge < 4; ++edge) {
      const Point a = corners_[edge];
      const Point b = corners_[(edge + 1) % 4];
      if (fabs(a.y - b.y) < margin) {
        on_edge |= fabs(point.y - a.y) < margin && fabs(point.y - b.y) < margin && is_near(point.x, a.x, b.x);
      } else if (is_near(point.y, a.y, b.y)) {
        const double crossing = (point.y - a.y) * (b.x - a.x) / (b.y - a.y) + a.x;
        on_edge |= fabs(crossing - point.x) < margin;
        odd ^= point.y >= at_most(a.y, b.y) + margin && point.y <= at_least(a.y, b.y) && crossing > point.x;
      }
    }
    return on_edge || odd;
  }

  const Rules& rules_;
  Point corners_[4];
  bool has_height_;
  double last_row_;  // The row and column of the output on which the far corner falls.
  double last_column_;
  double g_;  // What u and v add to the projection's denominator.
  double h_;
};

}  // namespace sprat::geometry
