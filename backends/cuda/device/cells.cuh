// A thread pools one cell, or gathers the gradient of one pixel. Nothing is added atomically, so results repeat.
#pragma once

#include "backends/cuda/device/cells.hpp"
#include "backends/cuda/device/slide.cuh"
#include "backends/cuda/device/walk.cuh"

namespace sprat::cuda {

enum class CellWork { max, mean, norm };

// The positions `first`, `first + step`, ... below `end`.
struct Run {
  int first;
  int end;
  int step;
};

struct Windows {
  static SPRAT_DEVICE Run taps_of(const CellArguments& arguments, int axis, int cell) {
    const Slide& slide = arguments.along[axis].slide;
    const int start = cell * slide.stride - slide.pad_before;
    const int step = slide.dilation.value;
    return {start + taps_below(slide, cell, 0) * step, start + taps_below(slide, cell, slide.size) * step, step};
  }

  // Those that span the position. A dilated one may yet have no tap on it.
  static SPRAT_DEVICE Run cells_near(const CellArguments& arguments, int axis, int position) {
    const CellAxis& along = arguments.along[axis];
    const int padded = position + along.slide.pad_before;
    const int passed = padded - (along.slide.taps - 1) * along.slide.dilation.value;
    const int end = divide(padded, along.stride).quotient + 1;
    return {passed > 0 ? divide(passed - 1, along.stride).quotient + 1 : 0, end < along.cells ? end : along.cells, 1};
  }

  static SPRAT_DEVICE bool has_tap(const CellArguments& arguments, int axis, int cell, int position) {
    const Slide& slide = arguments.along[axis].slide;
    return divide(position + slide.pad_before - cell * slide.stride, slide.dilation).remainder == 0;
  }
};

// Of the last two axes.
struct Cuts {
  static SPRAT_DEVICE i64 cut(const CellAxis& along, int number) {
    return read_global(static_cast<const i64*>(along.sequence) + number);
  }

  static SPRAT_DEVICE Run taps_of(const CellArguments& arguments, int axis, int cell) {
    if (axis == 0) return {0, 1, 1};
    const CellAxis& along = arguments.along[axis];
    const i64 first = cut(along, cell);
    const i64 end = cut(along, cell + 1);
    const bool is_last = cell + 1 == along.cells;
    if ((cell == 0 ? first != 0 : first <= 0) || first >= end ||
        (is_last ? end != along.slide.size : end >= along.slide.size)) {
      report(arguments.fault);
      return {0, 0, 1};
    }
    return {static_cast<int>(first), static_cast<int>(end) + (is_last ? 0 : arguments.overlap), 1};
  }

  static SPRAT_DEVICE Run cells_near(const CellArguments& arguments, int axis, int position) {
    if (axis == 0) return {0, 1, 1};
    const CellAxis& along = arguments.along[axis];
    int cell = 0;
    for (int end = along.cells; end - cell > 1;) {
      const int middle = cell + (end - cell) / 2;
      (cut(along, middle) <= position ? cell : end) = middle;
    }
    return {cell > 0 && cut(along, cell) == position ? cell - arguments.overlap : cell, cell + 1, 1};
  }

  static SPRAT_DEVICE bool has_tap(const CellArguments& /*arguments*/, int /*axis*/, int /*cell*/, int /*position*/) {
    return true;
  }
};

// Calls `visit(z, y, x)` in row-major order, over the runs that `run_of(axis)` gives.
template <class RunOf, class Visit>
SPRAT_DEVICE void for_each_in(RunOf run_of, Visit visit) {
  const Run deep = run_of(0);
  const Run down = run_of(1);
  const Run across = run_of(2);
  for (int z = deep.first; z < deep.end; z += deep.step) {
    for (int y = down.first; y < down.end; y += down.step) {
      for (int x = across.first; x < across.end; x += across.step) visit(z, y, x);
    }
  }
}

template <class T>
SPRAT_DEVICE float element(const void* start, int offset) {
  return load(static_cast<const T*>(start) + offset);
}

// Tells the pixels of a plane apart, whatever the input's strides.
SPRAT_DEVICE int pixel_number(const CellArguments& arguments, int z, int y, int x) {
  return (z * arguments.along[1].slide.size + y) * arguments.along[2].slide.size + x;
}

// Calls `visit(pixel number, read)` for each tap of this thread's cell, where `read()` gives the input there.
template <class Cells, class Input, class Visit>
SPRAT_DEVICE void for_each_cell_tap(const CellArguments& arguments, const Offsets<6>& at, Visit visit) {
  const CellAxis* along = arguments.along;
  for_each_in([&](int axis) { return Cells::taps_of(arguments, axis, at.of[3 + axis]); },
              [&](int z, int y, int x) {
                const int offset = z * along[0].slide.pitch + y * along[1].slide.pitch + x * along[2].slide.pitch;
                visit(pixel_number(arguments, z, y, x),
                      [&] { return element<Input>(arguments.input, at.of[2] + offset); });
              });
}

template <class Cells, CellWork Work, class Input, class Target>
SPRAT_DEVICE void pool_cell(const CellArguments& arguments) {
  if (thread_number() >= arguments.walk.passes) return;
  const auto at = offsets_at(arguments.walk, thread_number());
  float result = Work == CellWork::max ? -infinity() : 0;
  int taps = 0;
  for_each_cell_tap<Cells, Input>(arguments, at, [&](int, auto read) {
    result = Work == CellWork::max ? function::max(result, read()) : result + read();
    ++taps;
  });
  const float results[]{Work == CellWork::max ? result : result / static_cast<float>(taps)};
  write_vector<Target>(arguments.target, at.of[0], results);
}

// A norm takes powers of ratios to the largest magnitude, so that none overflows.
SPRAT_DEVICE float power_of_ratio(float x, float largest, float exponent) {
  const float ratio = fabsf(x) / largest;
  if (exponent == 1) return ratio;
  return exponent == 2 ? ratio * ratio : powf(ratio, exponent);
}

template <class Cells, CellWork Work, class Input, class Pooled>
SPRAT_DEVICE void note_cell(const CellArguments& arguments) {
  if (thread_number() >= arguments.walk.passes) return;
  const auto at = offsets_at(arguments.walk, thread_number());
  const auto for_each = [&](auto visit) { for_each_cell_tap<Cells, Input>(arguments, at, visit); };
  float share = element<Pooled>(arguments.pooled, at.of[1]);
  if constexpr (Work == CellWork::max) {
    float best = 0;
    int winner = -1;
    for_each([&](int pixel, auto read) {
      const float x = read();
      if (winner >= 0 && !(x > best)) return;
      best = x;
      winner = pixel;
    });
    write_global(static_cast<int*>(arguments.marks) + at.of[0], winner);
  } else if constexpr (Work == CellWork::norm) {
    float largest = 0;
    float total = 0;
    for_each([&](int, auto read) { largest = fmaxf(largest, fabsf(read())); });
    for_each([&](int, auto read) { total += power_of_ratio(read(), largest, arguments.p); });
    share *= powf(total, 1 / arguments.p - 1);
    write_global(static_cast<float*>(arguments.marks) + at.of[0], largest);
  } else {
    int taps = 0;
    for_each([&](int, auto) { ++taps; });
    share /= arguments.divisor > 0 ? arguments.divisor : static_cast<float>(taps);
  }
  write_global(static_cast<float*>(arguments.shares) + at.of[0], share);
}

template <class Cells, CellWork Work, class Input, class Target>
SPRAT_DEVICE void gather_gradient(const CellArguments& arguments) {
  if (thread_number() >= arguments.walk.passes) return;
  const auto at = offsets_at(arguments.walk, thread_number());
  const int* position = &at.of[3];
  const CellAxis* along = arguments.along;
  const int pixel = pixel_number(arguments, position[0], position[1], position[2]);
  const float input = Work == CellWork::norm ? element<Input>(arguments.input, at.of[1]) : 0;
  const auto has_tap = [&](int axis, int cell) { return Cells::has_tap(arguments, axis, cell, position[axis]); };
  float sum[]{0};
  const auto take = [&](int z, int y, int x) {
    const int cell = at.of[2] + z * along[0].cell_pitch + y * along[1].cell_pitch + x * along[2].cell_pitch;
    const float share = element<float>(arguments.shares, cell);
    if constexpr (Work == CellWork::max) {
      if (read_global(static_cast<const int*>(arguments.marks) + cell) == pixel) sum[0] += share;
    } else if (has_tap(0, z) && has_tap(1, y) && has_tap(2, x)) {
      if constexpr (Work == CellWork::mean) {
        sum[0] += share;
      } else if (input != 0) {
        sum[0] +=
            share * copysignf(power_of_ratio(input, element<float>(arguments.marks, cell), arguments.p - 1), input);
      }
    }
  };
  for_each_in([&](int axis) { return Cells::cells_near(arguments, axis, position[axis]); }, take);
  write_vector<Target>(arguments.target, at.of[0], sum);
}

}  // namespace sprat::cuda
