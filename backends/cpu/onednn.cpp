#include "backends/cpu/onednn.hpp"

#include <absl/cleanup/cleanup.h>

#include <algorithm>
#include <utility>

namespace sprat::cpu::onednn {
namespace {

thread_local bool is_in_parallel = false;

}  // namespace

const dnnl::engine& engine() {
  static const dnnl::engine cpu = [] {
    // Bindings own their primitives. The default of 1024 more would hold 100 MB of code for sizes long gone.
    constexpr int most_cached = 64;
    dnnl::set_primitive_cache_capacity(std::min(most_cached, dnnl::get_primitive_cache_capacity()));
    return dnnl::engine(dnnl::engine::kind::cpu, 0);
  }();
  return cpu;
}

dnnl::primitive_attr attributes(int threads) {
  dnnl_threadpool_interop_set_max_concurrency(threads);
  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);  // The only mode that is safe among threads.
  attributes.set_fpmath_mode(dnnl::fpmath_mode::strict);        // Else an environment variable may lower it.
  return attributes;
}

Launch::Launch(Binder& binder, const dnnl::primitive_desc_base& plan)
    : threads_(binder.threads()),
      stream_(dnnl::threadpool_interop::make_stream(engine(), this)),
      primitive_(plan.get()) {
  give(DNNL_ARG_SCRATCHPAD, plan.scratchpad_desc(), binder.floats({floats_of(plan.scratchpad_desc())}));
}

void Launch::give(int argument, const Descriptor& descriptor, const View& view) {
  arguments_[argument] = dnnl::memory(descriptor, engine(), DNNL_MEMORY_NONE);
  views_[argument] = view;
}

void Launch::run(Executor& executor) {
  executor_ = &executor;
  for (const auto& [argument, view] : views_) arguments_[argument].set_data_handle(view.bytes());
  primitive_.execute(stream_, arguments_);
  stream_.wait();
}

bool Launch::get_in_parallel() const { return is_in_parallel; }

void Launch::parallel_for(int count, const std::function<void(int, int)>& body) {
  executor_->parallel_for(count, [&](int64_t part, int) {
    const absl::Cleanup leave = [before = std::exchange(is_in_parallel, true)] { is_in_parallel = before; };
    body(static_cast<int>(part), count);
  });
}

}  // namespace sprat::cpu::onednn
