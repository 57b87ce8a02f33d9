// The command line.
#include "settings.hpp"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cstdlib>

#include "json.hpp"

namespace server {
namespace {

constexpr int bad_usage = 2;

template <class Integer>
void add_count(CLI::App& app, const std::string& flag, Integer& value, const std::string& help, int most = 1 << 30) {
  app.add_option(flag, value, help)->check(CLI::Range(1, most).description(""))->type_name("N")->capture_default_str();
}

void add_size(CLI::App& app, const std::string& flag, size_t& bytes, const std::string& help) {
  const auto set = [&bytes](size_t size) { bytes = size * mebibyte; };
  auto* option = app.add_option_function<size_t>(flag, set, help)->check(CLI::Range(1, 1 << 20).description(""));
  option->type_name("MiB")->default_str(std::to_string(bytes / mebibyte));
}

void add_time(CLI::App& app, const std::string& flag, Clock::duration& time, const std::string& help, int least = 1) {
  const auto set = [&time](int count) { time = std::chrono::milliseconds(count); };
  auto* option = app.add_option_function<int>(flag, set, help)->check(CLI::Range(least, 1 << 30).description(""));
  option->type_name("MS")->default_str(std::to_string(time / 1ms));
}

void add_network_flags(CLI::App& app, HttpSettings& http) {
  app.option_defaults()->group("Network");
  app.add_option("--host", http.host, "The IP address to listen on")->type_name("IP")->capture_default_str();
  app.add_option("--port", http.port, "0 picks a free one")->type_name("N")->capture_default_str();
  add_count(app, "--max-connections", http.max_connections, "Open at once");
  add_time(app, "--client-timeout", http.client_timeout, "For a client to send a request, or to take a response");
  add_time(app, "--idle-timeout", http.idle_timeout, "Between the requests of a connection");
  add_time(app, "--shutdown-delay", http.shutdown_delay, "How long to go on serving, unready, after a signal", 0);
}

void add_limit_flags(CLI::App& app, Settings& settings) {
  app.option_defaults()->group("Limits");
  add_count(app, "--max-queue", settings.queue.max_requests, "Unanswered requests, for each model");
  add_time(app, "--timeout", settings.request.timeout, "For a request to wait and run");
  add_size(app, "--max-request-size", settings.http.max_request_bytes, "The body of one request");
  add_size(app, "--max-held-size", settings.http.max_held_bytes, "All bodies in memory at once");
  add_size(app, "--max-run-memory", settings.options.memory_limit, "For all runs of one model, without the weights");
  add_count(app, "--max-elements", settings.request.max_elements, "In all the inputs of one request");
  add_count(app, "--max-json-values", settings.request.max_json_values, "In the JSON of one request");
}

void add_running_flags(CLI::App& app, Settings& settings, std::vector<std::string>& batched) {
  app.option_defaults()->group("Running");
  app.add_option("--threads", settings.options.threads, "Threads that share a run; by default, every available core")
      ->type_name("N");
  add_count(app, "--runners", settings.queue.runners, "Runs at once, for each model", SPRAT_MAX_THREADS);
  const auto use_gpu = [&options = settings.options](int gpu) {
    options.device = sprat::Device::cuda;
    options.gpu = gpu;
  };
  app.add_option_function<int>("--gpu", use_gpu, "Run on this GPU, as CUDA numbers them")->type_name("N");
  app.add_option("--batch", batched,
                 "Join this model's requests. You vouch that no row's result depends on another row")
      ->type_name("NAME")
      ->allow_extra_args(false);
  add_count(app, "--max-batch", settings.queue.max_batch_rows, "Rows in a batch");
  add_time(app, "--max-wait", settings.queue.max_wait, "For a batch to fill, under load", 0);
}

bool is_name(const std::string& text) { return !text.empty() && is_utf8(text); }

// [NAME[:VERSION]=]FILE
ModelSettings parse_model(const std::string& argument) {
  const size_t equals = argument.find('=');
  if (equals == std::string::npos) return {std::filesystem::path(argument).stem(), "1", argument};
  const std::string label = argument.substr(0, equals);
  const size_t colon = label.find(':');
  const std::string version = colon == std::string::npos ? "1" : label.substr(colon + 1);
  return {label.substr(0, colon), version, argument.substr(equals + 1)};
}

std::vector<ModelSettings> parse_models(const std::vector<std::string>& arguments,
                                        const std::vector<std::string>& batched) {
  std::vector<ModelSettings> models;
  for (const std::string& argument : arguments) {
    ModelSettings model = parse_model(argument);
    const auto is_same = [&](const auto& other) { return other.name == model.name && other.version == model.version; };
    if (!is_name(model.name) || !is_name(model.version)) {
      throw CLI::ValidationError(argument, "expected a name and a version in UTF-8, neither of them empty");
    }
    if (std::ranges::any_of(models, is_same)) throw CLI::ValidationError(argument, "its name and version are taken");
    model.batches = std::ranges::count(batched, model.name) > 0;
    models.push_back(std::move(model));
  }
  for (const std::string& name : batched) {
    if (std::ranges::count(models, name, &ModelSettings::name) == 0) {
      throw CLI::ValidationError("--batch " + name, "no model has this name");
    }
  }
  return models;
}

}  // namespace

Settings parse_settings(int argc, char** argv) {
  Settings settings;
  std::vector<std::string> models;
  std::vector<std::string> batched;
  CLI::App app("Serves models over HTTP, with the Open Inference Protocol", "sprat-server");
  app.add_option("MODEL", models, "An ONNX or .sprat file. The name defaults to the file's, and the version to 1")
      ->type_name("[NAME[:VERSION]=]FILE")
      ->required();
  add_network_flags(app, settings.http);
  add_running_flags(app, settings, batched);
  add_limit_flags(app, settings);
  try {
    app.parse(argc, argv);
    settings.models = parse_models(models, batched);
    if (settings.http.max_held_bytes < settings.http.max_request_bytes) {
      throw CLI::ValidationError("--max-held-size", "expected no less than --max-request-size");
    }
  } catch (const CLI::ParseError& error) {
    std::exit(app.exit(error) == 0 ? 0 : bad_usage);
  }
  return settings;
}

}  // namespace server
