// The C API's version, errors and log.
#include <sprat/custom.h>

#include <memory>
#include <new>
#include <string>

#include "backends/stop.hpp"
#include "ops/core/log.hpp"
#include "runtime/api/boundary.hpp"

struct sprat_error {
  sprat_code code;
  std::string message;
};

namespace sprat::api {
namespace {

// Made ahead, for when there is no memory to make it in. Its message is short enough to need none either.
sprat_error out_of_memory{SPRAT_TOO_LARGE, "out of memory"};

sprat_code code_of(ErrorCode code) {
  // clang-format off
  switch (code) {
    case ErrorCode::invalid: return SPRAT_INVALID;
    case ErrorCode::unsupported: return SPRAT_UNSUPPORTED;
    case ErrorCode::io: return SPRAT_IO;
    case ErrorCode::too_large: return SPRAT_TOO_LARGE;
    case ErrorCode::device: return SPRAT_DEVICE;
  }
  // clang-format on
  return SPRAT_INTERNAL;
}

sprat_error* new_error(sprat_code code, const char* message) noexcept {
  try {
    return new sprat_error{code, message};
  } catch (const std::bad_alloc&) {
    return &out_of_memory;
  }
}

static_assert(int{SPRAT_LOG_DEBUG} == static_cast<int>(LogLevel::debug) &&
              int{SPRAT_LOG_INFO} == static_cast<int>(LogLevel::info) &&
              int{SPRAT_LOG_WARNING} == static_cast<int>(LogLevel::warning));

// The host's sink, released when the library has done with it.
class HostSink {
 public:
  explicit HostSink(const sprat_log_sink& sink) : sink_(sink) {}
  HostSink(const HostSink&) = delete;
  HostSink& operator=(const HostSink&) = delete;
  ~HostSink() {
    if (sink_.release) sink_.release(sink_.context);
  }

  void write(LogLevel level, std::string_view message) const {
    sink_.write(sink_.context, static_cast<sprat_log_level>(level), std::string(message).c_str());
  }

 private:
  sprat_log_sink sink_;
};

}  // namespace

sprat_error* current_error() noexcept {
  try {
    throw;
  } catch (const HostError& own) {
    return own.error;
  } catch (const Error& error) {
    return new_error(code_of(error.code()), error.what());
  } catch (const Stopped& stopped) {
    return new_error(stopped.was_cancelled() ? SPRAT_CANCELLED : SPRAT_TIMEOUT, stopped.what());
  } catch (const std::bad_alloc&) {
    return &out_of_memory;
  } catch (const std::exception& error) {
    return new_error(SPRAT_INTERNAL, error.what());
  } catch (...) {
    return new_error(SPRAT_INTERNAL, "an exception of unknown type");
  }
}

}  // namespace sprat::api

using namespace sprat;
using namespace sprat::api;

const char* sprat_version() { return SPRAT_VERSION; }

sprat_error* sprat_error_create(sprat_code code, const char* message) {
  return new_error(code, message ? message : "");
}

sprat_code sprat_error_code(const sprat_error* error) { return error ? error->code : SPRAT_OK; }

const char* sprat_error_message(const sprat_error* error) { return error ? error->message.c_str() : ""; }

void sprat_error_destroy(sprat_error* error) {
  if (error != &out_of_memory) delete error;
}

sprat_error* sprat_set_log_sink(const sprat_log_sink* sink) {
  return guarded([&] {
    if (!sink) return set_log_sink({}, LogLevel::warning);
    const sprat_log_sink given = read_sized(sink, "sink");
    non_null(given.write, "sink->write");
    require(given.least >= SPRAT_LOG_DEBUG && given.least <= SPRAT_LOG_WARNING, "no log level {}", given.least);
    const auto host = std::make_shared<HostSink>(given);
    set_log_sink([host](LogLevel level, std::string_view message) { host->write(level, message); },
                 static_cast<LogLevel>(given.least));
  });
}
