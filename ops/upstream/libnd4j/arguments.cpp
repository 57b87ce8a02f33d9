// Reads and checks libnd4j's arguments.
#include "ops/upstream/libnd4j/arguments.hpp"

#include <absl/strings/str_split.h>

#include <algorithm>

namespace sprat::libnd4j {

ArgumentLists::ArgumentLists(Arguments& call, std::string_view names, size_t most_floats)
    : names_(absl::StrSplit(names, ' ')),
      integers_(call.integers("iargs", Extents())),
      floats_(read_floats(call, most_floats)) {
  const int64_t required = std::ssize(names_) - std::ranges::count(names, '?');
  require(integers_.rank() >= required && integers_.size() <= names_.size(),
          "iargs has {} entries, but must be the list '{}'", integers_.size(), names);
  integers_.resize(names_.size());
  for (std::string& name : names_) std::erase(name, '?');
}

int ArgumentLists::position(std::string_view name) const {
  return static_cast<int>(std::ranges::find(names_, name) - names_.begin());
}

int64_t ArgumentLists::integer(std::string_view name) const { return integers_.at(position(name)); }

Extents ArgumentLists::per_axis(char letter, int rank, int64_t least) const {
  Extents values;
  for (int axis = 0; axis < rank; ++axis) values.push_back(integer(axis_name(letter, axis, rank), least));
  return values;
}

std::vector<float> read_floats(Arguments& call, size_t most) {
  std::vector<float> floats = call.has("targs") ? call.reals("targs") : std::vector<float>();
  require(floats.size() <= most, "targs has {} entries, but may have at most {}", floats.size(), most);
  return floats;
}

std::string axis_name(char letter, int axis, int rank) { return {letter, "DHW"[3 - rank + axis]}; }

std::string axis_names(char letter, int rank) {
  std::string names = axis_name(letter, 0, rank);
  for (int axis = 1; axis < rank; ++axis) names += " " + axis_name(letter, axis, rank);
  return names;
}

std::string base_list(int rank) {
  std::string names;
  for (const char letter : {'k', 's', 'p', 'd'}) names += axis_names(letter, rank) + " ";
  return names + "mode";
}

Mode read_mode(const ArgumentLists& arguments, bool may_be_causal) {
  return static_cast<Mode>(may_be_causal ? arguments.code("mode", {"explicit pads", "SAME", "causal"})
                                         : arguments.code("mode", {"explicit pads", "SAME"}));
}

Window read_window(const ArgumentLists& arguments, Extents kernel, Mode mode) {
  const int rank = kernel.rank();
  Window window{.kernel = std::move(kernel),
                .strides = arguments.per_axis('s', rank, 1),
                .dilations = arguments.per_axis('d', rank, 1),
                .pads_before = mode == Mode::explicit_pads ? arguments.per_axis('p', rank, 0) : Extents(rank, 0),
                .padding = mode == Mode::same ? Window::Padding::same_upper : Window::Padding::given};
  window.pads_after = window.pads_before;
  for (int axis = 0; axis < rank && mode == Mode::causal; ++axis) window.pads_before[axis] = window.span(axis) - 1;
  return window;
}

AxisOrder read_layout(const ArgumentLists& arguments, int rank) {
  const bool channels_last = arguments.code("layout", {"channels first", "channels last"}) == 1;
  return channels_last ? AxisOrder::channels_last(rank + 2) : AxisOrder::channels_first(rank + 2);
}

Border skipped(const Window& window, const Shape& image, const AxisOrder& order, std::string_view what) {
  const Shape positions = window_positions(window, image, order, what);
  Border border{Shape(window.rank(), 0), Shape(window.rank(), 0)};
  for (int i = 0; i < window.rank(); ++i) {
    // Fewer positions are left over than lie between two windows, so most strides skip none at any size.
    if (window.padding == Window::Padding::given || window.strides[i] - window.span(i) < 2) continue;
    const int axis = order.spatial_axis(i);
    const Dim covered = (positions[axis] - 1) * window.strides[i] + window.span(i);
    border.before[i] = max(floor_div(image[axis] - covered, 2), 0);
  }
  return border;
}

}  // namespace sprat::libnd4j
