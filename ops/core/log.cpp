// The log, through spdlog.
#include "ops/core/log.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/callback_sink.h>
#include <spdlog/sinks/dist_sink.h>

namespace sprat {
namespace {

static_assert(spdlog::level::info == spdlog::level::debug + 1 && spdlog::level::warn == spdlog::level::debug + 2);

spdlog::level::level_enum to_spdlog(LogLevel level) {
  return static_cast<spdlog::level::level_enum>(spdlog::level::debug + static_cast<int>(level));
}

LogLevel from_spdlog(spdlog::level::level_enum level) { return static_cast<LogLevel>(level - spdlog::level::debug); }

struct Log {
  Log() {
    logger.set_level(spdlog::level::off);
    logger.set_error_handler([](const std::string&) {});  // The default prints if a sink throws.
  }

  // Its lock lets one message through at a time, and lets the sink be replaced while others log.
  std::shared_ptr<spdlog::sinks::dist_sink_mt> outlet = std::make_shared<spdlog::sinks::dist_sink_mt>();
  spdlog::logger logger{"sprat", outlet};
};

// Never destroyed, since the host's static objects may log as they end.
Log& the_log() {
  static Log& log = *new Log;
  return log;
}

}  // namespace

void set_log_sink(LogSink sink, LogLevel least) {
  the_log().logger.set_level(sink ? to_spdlog(least) : spdlog::level::off);
  std::vector<spdlog::sink_ptr> sinks;
  if (sink) {
    sinks.push_back(std::make_shared<spdlog::sinks::callback_sink_st>(
        [sink = std::move(sink)](const spdlog::details::log_msg& message) {
          sink(from_spdlog(message.level), {message.payload.data(), message.payload.size()});
        }));
  }
  the_log().outlet->set_sinks(std::move(sinks));
}

bool is_logged(LogLevel level) { return the_log().logger.should_log(to_spdlog(level)); }

void log(LogLevel level, std::string_view message) {
  the_log().logger.log(to_spdlog(level), spdlog::string_view_t(message.data(), message.size()));
}

}  // namespace sprat
