// What the command line chooses.
#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <sprat/sprat.hpp>
#include <string>
#include <vector>

namespace server {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

constexpr size_t mebibyte = size_t{1} << 20;

struct HttpSettings {
  std::string host = "127.0.0.1";
  uint16_t port = 8000;
  size_t max_connections = 1000;
  size_t max_request_bytes = 64 * mebibyte;
  size_t max_held_bytes = 1024 * mebibyte;  // Of all the bodies in memory, of requests and responses.
  Clock::duration client_timeout = 30s;     // To send a whole request, or to take a whole response.
  Clock::duration idle_timeout = 120s;
  Clock::duration shutdown_delay = 0s;
};

// For one request.
struct RequestLimits {
  size_t max_elements = size_t{1} << 24;
  size_t max_json_values = size_t{1} << 22;
  Clock::duration timeout = 30s;
};

// For each model.
struct QueueSettings {
  size_t max_requests = 128;  // Between being read and being answered.
  int runners = 1;
  int64_t max_batch_rows = 8;
  Clock::duration max_wait = 2ms;
};

struct ModelSettings {
  std::string name;
  std::string version;
  std::filesystem::path file;
  bool batches = false;
};

struct Settings {
  std::vector<ModelSettings> models;
  sprat::Options options{.memory_limit = 4096 * mebibyte};
  HttpSettings http;
  RequestLimits request;
  QueueSettings queue;
};

// Exits after --help or a mistake.
Settings parse_settings(int argc, char** argv);

}  // namespace server
