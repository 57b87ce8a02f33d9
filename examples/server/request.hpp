// The protocol's inference request.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "http.hpp"
#include "values.hpp"

namespace server {

struct WantedOutput {
  size_t position = 0;  // Among the model's outputs.
  bool binary = false;
};

struct InferRequest {
  std::optional<std::string> id;
  Values inputs;  // Sorted by name. They may point into the HTTP request.
  std::vector<WantedOutput> outputs;
  Clock::duration timeout{};
};

// Throws a refusal that names the first fault. Whether the shapes suit the model is left for the run to tell.
InferRequest read_request(const HttpRequest& http, const sprat::Model& model, const RequestLimits& limits);

}  // namespace server
