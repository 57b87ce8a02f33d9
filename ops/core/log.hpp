// The library's log. It is silent until the host gives it a sink.
#pragma once

#include <functional>
#include <string_view>

namespace sprat {

enum class LogLevel { debug, info, warning };

using LogSink = std::function<void(LogLevel level, std::string_view message)>;

// Messages of `least` importance or more go to `sink`, one at a time. An empty sink turns logging off.
void set_log_sink(LogSink sink, LogLevel least);

bool is_logged(LogLevel level);
void log(LogLevel level, std::string_view message);

}  // namespace sprat
