#include "backends/cuda/weights.hpp"

#include <algorithm>
#include <cmath>

#include "backends/cpu/copy.hpp"
#include "backends/cpu/parallel.hpp"
#include "backends/cpu/simd/halves.hpp"

namespace sprat::cuda {
namespace {

// What `layout` sees of the constant, with zeros up to these extents.
Tensor arranged(const Tensor& constant, const Strided& layout, const Extents& extents, Executor& executor) {
  Tensor result(constant.element(), extents);
  if (extents != layout.extents) std::fill_n(result.bytes(), result.byte_size(), std::byte{});
  if (layout.count() == 0) return result;
  Buffer source{constant.bytes()};
  Buffer target{result.bytes()};
  const Strided inside{layout.extents, Strided::dense(extents).strides};
  cpu::copy_task({layout, constant.element(), &source}, {inside, constant.element(), &target}).run({executor});
  return result;
}

// As `narrow` does on the device: a finite weight stays finite. It overwrites `floats`.
Tensor narrowed(const Tensor& floats, Element element, Executor& executor) {
  const Tensor result(element, floats.extents());
  const float largest = element == Element::f16 ? 65504.0F : 0x1.FEp127F;
  const cpu::Converter to_halves = cpu::half_leaves(cpu::best_isa()).narrow;
  cpu::parallel(executor, static_cast<double>(floats.count()), floats.count(), [&](Interval share, int) {
    const std::span values(floats.data<float>() + share.begin, share.size());
    for (float& value : values) value = std::isinf(value) ? value : std::clamp(value, -largest, largest);
    if (element == Element::f16) {
      to_halves(std::as_bytes(values).data(), result.bytes() + share.begin * sizeof(Half), share.size());
    } else {
      std::ranges::transform(values, result.data<Bfloat>() + share.begin, convert<Bfloat, float>);
    }
  });
  return result;
}

}  // namespace

View Weights::upload(const Tensor& constant, const Strided& layout, Element element, int64_t multiple) {
  Extents extents = layout.extents;
  if (!extents.empty()) extents.back() = round_up(extents.back(), multiple);
  const std::pair key(constant.bytes(),
                      text("{} {} {} {} {}", layout.extents, layout.strides, layout.offset, extents, element));
  if (const auto known = uploaded_.find(key); known != uploaded_.end()) return known->second;

  Tensor ready = constant;
  const bool converts = element != constant.element();
  if (converts || !layout.is_dense() || count_of(extents) != constant.count() || extents != layout.extents) {
    ready = arranged(constant, layout, extents, executor_);
  }
  if (converts) ready = narrowed(ready, element, executor_);
  std::byte* memory = allocate(ready.byte_size());
  stream_.upload(memory, {ready.bytes(), ready.byte_size()});
  stream_.wait();
  constant.evict();
  return uploaded_[key] = View{Strided::dense(extents), element, &buffers_.emplace_back(memory)};
}

void Weights::finish() noexcept {
  uploaded_.clear();
  stream_.rest();
}

std::byte* Weights::allocate(size_t bytes) {
  constexpr size_t chunk = size_t{2} << 20;  // The driver's own unit.
  bytes = round_up(static_cast<int64_t>(bytes), buffer_alignment);
  if (bytes >= free_.size()) {
    const size_t size = round_up(static_cast<int64_t>(bytes + 1), chunk);
    free_ = {chunks_.emplace_back(gpu_.allocate(size)).get(), size};
  }
  bytes_ += bytes;
  return std::exchange(free_, free_.subspan(bytes)).data();
}

}  // namespace sprat::cuda
