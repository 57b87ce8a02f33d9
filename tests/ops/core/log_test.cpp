// The log and its sink.
#include "ops/core/log.hpp"

#include <catch2/catch_test_macros.hpp>
#include <string>
#include <vector>

namespace sprat {
namespace {

TEST_CASE("the sink gets the messages that matter enough, as they are") {
  using Messages = std::vector<std::pair<LogLevel, std::string>>;
  Messages seen;
  set_log_sink([&](LogLevel level, std::string_view message) { seen.emplace_back(level, message); }, LogLevel::info);
  log(LogLevel::debug, "dropped");
  log(LogLevel::warning, "kept {} %s");
  CHECK(is_logged(LogLevel::info));

  set_log_sink({}, LogLevel::debug);
  log(LogLevel::warning, "too late");
  CHECK_FALSE(is_logged(LogLevel::warning));
  CHECK(seen == Messages{{LogLevel::warning, "kept {} %s"}});
}

}  // namespace
}  // namespace sprat
