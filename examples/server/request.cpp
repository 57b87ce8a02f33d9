// Reads an inference request: JSON, which the binary data of some inputs may follow.
#include "request.hpp"

#include <algorithm>
#include <charconv>

#include "elements.hpp"

namespace server {
namespace {

size_t json_length(const HttpRequest& http) {
  const auto header = http.headers.find("inference-header-content-length");
  if (header == http.headers.end()) return http.body.size();
  const std::string& digits = header->second;
  size_t length = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), length);
  require(error == std::errc() && *end == '\0' && length <= http.body.size(), "Inference-Header-Content-Length is '",
          digits, "'; expected a number up to the body's length, ", http.body.size());
  return length;
}

// Ignoring these would give the client something other than what it asked for.
Fields supported_parameters(const Fields& owner) {
  Fields parameters = owner.parameters();
  for (const char* key : {"classification", "sequence_id", "shared_memory_region"}) {
    require(!parameters.has(key), owner.where(), " has the parameter '", key, "', which this server does not support");
  }
  return parameters;
}

size_t position_of(std::string_view name, const std::vector<sprat::Port>& ports, std::string_view kind) {
  const auto found = std::ranges::find(ports, name, &sprat::Port::name);
  if (found != ports.end()) return found - ports.begin();
  std::string names;
  for (const sprat::Port& port : ports) names.append(" '").append(port.name).append("'");
  throw Refusal(Status::bad_request, "no ", kind, " '", name, "'; the model has", names);
}

// An item of a request's `inputs` or `outputs`.
struct Entry {
  size_t position;  // Among the model's.
  Fields fields;
};

std::vector<Entry> entries_of(const json::array& items, const std::vector<sprat::Port>& ports,
                              const std::string& kind) {
  std::vector<Entry> entries;
  for (const json::value& item : items) {
    const size_t position = position_of(Fields(item, "an " + kind).string("name"), ports, kind);
    Fields fields(item, kind + " '" + ports[position].name + "'");
    require(std::ranges::count(entries, position, &Entry::position) == 0, fields.where(), " is named twice");
    entries.push_back({position, std::move(fields)});
  }
  return entries;
}

// Reads the inputs of one request, in order, from its binary data and its allowance of elements.
class InputReader {
 public:
  InputReader(std::string_view binary, size_t max_elements)
      : binary_(binary), max_elements_(max_elements), elements_left_(max_elements) {}

  Value read(const Fields& input, const sprat::Port& port) {
    const std::string_view datatype = input.string("datatype");
    require(!datatype_of(port.element).empty(), input.where(), " is of a type that the protocol lacks");
    require(datatype == datatype_of(port.element), input.where(), " has the datatype ", datatype, "; the model takes ",
            datatype_of(port.element));
    Heading heading{port.name, port.element};
    read_shape(input, heading);

    const Fields parameters = supported_parameters(input);
    if (!parameters.has("binary_data_size")) return read_json_elements(heading, input.array("data"));
    require(!input.has("data"), input.where(), " has both 'data' and 'binary_data_size'");
    const uint64_t size = parameters.count("binary_data_size");
    require(size <= binary_.size(), input.where(), " has a binary_data_size of ", size, ", but only ", binary_.size(),
            " bytes are left after Inference-Header-Content-Length");
    return read_binary_elements(heading, std::exchange(binary_, binary_.substr(size)).substr(0, size));
  }

  size_t unread_bytes() const { return binary_.size(); }

 private:
  void read_shape(const Fields& input, Heading& heading) {
    const json::array& sizes = input.array("shape");
    require(sizes.size() <= SPRAT_MAX_RANK, input.where(), " has more than ", SPRAT_MAX_RANK, " axes");
    size_t extent = 1;  // Takes 0 for 1, so that an empty tensor's other sizes are bounded too.
    for (const json::value& item : sizes) {
      boost::system::error_code error;
      const auto size = item.to_number<uint64_t>(error);
      require(!error, "the shape of ", input.where(), " must hold whole numbers, none negative");
      if (size > elements_left_ / extent) {
        throw Refusal(Status::too_large, "with ", input.where(), ", the request exceeds ", max_elements_, " elements");
      }
      extent *= std::max<uint64_t>(size, 1);
      heading.count *= size;
      heading.shape.push_back(static_cast<int64_t>(size));
    }
    elements_left_ -= std::min(heading.count, elements_left_);
  }

  std::string_view binary_;
  size_t max_elements_;
  size_t elements_left_;
};

Values read_inputs(const Fields& request, const std::vector<sprat::Port>& ports, InputReader reader) {
  Values inputs;
  for (const auto& [position, input] : entries_of(request.array("inputs"), ports, "input")) {
    inputs.push_back(reader.read(input, ports[position]));
  }
  for (const sprat::Port& port : ports) {
    const bool is_given = std::ranges::count(inputs, port.name, &Value::name) > 0;
    require(is_given || port.has_default, "input '", port.name, "' is missing");
  }
  require(reader.unread_bytes() == 0, reader.unread_bytes(), " bytes of binary data belong to no input");
  std::ranges::sort(inputs, {}, &Value::name);
  return inputs;
}

std::vector<WantedOutput> read_outputs(const Fields& request, const std::vector<sprat::Port>& ports, bool binary) {
  std::vector<WantedOutput> outputs;
  if (!request.has("outputs") || request.array("outputs").empty()) {
    for (size_t position = 0; position < ports.size(); ++position) {
      if (is_served(ports[position])) outputs.push_back({position, binary});
    }
    return outputs;
  }
  for (const auto& [position, output] : entries_of(request.array("outputs"), ports, "output")) {
    const Fields parameters = supported_parameters(output);
    outputs.push_back({position, parameters.has("binary_data") ? parameters.boolean("binary_data") : binary});
  }
  return outputs;
}

// As in Triton, the parameter is in microseconds, and 0 asks for nothing.
Clock::duration read_timeout(const Fields& parameters, Clock::duration longest) {
  const uint64_t asked = parameters.has("timeout") ? parameters.count("timeout") : 0;
  return asked > 0 && std::cmp_less(asked, longest / 1us) ? std::chrono::microseconds(asked) : longest;
}

}  // namespace

InferRequest read_request(const HttpRequest& http, const sprat::Model& model, const RequestLimits& limits) {
  const auto encoding = http.headers.find("content-encoding");
  if (encoding != http.headers.end() && encoding->second != "identity") {
    throw Refusal(Status::unsupported_encoding, "Content-Encoding is '", encoding->second, "'; send it uncompressed");
  }
  const std::string_view body = http.body;
  const size_t length = json_length(http);
  const json::value root = parse_json(body.substr(0, length), limits.max_json_values);
  const Fields request(root, "the request");
  const Fields parameters = supported_parameters(request);
  const bool binary = parameters.has("binary_data_output") && parameters.boolean("binary_data_output");
  return {.id = request.has("id") ? std::optional<std::string>(request.string("id")) : std::nullopt,
          .inputs = read_inputs(request, model.inputs(), InputReader(body.substr(length), limits.max_elements)),
          .outputs = read_outputs(request, model.outputs(), binary),
          .timeout = read_timeout(parameters, limits.timeout)};
}

}  // namespace server
