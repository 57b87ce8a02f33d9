// The paths of the Open Inference Protocol, over a set of models.
#pragma once

#include <boost/asio/thread_pool.hpp>
#include <list>

#include "endpoint.hpp"

namespace server {

class Service : public HttpHandler {
 public:
  // Loads the models.
  explicit Service(Settings settings);
  ~Service() override;

  void handle(const HttpRequest& request, const Reply& reply) override;
  HttpResponse refuse(const Refusal& refusal) override;

 private:
  // Both throw a refusal, or else see to the reply.
  void route(const HttpRequest& request, const Reply& reply);
  void route_to_model(const HttpRequest& request, const Reply& reply);

  Metrics metrics_;
  boost::asio::thread_pool workers_;  // They read requests and write responses.
  std::list<Endpoint> endpoints_;
};

}  // namespace server
