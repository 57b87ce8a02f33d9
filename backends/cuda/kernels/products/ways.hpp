// The ways to do a step, ranked by a rough model of their time. Its figures are those published for an H100, and not
// measurements: they only choose the first guess, which tuning can overrule.
#pragma once

#include "backends/cuda/kernel.hpp"

namespace sprat::cuda {

// All times are in nanoseconds, and rates are those of one multiprocessor.
constexpr double launch_time = 1000;
constexpr double round_trip_time = 500;  // Of a load that misses the caches.
constexpr double memory_rate = 22;       // Bytes.
constexpr double l2_rate = 64;
constexpr double mma_rate = 2600;  // Operations, through mma.sync.
constexpr double fma_rate = 150;   // Operations, as a kernel that also has to load their operands reaches.

struct Way {
  double time;
  // Adds its tasks, or returns false and adds none.
  std::function<bool()> attempt;
};
using Ways = std::vector<Way>;

// A way that is one launch of a kernel of ours, and always works.
Way launching(Binder& binder, double time, std::function<Task()> task);

// Offers the ways from the quickest to the slowest, and `last` after them all.
void choose_among(Binder& binder, Ways ways, const Way& last);

struct Workload {
  int64_t blocks;
  int64_t resident;  // How many a multiprocessor holds at once.
  double busy;       // For how long a block needs its multiprocessor's busiest unit.
  double stalled;    // For how long it waits between its first load and its last, however idle the GPU is.
  double bytes;      // That all blocks together move to and from memory.
};

double time_of(const Workload& work, const Device& device);
double memory_time(double bytes, const Device& device);
// How many blocks fit a multiprocessor, if registers allow `most`. 0 if even one is too large.
int64_t resident_blocks(int64_t shared_bytes, int64_t most, const Device& device);

// A repeated element counts once.
double bytes_of(const View& view);

}  // namespace sprat::cuda
