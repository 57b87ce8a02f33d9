// The library logs with locks held, so its sink must not wait for the GIL. Messages wait here until a call returns.
#include "runtime/python/log.hpp"

#include <nanobind/stl/optional.h>

#include <atomic>
#include <mutex>

#include "runtime/python/values.hpp"

namespace sprat::python {
namespace {

struct Message {
  LogLevel level;
  std::string text;
};

// Never destroyed, since a daemon thread may log while the process ends.
struct Mailbox {
  std::mutex mutex;
  std::vector<Message> messages;
  std::atomic<bool> has_mail = false;  // Spares each run the lock.
}& mailbox = *new Mailbox;

void post(LogLevel level, std::string_view text) noexcept try {
  const std::scoped_lock lock(mailbox.mutex);
  mailbox.messages.push_back({level, std::string(text)});
  mailbox.has_mail = true;
} catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): only the message is lost.
}

std::vector<Message> collect() {
  const std::scoped_lock lock(mailbox.mutex);
  mailbox.has_mail = false;
  return std::exchange(mailbox.messages, {});
}

void set_log_level(std::optional<int> least) {
  least ? set_log_sink(post, static_cast<LogLevel>(*least)) : set_log_sink({});
}

}  // namespace

void deliver_log() noexcept {
  if (!mailbox.has_mail) return;
  const nb::error_scope pending;
  try {
    const nb::object write = from_module("sprat.log", "write");
    for (const auto& [level, text] : collect()) write(static_cast<int>(level), text_of(text));
  } catch (nb::python_error& error) {
    if (error.matches(PyExc_KeyboardInterrupt)) return PyErr_SetInterrupt();
    error.discard_as_unraisable("sprat's log");
  }
}

void define_log(nb::module_& module) { module.def("set_log_level", set_log_level, nb::arg("least").none()); }

}  // namespace sprat::python
