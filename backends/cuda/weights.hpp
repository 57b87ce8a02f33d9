// A model's constants in the GPU's memory. Each is uploaded once, while the model is compiled.
#pragma once

#include <atomic>
#include <deque>

#include "backends/binder.hpp"
#include "backends/cuda/stream.hpp"

namespace sprat::cuda {

class Weights {
 public:
  Weights(Gpu& gpu, Executor& executor) : gpu_(gpu), executor_(executor), stream_(gpu) {}

  // A dense copy of what `layout` sees of the constant, as `element`. Only f32 can be converted, and only to a narrower
  // float. Zeros pad the last axis to a multiple of `multiple`. Steps that ask for the same get the same.
  View upload(const Tensor& constant, const Strided& layout, Element element, int64_t multiple = 1);

  // To be called before constants are freed, as others may then take their addresses.
  void finish() noexcept;
  size_t bytes() const { return bytes_; }

 private:
  std::byte* allocate(size_t bytes);

  Gpu& gpu_;
  Executor& executor_;
  Stream stream_;
  std::vector<std::shared_ptr<std::byte>> chunks_;
  std::span<std::byte> free_;
  std::deque<Buffer> buffers_;
  std::atomic<size_t> bytes_ = 0;
  std::map<std::pair<const std::byte*, std::string>, View> uploaded_;
};

}  // namespace sprat::cuda
