// The simulated device's plans, and their access to memory.
#include "tests/simulator/libraries.hpp"

#include <algorithm>
#include <cstring>
#include <span>

#include "tests/simulator/libraries_computation.hpp"

namespace sprat::cuda::module {
namespace {

void check_access(const void* address, size_t bytes, int64_t alignment, bool writes, const Call& call) {
  const auto start = reinterpret_cast<uintptr_t>(address);
  fault_unless(start != 0, "a library call lacks a pointer");
  fault_unless(alignment > 0 && start % alignment == 0, "a library call's pointer is not aligned to {} bytes",
               alignment);
  const auto allows = [&](const Range& range) {
    const auto first = reinterpret_cast<uintptr_t>(range.start);
    return first <= start && start + bytes <= first + range.bytes && (range.written || !writes);
  };
  fault_unless(std::ranges::any_of(std::span(call.ranges, call.range_count), allows),
               "a library call {} {} bytes outside its declared ranges", writes ? "writes" : "reads", bytes);
}

Index sizes_of(const Array& array) { return std::to_array(array.sizes); }

int64_t offset_in(const Array& array, Index at) {
  return at[0] * array.strides[0] + at[1] * array.strides[1] + at[2] * array.strides[2] + at[3] * array.strides[3];
}

void check_access(const Array& array, const void* address, bool writes, const Call& call) {
  fault_unless(std::ranges::min(array.sizes) > 0 && std::ranges::min(array.strides) >= 0,
               "a library call has an empty array or a negative stride");
  const Index last{array.sizes[0] - 1, array.sizes[1] - 1, array.sizes[2] - 1, array.sizes[3] - 1};
  check_access(address, (offset_in(array, last) + 1) * size_of(array.element), array.alignment, writes, call);
}

// Calls `visitor` with the address as a pointer to the array's elements.
void with_elements(const Array& array, void* address, const auto& visitor) {
  if (array.element == Element::f16) return visitor(static_cast<Half*>(address));
  if (array.element == Element::bf16) return visitor(static_cast<Bfloat*>(address));
  visitor(static_cast<float*>(address));
}

}  // namespace

Dense permuted(const Dense& from, Index order) {
  Dense to({from.sizes[order[0]], from.sizes[order[1]], from.sizes[order[2]], from.sizes[order[3]]});
  const float* value = from.values.data();
  for_each_index(from.sizes,
                 [&](Index at) { to[{at[order[0]], at[order[1]], at[order[2]], at[order[3]]}] = *value++; });
  return to;
}

void rectify(Dense& dense, float low, float high) {
  for (float& value : dense.values) value = std::fmin(std::fmax(value, low), high);
}

// Nearly all of the time goes here.
[[gnu::optimize("O3")]] void add_multiple(float* sums, float factor, const float* row, int64_t count) {
  for (int64_t i = 0; i < count; ++i) sums[i] += factor * row[i];
}

Dense load(const Array& array, const void* address, const Call& call) {
  check_access(array, address, false, call);
  Dense dense(sizes_of(array));
  float* value = dense.values.data();
  with_elements(array, const_cast<void*>(address), [&](const auto* elements) {
    for_each_index(dense.sizes, [&](Index at) { *value++ = static_cast<float>(elements[offset_in(array, at)]); });
  });
  return dense;
}

void store(const Dense& values, const Array& array, void* address, const Call& call) {
  check_access(array, address, true, call);
  fault_unless(values.sizes == sizes_of(array), "a library call's result does not have the sizes of its output");
  const float* value = values.values.data();
  with_elements(array, address, [&]<class T>(T* elements) {
    for_each_index(values.sizes, [&](Index at) { elements[offset_in(array, at)] = static_cast<T>(*value++); });
  });
}

Plan::Plan(const Operation& operation)
    : computation_(operation.kind == Operation::Kind::product ? plan_with_cublas(operation)
                                                              : plan_with_cudnn(operation)) {}

Plan::~Plan() = default;

const PlanFacts& Plan::facts() const { return computation_->facts; }

void Plan::execute(const Call& call) const {
  Pointers pointers;
  fault_unless(call.argument_bytes == sizeof(pointers), "a library call's argument is not its pointers");
  std::memcpy(&pointers, call.arguments, sizeof(pointers));
  for (const void* input : {pointers.x, pointers.w, pointers.v, pointers.addend, pointers.bias}) {
    fault_unless(!input || input != pointers.y, "a library call's output is one of its inputs");
  }

  // Before and after, so that a workspace that overlaps an input or the output spoils the result.
  const auto scribble = [&, bytes = facts().workspace_bytes] {
    if (bytes == 0) return;
    check_access(pointers.workspace, bytes, 256, true, call);
    std::memset(pointers.workspace, 0xff, bytes);  // NaN in every type.
  };
  scribble();
  computation_->run(pointers, call);
  scribble();
}

}  // namespace sprat::cuda::module
