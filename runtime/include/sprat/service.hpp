// The C++ API's deadlines, cancel tokens and thread pools. Include <sprat/sprat.hpp>, which has the rest.
//
//   auto out = model.run(inputs, {.deadline = sprat::after(std::chrono::milliseconds(50))});
#pragma once

#include <sprat/service.h>

#include <atomic>
#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <sprat/tensor.hpp>
#include <tuple>
#include <utility>

namespace sprat {
inline namespace v1 {

// Copies share it, among any number of runs and threads. Once cancelled, it stays so.
class CancelToken {
 public:
  CancelToken() {
    sprat_cancel_token* made = nullptr;
    detail::check(sprat_cancel_token_create(&made));
    handle_.reset(made, sprat_cancel_token_destroy);
  }

  // Returns at once. A signal handler may call it.
  void cancel() const { sprat_cancel_token_cancel(handle_.get()); }
  bool is_cancelled() const { return sprat_cancel_token_is_cancelled(handle_.get()); }

  const sprat_cancel_token* raw() const { return handle_.get(); }

 private:
  std::shared_ptr<sprat_cancel_token> handle_;
};

using Deadline = std::chrono::steady_clock::time_point;

// The deadline that lies this far ahead.
inline Deadline after(std::chrono::duration<double> time) {
  constexpr std::chrono::hours century(24 * 36525);  // Far more would overflow the clock.
  if (time > century) return Deadline::max();
  const Deadline now = Deadline::clock::now();
  return time.count() > 0 ? now + std::chrono::duration_cast<Deadline::duration>(time) : now;
}

// A run that is stopped throws an Error with the code `timeout` or `cancelled`.
struct RunOptions {
  std::optional<Deadline> deadline = std::nullopt;
  std::optional<CancelToken> cancel = std::nullopt;
};

namespace detail {

// It borrows the token.
inline sprat_run_options to_c(const RunOptions& options) {
  sprat_run_options raw{sizeof raw, 0, options.cancel ? options.cancel->raw() : nullptr};
  if (options.deadline) {
    const std::chrono::duration<double> due = options.deadline->time_since_epoch();
    const std::chrono::duration<double> left = due - Deadline::clock::now().time_since_epoch();
    raw.deadline = sprat_deadline_after(left.count());
  }
  return raw;
}

}  // namespace detail

// For `Model::warm`: an input of which only the type and shape are given.
inline View blank(Element element, Span<int64_t> shape) { return {nullptr, element, shape}; }

// Given to models' options. Copies share it, and models may outlive it.
class ThreadPool {
 public:
  // Arranges a call of `work`: on any thread, however late, or at once on this one. sprat never waits for work that has
  // not begun, so it may also be dropped, or refused by throwing. Any number of threads may call it at once.
  using Scheduler = std::function<void(std::function<void()> work)>;

  // `threads` share a run, its caller among them; 0 takes every core that the process may use. Without a scheduler,
  // sprat starts the threads itself.
  explicit ThreadPool(int threads = 0, Scheduler scheduler = {}) {
    auto context = std::make_unique<Scheduler>(std::move(scheduler));
    const auto release = [](void* owned) { delete static_cast<Scheduler*>(owned); };
    const sprat_scheduler raw{sizeof raw, schedule, release, context.get()};
    sprat_thread_pool* made = nullptr;
    detail::check(sprat_thread_pool_create(threads, *context ? &raw : nullptr, &made));
    if (*context) std::ignore = context.release();  // The library owns it now.
    handle_.reset(made, sprat_thread_pool_destroy);
  }

  operator std::shared_ptr<const sprat_thread_pool>() const { return handle_; }

 private:
  // The library wants exactly one call, whatever the host does with its copies.
  struct Work {
    Work(void (*function)(void*), void* argument) : function(function), argument(argument) {}
    ~Work() { call(); }

    void call() {
      if (const auto first = function.exchange(nullptr)) first(argument);
    }

    std::atomic<void (*)(void*)> function;
    void* argument;
  };

  static void schedule(void* context, void (*function)(void*), void* argument) noexcept {
    std::shared_ptr<Work> work;
    try {
      work = std::make_shared<Work>(function, argument);
      (*static_cast<Scheduler*>(context))([work] { work->call(); });
    } catch (...) {
      if (!work) function(argument);
    }
  }

  std::shared_ptr<sprat_thread_pool> handle_;
};

}  // namespace v1
}  // namespace sprat
