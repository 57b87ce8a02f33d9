// Reads the `-i` files, and decides which input each one feeds.
#include "feed.hpp"

#include <algorithm>

#include "text.hpp"

namespace sprat::command {
namespace {

namespace fs = std::filesystem;

// One `-i` argument.
struct Source {
  fs::path file;
  std::optional<size_t> position;  // Among the model's inputs.
  std::optional<Tensor> tensor;    // None for an image, which is read once its input is known.
};

std::optional<size_t> find_input(const std::vector<Port>& ports, std::string_view name) {
  const auto found = std::ranges::find(ports, name, &Port::name);
  return found == ports.end() ? std::nullopt : std::optional<size_t>(found - ports.begin());
}

std::string names_of(const std::vector<Port>& ports) {
  std::vector<std::string> names;
  names.reserve(ports.size());
  for (const Port& port : ports) names.push_back(text("'{}'", port.name));
  return names.empty() ? "none" : join(names);
}

// Both a name and a file may hold '='.
Source split(const std::string& argument, const std::vector<Port>& ports) {
  const size_t first = argument.find('=');
  for (size_t at = first; at != std::string::npos; at = argument.find('=', at + 1)) {
    if (const auto position = find_input(ports, argument.substr(0, at))) return {argument.substr(at + 1), position};
  }
  std::error_code ignored;
  if (first != std::string::npos && !fs::exists(argument, ignored)) {
    fail("{}: no such file, and no input '{}'; the model has {}", argument, argument.substr(0, first), names_of(ports));
  }
  return {argument};
}

Source read_source(const std::string& argument, const std::vector<Port>& ports) {
  Source source = split(argument, ports);
  if (is_image(source.file)) return source;
  const Tensor& tensor = source.tensor.emplace(Tensor::read(source.file));
  if (!source.position && !tensor.name().empty()) source.position = find_input(ports, tensor.name());
  return source;
}

// Gives the nameless files the open inputs, in order. An input with a default takes only a file that can be spared.
void place_by_position(std::vector<Source>& sources, const std::vector<Port>& ports) {
  std::vector<bool> taken(ports.size());
  std::vector<Source*> nameless;
  for (Source& source : sources) {
    if (source.position) {
      taken[*source.position] = true;
    } else {
      nameless.push_back(&source);
    }
  }
  int64_t spare = std::ssize(nameless);
  for (size_t i = 0; i < ports.size(); ++i) spare -= !taken[i] && !ports[i].has_default ? 1 : 0;
  auto next = nameless.begin();
  for (size_t i = 0; i < ports.size() && next != nameless.end(); ++i) {
    if (!taken[i] && (!ports[i].has_default || spare-- > 0)) (*next++)->position = i;
  }
}

}  // namespace

Feed::Feed(const Model& model, const Request& request) : ports_(&model.inputs()), tensors_(ports_->size()) {
  std::vector<Source> sources;
  sources.reserve(request.inputs.size());
  for (const std::string& argument : request.inputs) sources.push_back(read_source(argument, *ports_));
  place_by_position(sources, *ports_);
  for (auto& [file, position, tensor] : sources) {
    if (!position) fail("{}: no input is left for it; the model has {}", file.string(), names_of(*ports_));
    const Port& port = (*ports_)[*position];
    if (at(*position)) fail("{}: input '{}' is given twice", file.string(), port.name);
    set(*position, tensor ? std::move(*tensor) : image_to_tensor(read_image(file), port, request.image));
  }
}

void Feed::set(size_t position, Tensor tensor) { tensors_[position] = std::make_shared<Tensor>(std::move(tensor)); }

std::vector<Input> Feed::inputs() const {
  std::vector<Input> inputs;
  for (size_t i = 0; i < tensors_.size(); ++i) {
    if (at(i)) inputs.emplace_back((*ports_)[i].name, *at(i));
  }
  return inputs;
}

std::string Feed::describe() const {
  std::vector<std::string> parts;
  for (size_t i = 0; i < tensors_.size(); ++i) {
    if (at(i)) parts.push_back(text("{} {}", (*ports_)[i].name, to_string(*at(i))));
  }
  return parts.empty() ? "none" : join(parts);
}

}  // namespace sprat::command
