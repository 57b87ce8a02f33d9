// Working without the GIL, and stopping at Ctrl-C.
#pragma once

#include <csignal>
#include <optional>

#include "runtime/python/module.hpp"

namespace sprat::python {

// Until it ends, other Python threads run. Then Python gets what the library has logged.
class WithoutGil {
 public:
  WithoutGil() : thread_(PyEval_SaveThread()) {}
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;
  ~WithoutGil();

 private:
  PyThreadState* thread_;
};

auto without_gil(const auto& work) {
  const WithoutGil released;
  return work();
}

// Until it ends, a SIGINT cancels its token, besides reaching Python.
class Interruption {
 public:
  // `runner` is what is about to run.
  explicit Interruption(const void* runner);
  Interruption(const Interruption&) = delete;
  Interruption& operator=(const Interruption&) = delete;
  ~Interruption();

  // None where a signal need not stop the run, as outside the main thread.
  const std::optional<CancelToken>& token() const { return token_; }

 private:
  std::optional<CancelToken> token_;
};

// Calls `run(options)` without the GIL. Ctrl-C stops it, unless the options have a token of their own. If Python's
// handler then raises nothing, the run starts again, as an interrupted system call does.
auto interruptibly(const void* runner, RunOptions options, const auto& run) {
  if (options.cancel) return without_gil([&] { return run(options); });
  for (;;) {
    try {
      const Interruption interruption(runner);
      options.cancel = interruption.token();
      return without_gil([&] { return run(options); });
    } catch (const Error& error) {
      if (error.code() != ErrorCode::cancelled || !options.cancel || !options.cancel->is_cancelled()) throw;
    }
    if (PyErr_CheckSignals() < 0) throw nb::python_error();
  }
}

}  // namespace sprat::python
