// The adapter to oneDNN, which runs its primitives on our threads and in our memory.
#pragma once

#include <oneapi/dnnl/dnnl.hpp>
#include <oneapi/dnnl/dnnl_threadpool.hpp>

#include "backends/binder.hpp"

namespace sprat::cpu::onednn {

using Descriptor = dnnl::memory::desc;
using Dims = dnnl::memory::dims;
using Type = dnnl::memory::data_type;

const dnnl::engine& engine();
// Those that every plan needs. The calling thread's next plans will be for this many threads.
dnnl::primitive_attr attributes(int threads);

inline Dims dims_of(const Extents& extents) { return {extents.begin(), extents.end()}; }
inline Descriptor describe(const Strided& layout, Type type = Type::f32) {
  return {dims_of(layout.extents), type, dims_of(layout.strides)};
}
inline int64_t floats_of(const Descriptor& descriptor) {
  return divide_up(static_cast<int64_t>(descriptor.get_size()), sizeof(float));
}

// A primitive with its own stream and arguments, which only one thread runs at a time.
class Launch : private dnnl::threadpool_interop::threadpool_iface {
 public:
  // Its scratch memory is a temporary of the step.
  Launch(Binder& binder, const dnnl::primitive_desc_base& plan);
  Launch(const Launch&) = delete;
  Launch& operator=(const Launch&) = delete;

  void give(int argument, const Descriptor& descriptor, const View& view);
  // Moves an argument to this offset in its buffer.
  void move(int argument, int64_t offset) { views_.at(argument).offset = offset; }
  void run(Executor& executor);

 private:
  int get_num_threads() const override { return threads_; }
  bool get_in_parallel() const override;
  uint64_t get_flags() const override { return 0; }
  void wait() override {}
  void parallel_for(int count, const std::function<void(int, int)>& body) override;

  int threads_;
  Executor* executor_ = nullptr;  // Of the run under way.
  dnnl::stream stream_;
  dnnl::primitive primitive_;
  std::unordered_map<int, dnnl::memory> arguments_;
  std::unordered_map<int, View> views_;
};

}  // namespace sprat::cpu::onednn
