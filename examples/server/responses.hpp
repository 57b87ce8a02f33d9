// The protocol's responses.
#pragma once

#include <string_view>

#include "http.hpp"
#include "request.hpp"

namespace server {

HttpResponse error_response(const Refusal& refusal);

// `question` is "live" or "ready". `model` may be null.
HttpResponse health_response(std::string_view question, bool answer, const ModelSettings* model = nullptr);

HttpResponse server_metadata_response();
HttpResponse model_metadata_response(const std::string& name, const std::vector<std::string>& versions,
                                     const sprat::Model& model);

// `outputs` has all of the model's.
HttpResponse infer_response(const ModelSettings& model, const InferRequest& request, const Values& outputs);

}  // namespace server
