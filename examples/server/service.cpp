// Finds what answers a request's path.
#include "service.hpp"

#include <algorithm>
#include <boost/asio/post.hpp>

#include "responses.hpp"

namespace server {
namespace {

using Path = std::span<const std::string>;

// Their work is small beside a run's. With several, one large JSON request does not hold up the rest.
constexpr size_t worker_count = 4;

bool is(Path path, std::initializer_list<std::string_view> segments) { return std::ranges::equal(path, segments); }

Refusal no_such_path(const HttpRequest& request) {
  std::string path;
  for (const std::string& segment : request.path) path.append("/").append(segment);
  return Refusal(Status::not_found, "no such path: '", path, "'");
}

// Only a model's `infer` takes POST. The others take GET, and HEAD with it.
void require_method(const HttpRequest& request, std::string_view method) {
  if (request.method == method || (method == "GET" && request.method == "HEAD")) return;
  throw Refusal(Status::wrong_method, "this path takes ", method, ", not ", request.method)
      .allowing(method == "GET" ? "GET, HEAD" : "POST");
}

}  // namespace

Service::Service(Settings settings) : workers_(worker_count) {
  // One pool for all models, so that together they ask for no more cores than there are.
  settings.options.thread_pool = sprat::ThreadPool(settings.options.threads);
  const Offload offload = [this](std::function<void()> task) { boost::asio::post(workers_, std::move(task)); };
  for (const ModelSettings& model : settings.models) {
    try {
      endpoints_.emplace_back(model, settings, metrics_, offload);
    } catch (const std::exception& error) {
      throw std::runtime_error("model '" + model.name + "': " + error.what());
    }
  }
}

Service::~Service() { workers_.join(); }  // Before the endpoints go, which their tasks use.

void Service::handle(const HttpRequest& request, const Reply& reply) {
  try {
    route(request, [this, reply](HttpResponse response) {
      metrics_.responses.add(label(response.status));
      reply(std::move(response));
    });
  } catch (const Refusal& refusal) {
    reply(refuse(refusal));
  }
}

HttpResponse Service::refuse(const Refusal& refusal) {
  metrics_.responses.add(label(refusal.status));
  return error_response(refusal);
}

void Service::route(const HttpRequest& request, const Reply& reply) {
  const Path path = request.path;
  if (path.size() > 2 && is(path.first(2), {"v2", "models"})) return route_to_model(request, reply);
  HttpResponse response;
  if (is(path, {"v2"})) {
    response = server_metadata_response();
  } else if (is(path, {"v2", "health", "live"})) {
    response = health_response("live", true);
  } else if (is(path, {"v2", "health", "ready"})) {
    response = health_response("ready", request.phase == Phase::serving);
  } else if (is(path, {"metrics"})) {
    for (Endpoint& endpoint : endpoints_) endpoint.update_gauges();
    response = {.body = metrics_.text(), .headers = {{"Content-Type", "text/plain; version=0.0.4; charset=utf-8"}}};
  } else {
    throw no_such_path(request);
  }
  require_method(request, "GET");
  reply(std::move(response));
}

// v2/models/NAME[/versions/VERSION][/infer | /ready]
void Service::route_to_model(const HttpRequest& request, const Reply& reply) {
  const Path path = request.path;
  const std::string& name = path[2];
  const bool versioned = path.size() > 4 && path[3] == "versions";
  const Path action = path.subspan(versioned ? 5 : 3);

  std::vector<std::string> versions;
  Endpoint* endpoint = nullptr;  // With no version in the path, the last one on the command line.
  for (Endpoint& candidate : endpoints_) {
    if (candidate.identity().name != name) continue;
    versions.push_back(candidate.identity().version);
    if (!versioned || path[4] == versions.back()) endpoint = &candidate;
  }
  if (versions.empty()) throw Refusal(Status::not_found, "no model '", name, "'");
  if (!endpoint) throw Refusal(Status::not_found, "model '", name, "' has no version '", path[4], "'");

  if (is(action, {"infer"})) {
    require_method(request, "POST");
    return endpoint->infer(request, reply);
  }
  if (!action.empty() && !is(action, {"ready"})) throw no_such_path(request);
  require_method(request, "GET");
  reply(action.empty() ? model_metadata_response(name, versions, endpoint->model())
                       : health_response("ready", request.phase == Phase::serving, &endpoint->identity()));
}

}  // namespace server
