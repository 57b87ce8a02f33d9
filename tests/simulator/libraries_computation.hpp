// What the stand-ins for cuDNN and cuBLASLt share: checked access to the arrays of a call.
#pragma once

#include <array>
#include <cmath>
#include <memory>
#include <vector>

#include "backends/cuda/module/failure.hpp"

namespace sprat::cuda::module {

// A library call that has been planned. It computes from the library's descriptors, and never from the Operation.
struct Computation {
  virtual ~Computation() = default;
  virtual void run(const Pointers& pointers, const Call& call) const = 0;

  PlanFacts facts{};
};

std::unique_ptr<Computation> plan_with_cudnn(const Operation& operation);
std::unique_ptr<Computation> plan_with_cublas(const Operation& operation);

// What a real library would get wrong or crash on. No fallback hides a fault.
template <class... Args>
void fault_unless(bool holds, std::format_string<const Args&...> pattern, const Args&... args) {
  if (!holds) fail(Status::fault, pattern, args...);
}

using Index = std::array<int64_t, 4>;

// Values in f32, in row-major order.
struct Dense {
  explicit Dense(Index sizes = {}) : sizes(sizes), values(sizes[0] * sizes[1] * sizes[2] * sizes[3]) {}

  // An axis of size 1 is broadcast.
  int64_t offset(Index at) const {
    int64_t offset = 0;
    for (int axis = 0; axis < 4; ++axis) offset = offset * sizes[axis] + (sizes[axis] == 1 ? 0 : at[axis]);
    return offset;
  }
  float& operator[](Index at) { return values[offset(at)]; }
  const float& operator[](Index at) const { return values[offset(at)]; }

  Index sizes;
  std::vector<float> values;
};

// In row-major order.
void for_each_index(Index sizes, const auto& visitor) {
  Index at;
  for (at[0] = 0; at[0] < sizes[0]; ++at[0]) {
    for (at[1] = 0; at[1] < sizes[1]; ++at[1]) {
      for (at[2] = 0; at[2] < sizes[2]; ++at[2]) {
        for (at[3] = 0; at[3] < sizes[3]; ++at[3]) visitor(at);
      }
    }
  }
}

// Axis i of the result is axis `order[i]` of `from`.
Dense permuted(const Dense& from, Index order);
// It turns NaN into `low`, since neither library promises otherwise for its fast engines.
void rectify(Dense& dense, float low = 0, float high = INFINITY);
// sums += factor * row
void add_multiple(float* sums, float factor, const float* row, int64_t count);

// Each throws a fault if the address is null or misaligned, or if the array is not within one of the call's ranges.
Dense load(const Array& array, const void* address, const Call& call);
void store(const Dense& values, const Array& array, void* address, const Call& call);

}  // namespace sprat::cuda::module
