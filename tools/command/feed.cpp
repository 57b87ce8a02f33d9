// Reads the `-i` files and `--text` strings, and decides which input each one feeds.
#include "feed.hpp"

#include <algorithm>
#include <set>

#include "files.hpp"
#include "text.hpp"

namespace sprat::command {
namespace {

namespace fs = std::filesystem;

// One `-i` argument.
struct Source {
  fs::path file;
  std::optional<size_t> position;  // Among the model's inputs.
  std::optional<Tensor> tensor;    // None if it must wait to be read until its input is known.
  bool is_folder = false;
  bool is_named = false;
};

// The input that "NAME=REST" names, if any, and the rest. Both may hold '='.
std::pair<std::optional<size_t>, std::string> split(const std::string& argument, const std::vector<Port>& ports) {
  for (size_t at = argument.find('='); at != std::string::npos; at = argument.find('=', at + 1)) {
    if (const auto position = find_input(ports, argument.substr(0, at))) return {position, argument.substr(at + 1)};
  }
  return {std::nullopt, argument};
}

// How a file for this input is read.
Element kind_of(const Port& port) { return is_container(port.element) ? port.element : Element::unknown; }

// Looks for an input's name in the file. A .pb file does not say what kind of value it holds, so each is tried.
void read_if_named(Source& source, const std::vector<Port>& ports) {
  std::set<Element> kinds;
  for (const Port& port : ports) kinds.insert(kind_of(port));
  for (const Element kind : kinds) {
    try {
      Tensor tensor = Tensor::read(source.file, kind);
      const auto position = tensor.name().empty() ? std::nullopt : find_input(ports, tensor.name());
      if (kinds.size() > 1 && (!position || kind_of(ports[*position]) != kind)) continue;
      source.position = position;
      source.tensor = std::move(tensor);
      return;
    } catch (const Error&) {
      if (kinds.size() == 1) throw;
    }
  }
}

Source read_source(const std::string& argument, const std::vector<Port>& ports) {
  const auto [position, file] = split(argument, ports);
  std::error_code ignored;
  Source source{file, position, std::nullopt, fs::is_directory(file, ignored), position.has_value()};
  if (position || source.is_folder) return source;
  if (const size_t equals = file.find('='); equals != std::string::npos && !fs::exists(file, ignored)) {
    fail("{}: no such file, and no input '{}'; the model has {}", file, file.substr(0, equals), names_of(ports));
  }
  if (!is_image(source.file)) read_if_named(source, ports);
  return source;
}

// An input that is a vector of bytes takes a picture still encoded, for an ImageDecoder.
Tensor read_for(const Port& port, const fs::path& file, const ImageOptions& options) {
  constexpr size_t most_encoded_bytes = size_t{1} << 30;
  if (!is_image(file)) return Tensor::read(file, kind_of(port));
  const bool is_encoded = port.element == Element::u8 && port.shape && port.shape->size() == 1;
  if (!is_encoded) return image_to_tensor(read_image(file), port, options);
  const std::string bytes = read_file(file, most_encoded_bytes);
  return Tensor::copy(View(bytes.data(), Element::u8, {std::ssize(bytes)}));
}

[[noreturn]] void refuse_second(const fs::path& file, const Port& port) {
  fail("{}: input '{}' is given twice", file.string(), port.name);
}

// The strings of each input that `--text` feeds.
std::map<size_t, std::vector<std::string>> group_texts(const std::vector<std::string>& arguments,
                                                       const std::vector<Port>& ports) {
  const size_t first = std::ranges::find(ports, Element::string, &Port::element) - ports.begin();
  std::map<size_t, std::vector<std::string>> groups;
  for (const std::string& argument : arguments) {
    const auto [position, string] = split(argument, ports);
    if (!position && first == ports.size()) fail("--text: no input is of strings; the model has {}", names_of(ports));
    groups[position.value_or(first)].push_back(string);
  }
  return groups;
}

// The first free axis takes what the fixed ones leave, and other free axes have size 1.
Tensor strings_for(const Port& port, const std::vector<std::string>& strings) {
  std::vector<int64_t> shape;
  std::optional<size_t> free_axis;
  int64_t left = std::ssize(strings);
  for (const Dim& dim : port.shape.value_or(std::vector<Dim>(1))) {
    if (!dim.size && !free_axis) free_axis = shape.size();
    const int64_t size = shape.emplace_back(dim.size.value_or(1));
    left = size > 0 && left % size == 0 ? left / size : 0;
  }
  if (left == 0 || (left > 1 && !free_axis)) {
    fail("--text: {} strings do not fill input '{}', which is {}", strings.size(), port.name, to_string(port));
  }
  if (free_axis) shape[*free_axis] = left;
  return Tensor::of_strings(strings, shape);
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

Feed::Feed(const std::vector<Port>& ports, const Request& request) : ports_(&ports), tensors_(ports.size()) {
  std::vector<Source> sources;
  sources.reserve(request.inputs.size());
  for (const std::string& argument : request.inputs) sources.push_back(read_source(argument, *ports_));
  for (const auto& [position, strings] : group_texts(request.texts, *ports_)) {
    sources.push_back({"--text", position, strings_for((*ports_)[position], strings)});
  }
  place_by_position(sources, *ports_);
  for (auto& [file, position, tensor, is_folder, is_named] : sources) {
    if (!position) fail("{}: no input is left for it; the model has {}", file.string(), names_of(*ports_));
    if (is_fed(*position)) refuse_second(file, (*ports_)[*position]);
    if (is_folder) {
      folders_.push_back({file, *position, is_named});
    } else {
      set(*position, tensor ? std::move(*tensor) : read_for((*ports_)[*position], file, request.image));
      files_.push_back(file);
    }
  }
}

void Feed::read(size_t position, const fs::path& file, const ImageOptions& options) {
  if (at(position)) refuse_second(file, (*ports_)[position]);
  set(position, read_for((*ports_)[position], file, options));
}

bool Feed::is_fed(size_t position) const {
  return at(position) || std::ranges::count(folders_, position, &InputFolder::position) > 0;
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
  if (constexpr size_t most = 12; parts.size() > most) {  // A decoder has two for each layer.
    parts[most - 1] = text("and {} more", parts.size() - (most - 1));
    parts.resize(most);
  }
  return parts.empty() ? "none" : join(parts);
}

}  // namespace sprat::command
