#include "backends/cuda/kernels/products/ways.hpp"

#include <algorithm>

namespace sprat::cuda {

Way launching(Binder& binder, double time, std::function<Task()> task) {
  return {time, [&binder, task = std::move(task)] {
            binder.add(task());
            return true;
          }};
}

void choose_among(Binder& binder, Ways ways, const Way& last) {
  std::ranges::stable_sort(ways, {}, &Way::time);
  ways.push_back(last);
  binder.choose(static_cast<int>(ways.size()), [&](int way) { return ways[way].attempt(); });
}

double time_of(const Workload& work, const Device& device) {
  // A block's first loads and those of its epilogue overlap with nothing of its own.
  constexpr double ends = 2 * round_trip_time;
  const int64_t blocks_each = divide_up(work.blocks, device.gpu.properties().multiprocessors);
  const double waiting = divide_up(blocks_each, work.resident) * (ends + work.stalled) - ends;
  const auto [least, most] = std::minmax({blocks_each * work.busy, waiting, memory_time(work.bytes, device)});
  // The three overlap, though never perfectly.
  return launch_time + ends + most + (blocks_each * work.busy + least) / 10;
}

double memory_time(double bytes, const Device& device) {
  return bytes / (memory_rate * device.gpu.properties().multiprocessors);
}

int64_t resident_blocks(int64_t shared_bytes, int64_t most, const Device& device) {
  return std::min(most, device.gpu.properties().shared_bytes / shared_bytes);
}

double bytes_of(const View& view) {
  return static_cast<double>(std::min(view.count(), span_of(view).size()) *
                             static_cast<int64_t>(size_of(view.element)));
}

}  // namespace sprat::cuda
