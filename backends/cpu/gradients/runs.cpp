#include "backends/cpu/gradients/runs.hpp"

namespace sprat::cpu {
namespace {

int64_t most_runs(const WindowedImage& image, int64_t pixels) { return pixels / image.across.output + 2; }

// Returns how many it wrote.
int64_t list_runs(const WindowedImage& image, int64_t tap, Interval pixels, PlaneRun* runs) {
  const Slide& across = image.across;
  const Slide& down = image.down;
  const Slide& deep = image.deep;
  const int64_t tap_x = tap % across.taps;
  const Interval inside = across.outputs_inside(tap_x);
  int64_t count = 0;
  for (int64_t line = pixels.begin / across.output; line * across.output < pixels.end; ++line) {
    const int64_t y = down.position(line % down.output, tap / across.taps % down.taps);
    const int64_t z = deep.position(line / down.output % deep.output, tap / across.taps / down.taps);
    const Interval own = pixels.shifted(-line * across.output);
    const Interval used{std::max(own.begin, inside.begin), std::min(own.end, inside.end)};
    if (y < 0 || y >= down.input || z < 0 || z >= deep.input || used.size() <= 0) continue;
    const PlaneRun run{line / down.output / deep.output * image.image_pitch + z * deep.pitch + y * down.pitch +
                           across.position(used.begin, tap_x) * across.pitch,
                       used.begin - own.begin, used.size()};
    PlaneRun* last = count > 0 ? runs + count - 1 : nullptr;
    if (last != nullptr && last->in_row + last->count == run.in_row &&
        last->in_plane + last->count * TapRuns::step(image) == run.in_plane) {
      last->count += run.count;
    } else {
      runs[count++] = run;
    }
  }
  return count;
}

}  // namespace

size_t TapRuns::scratch_bytes(const WindowedImage& image, int64_t pixels) {
  return Scratch::bytes_for<int64_t>(image.taps() + 1) +
         Scratch::bytes_for<PlaneRun>(image.taps() * most_runs(image, pixels));
}

TapRuns::TapRuns(const WindowedImage& image, Interval pixels, Scratch& scratch)
    : starts_(scratch.take<int64_t>(image.taps() + 1)),
      runs_(scratch.take<PlaneRun>(image.taps() * most_runs(image, pixels.size()))) {
  starts_[0] = 0;
  for (int64_t tap = 0; tap < image.taps(); ++tap) {
    starts_[tap + 1] = starts_[tap] + list_runs(image, tap, pixels, runs_ + starts_[tap]);
  }
}

CountedVector<PlaneRun> first_tap_runs(const WindowedImage& image) {
  const int64_t pixels = image.pixels() / image.batch;
  CountedVector<PlaneRun> runs(most_runs(image, pixels));
  runs.resize(list_runs(image, 0, {0, pixels}, runs.data()));
  return runs;
}

void add_bands(const GradientLeaves& leaves, Executor& executor, const float* sums, int64_t bands,
               std::span<float> total) {
  const int64_t count = std::ssize(total);
  parallel(executor, static_cast<double>(bands * count) / 4, count, [&](Interval own, int) {
    const PlaneRun run{own.begin, own.begin, own.size()};
    for (int64_t band = 0; band < bands; ++band) {
      (band == 0 ? leaves.scatter : leaves.scatter_add)(sums + band * count, {&run, 1}, 1, total.data());
    }
  });
}

}  // namespace sprat::cpu
