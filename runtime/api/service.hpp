// The C API's run options and thread pools, in terms of the library's own.
#pragma once

#include <sprat/service.h>

#include "backends/cpu/thread_pool.hpp"
#include "backends/stop.hpp"

struct sprat_thread_pool {
  std::shared_ptr<sprat::cpu::ThreadPool> pool;
};

namespace sprat::api {

// `options` may be null.
Stop read_stop(const sprat_run_options* options);

}  // namespace sprat::api
