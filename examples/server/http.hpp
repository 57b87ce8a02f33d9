// An HTTP/1.1 server with limits, timeouts and a clean shutdown. It knows nothing of inference.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <stop_token>
#include <string>
#include <vector>

#include "refusal.hpp"
#include "settings.hpp"

namespace server {

enum class Phase {
  serving,
  leaving,   // A signal has come. Requests are still served, while load balancers take note.
  draining,  // The server ends as soon as the requests of earlier phases are answered.
};

struct HttpRequest {
  std::string method;
  std::vector<std::string> path;                            // Its segments, decoded.
  std::map<std::string, std::string, std::less<>> headers;  // With names in lower case.
  std::string body;
  Phase phase = Phase::serving;  // When its first byte came.
  std::stop_token client_left;
};

struct HttpResponse {
  Status status = Status::ok;
  std::string body;
  std::map<std::string, std::string> headers{{"Content-Type", "application/json"}};
};

// To be called exactly once, from any thread. The request lives until then.
using Reply = std::function<void(HttpResponse)>;

// Both are called on the thread that serves all connections, so they must not block.
class HttpHandler {
 public:
  virtual ~HttpHandler() = default;
  // While the server is draining, it must reply before it returns.
  virtual void handle(const HttpRequest& request, const Reply& reply) = 0;
  // The response to a request that could not be read.
  virtual HttpResponse refuse(const Refusal& refusal) = 0;
};

class HttpServer {
 public:
  // Takes the port.
  explicit HttpServer(const HttpSettings& settings);
  ~HttpServer();

  // Prints the address, and serves until SIGTERM or SIGINT has come and the accepted requests are answered.
  void run(HttpHandler& handler);

  struct State;

 private:
  std::unique_ptr<State> state_;
};

}  // namespace server
