// Writes the protocol's JSON objects.
#include "responses.hpp"

#include <algorithm>
#include <boost/json/serialize.hpp>

#include "elements.hpp"

namespace server {
namespace {

constexpr size_t max_message_bytes = 2000;  // A message may quote what the client sent.

HttpResponse json_response(const json::object& body, Status status = Status::ok) {
  return {status, json::serialize(body)};
}

json::object describe(std::string_view name, sprat::Element element, const std::vector<int64_t>& shape) {
  return {
      {"name", as_utf8(name)}, {"datatype", datatype_of(element)}, {"shape", json::array(shape.begin(), shape.end())}};
}

json::array describe(const std::vector<sprat::Port>& ports) {
  json::array described;
  for (const sprat::Port& port : ports) {
    if (!is_served(port)) continue;
    std::vector<int64_t> shape;
    // The protocol cannot say that a rank is unknown.
    for (const sprat::Dim& dim : port.shape.value_or(std::vector<sprat::Dim>(1)))
      shape.push_back(dim.size.value_or(-1));
    described.push_back(describe(port.name, port.element, shape));
  }
  return described;
}

// Writes an object with one more field, whose value `write` appends. So no tensor becomes a tree of JSON values.
template <class Write>
void write_with(const json::object& object, std::string_view key, std::string& out, Write write) {
  out += json::serialize(object);
  out.back() = ',';
  out.append(json::serialize(json::string_view(key))).append(":");
  write();
  out += '}';
}

void write_output(const Value& output, bool as_binary, std::string& text, std::string& binary) {
  const sprat::Element element = output.view.element();
  require(!datatype_of(element).empty(), "output '", output.name, "' is of type ", to_string(element),
          ", which the protocol lacks");
  json::object heading = describe(output.name, element, output.view.shape());
  if (!as_binary) return write_with(heading, "data", text, [&] { write_json_elements(output, text); });
  const size_t start = binary.size();
  write_binary_elements(output, binary);
  heading["parameters"].emplace_object()["binary_data_size"] = binary.size() - start;
  text += json::serialize(heading);
}

}  // namespace

HttpResponse error_response(const Refusal& refusal) {
  const std::string message = as_utf8(std::string_view(refusal.what()).substr(0, max_message_bytes));
  HttpResponse response = json_response({{"error", message}}, refusal.status);
  if (refusal.status == Status::unavailable) response.headers["Retry-After"] = "1";
  if (refusal.status == Status::wrong_method) response.headers["Allow"] = refusal.allowed_methods;
  return response;
}

HttpResponse health_response(std::string_view question, bool answer, const ModelSettings* model) {
  json::object body{{question, answer}};
  if (model) body["name"] = model->name;
  return json_response(body, answer ? Status::ok : Status::bad_request);  // The protocol says no with a 4xx.
}

HttpResponse server_metadata_response() {
  return json_response(
      {{"name", "sprat"}, {"version", sprat::version()}, {"extensions", json::array(1, "binary_tensor_data")}});
}

HttpResponse model_metadata_response(const std::string& name, const std::vector<std::string>& versions,
                                     const sprat::Model& model) {
  return json_response({{"name", name},
                        {"versions", json::array(versions.begin(), versions.end())},
                        {"platform", "onnx_onnxv1"},
                        {"inputs", describe(model.inputs())},
                        {"outputs", describe(model.outputs())}});
}

HttpResponse infer_response(const ModelSettings& model, const InferRequest& request, const Values& outputs) {
  json::object heading{{"model_name", model.name}, {"model_version", model.version}};
  if (request.id) heading["id"] = *request.id;
  HttpResponse response;
  std::string binary;
  write_with(heading, "outputs", response.body, [&] {
    write_array(request.outputs, response.body, [&](const WantedOutput& wanted) {
      write_output(outputs[wanted.position], wanted.binary, response.body, binary);
    });
  });
  if (std::ranges::any_of(request.outputs, &WantedOutput::binary)) {
    response.headers["Content-Type"] = "application/octet-stream";
    response.headers["Inference-Header-Content-Length"] = std::to_string(response.body.size());
    response.body += binary;
  }
  return response;
}

}  // namespace server
