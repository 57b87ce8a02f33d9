// Invents the inputs that a verb is not given.
#include <algorithm>
#include <cctype>
#include <numeric>
#include <random>

#include "feed.hpp"
#include "text.hpp"

namespace sprat::command {
namespace {

constexpr int64_t most_elements = int64_t{1} << 30;

using Sizes = std::map<std::string, int64_t>;

// How `--dim` refers to a free dimension.
std::string key_of(const Port& port, const Dim& dim, size_t axis) {
  return dim.name.empty() ? text("{}:{}", port.name, axis) : dim.name;
}

// The input itself or, under its name, the item that is invented for a sequence.
Port tensor_in(const Port& port) {
  Port tensor = port.element == Element::sequence ? *port.item : port;
  tensor.name = port.name;
  return tensor;
}

// An axis of an input that the model leaves free.
struct FreeAxis {
  std::string key;
  size_t position;  // Of the input.
  size_t axis;
  int64_t usual_size;
};

// One sample, of three channels and 224 pixels a side if it looks like an image, else of length 128.
int64_t usual_size(const std::vector<Dim>& shape, size_t axis) {
  if (axis == 0) return 1;
  const auto free_count = std::count_if(shape.begin() + 1, shape.end(), [](const Dim& dim) { return !dim.size; });
  if (shape.size() != 4 || free_count < 2) return 128;
  return free_count == 3 && axis == 1 ? 3 : 224;
}

std::vector<FreeAxis> free_axes(const std::vector<Port>& ports) {
  std::vector<FreeAxis> axes;
  for (size_t position = 0; position < ports.size(); ++position) {
    const std::vector<Dim> shape = tensor_in(ports[position]).shape.value_or(std::vector<Dim>());
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis].size) continue;
      axes.push_back({key_of(ports[position], shape[axis], axis), position, axis, usual_size(shape, axis)});
    }
  }
  return axes;
}

// The sizes that the given files show.
Sizes sizes_in(const Feed& given, const std::vector<FreeAxis>& axes) {
  Sizes sizes;
  for (const FreeAxis& free : axes) {
    const Tensor* tensor = given.at(free.position);
    if (tensor && !is_container(tensor->element()) && free.axis < tensor->shape().size())
      sizes.emplace(free.key, tensor->shape()[free.axis]);
  }
  return sizes;
}

// How many calls it takes to go through the `--dim` lists. Throws if one of them would have no effect.
size_t count_turns(const DimSizes& dims, const Sizes& fixed, const Sizes& all) {
  std::vector<std::string> open;
  for (const auto& [key, size] : all) {
    if (!fixed.contains(key)) open.push_back(key);
  }
  size_t turns = 1;
  for (const auto& [key, sizes] : dims) {
    if (fixed.contains(key)) fail<UsageError>("--dim {}: a file given with -i already sets it", key);
    if (!all.contains(key)) {
      fail<UsageError>("--dim {}: no such free dimension; the model has {}", key, open.empty() ? "none" : join(open));
    }
    if (sizes.size() > 1 && turns > 1 && sizes.size() != turns) fail<UsageError>("--dim lists must be equally long");
    turns = std::max(turns, sizes.size());
  }
  return turns;
}

std::vector<int64_t> shape_of(const Port& port, const Sizes& sizes) {
  if (!port.shape || port.element == Element::unknown) {
    fail("input '{}' is declared only as {}, so it cannot be invented; give it with -i", port.name, to_string(port));
  }
  std::vector<int64_t> shape;
  double count = 1;
  for (const Dim& dim : *port.shape) {
    shape.push_back(dim.size ? *dim.size : sizes.at(key_of(port, dim, shape.size())));
    count *= static_cast<double>(std::max<int64_t>(shape.back(), 1));
  }
  if (count > most_elements) fail("input '{}' is too large to invent: over {} elements", port.name, most_elements);
  return shape;
}

bool mentions(std::string name, std::string_view word) {
  std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::tolower(c); });
  return name.find(word) != std::string::npos;
}

// A decoder's mask covers its cache and its new tokens, which lie along the second axis of its first input.
void fit_mask_to_cache(const std::vector<Port>& ports, const std::vector<FreeAxis>& axes, const auto& is_set,
                       Sizes& sizes) {
  const auto of_mask = [&](const FreeAxis& free) { return mentions(ports[free.position].name, "mask"); };
  const auto past =
      std::ranges::find_if(axes, [&](const FreeAxis& free) { return !of_mask(free) && mentions(free.key, "past"); });
  if (past == axes.end() || !ports[0].shape || ports[0].shape->size() < 2) return;
  const Dim& tokens = ports[0].shape->at(1);
  const int64_t count = tokens.size ? *tokens.size : sizes.at(key_of(ports[0], tokens, 1));
  for (const FreeAxis& free : axes) {
    const auto is_elsewhere = [&](const FreeAxis& other) { return other.key == free.key && !of_mask(other); };
    if (free.axis == 0 || is_set(free.key) || mentions(free.key, "encoder")) continue;
    if (std::ranges::none_of(axes, is_elsewhere)) {
      sizes[free.key] = std::min(sizes.at(past->key), most_elements) + std::min(count, most_elements);
    }
  }
}

// Zero is a valid index into any table, but a mask or a length of zero would leave a model nothing to work on.
bool wants_ones(const Port& port) {
  return port.element == Element::boolean || mentions(port.name, "mask") || mentions(port.name, "len");
}

Tensor invent(const Port& port, const Sizes& sizes) {
  if (port.element == Element::sequence) return Tensor::of_items(port.element, {invent(tensor_in(port), sizes)});
  const std::vector<int64_t> shape = shape_of(port, sizes);
  std::vector<float> values(std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies()));
  if (port.element == Element::string) return Tensor::of_strings(std::vector<std::string>(values.size(), "1"), shape);
  if (wants_ones(port)) {
    std::ranges::fill(values, 1.0F);
  } else if (is_float(port.element) || size_of(port.element) == 1) {  // Bytes are usually pixels.
    std::minstd_rand engine;  // NOLINT(bugprone-random-generator-seed): timings should repeat.
    std::uniform_real_distribution<float> uniform(0, is_float(port.element) ? 1 : 128);
    std::ranges::generate(values, [&] { return uniform(engine); });
  }
  return Tensor::copy(view(values, shape), port.element);
}

}  // namespace

std::vector<Feed> complete_feeds(const Model& model, const Request& request) {
  const std::vector<Port>& ports = model.inputs();
  const Feed given(model, request);
  if (!given.folders().empty()) fail("{}: only `sprat run` takes a folder", given.folders()[0].path.string());
  const std::vector<FreeAxis> axes = free_axes(ports);
  const Sizes fixed = sizes_in(given, axes);
  Sizes sizes = fixed;
  for (const FreeAxis& free : axes) sizes.emplace(free.key, free.usual_size);

  std::vector<Feed> feeds(count_turns(request.dims, fixed, sizes), given);
  for (size_t turn = 0; turn < feeds.size(); ++turn) {
    for (const auto& [key, list] : request.dims) sizes[key] = list[turn % list.size()];
    const auto is_set = [&](const std::string& key) { return fixed.contains(key) || request.dims.contains(key); };
    fit_mask_to_cache(ports, axes, is_set, sizes);
    for (size_t i = 0; i < ports.size(); ++i) {
      if (!given.at(i) && !ports[i].has_default) feeds[turn].set(i, invent(ports[i], sizes));
    }
  }
  return feeds;
}

Feed single_feed(const Model& model, const Request& request) {
  const std::vector<Feed> feeds = complete_feeds(model, request);
  if (feeds.size() > 1) fail<UsageError>("--dim: this verb takes one size for each dimension");
  return feeds.front();
}

}  // namespace sprat::command
