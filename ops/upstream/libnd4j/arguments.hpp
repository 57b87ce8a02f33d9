// libnd4j's two lists of arguments, and the window that most operators start theirs with.
#pragma once

#include "ops/lowering.hpp"
#include "ops/upstream/checks.hpp"

namespace sprat::libnd4j {

// The attributes `iargs` and `targs`. Integers are read by name, and messages give their name and position.
class ArgumentLists {
 public:
  // `names` lists the integers, with spaces between. Those that end in '?' may be left off, and are then 0.
  ArgumentLists(Arguments& call, std::string_view names, size_t most_floats = 0);

  int64_t integer(std::string_view name) const;
  int64_t integer(std::string_view name, int64_t least) const { return in_range(integer(name), place(name), least); }
  int code(std::string_view name, std::initializer_list<std::string_view> meanings) const {
    return in_codes(integer(name), place(name), meanings);
  }
  // One for each of `rank` spatial axes: 's' and 2 read sH and sW.
  Extents per_axis(char letter, int rank, int64_t least) const;
  // 0 if there is none.
  float first_float() const { return floats_.empty() ? 0 : floats_.front(); }

  // "sH (iargs[2])"
  std::string place(std::string_view name) const { return text("{} (iargs[{}])", name, position(name)); }

 private:
  int position(std::string_view name) const;

  std::vector<std::string> names_;
  Extents integers_;
  std::vector<float> floats_;
};

// Throws if `targs` has more entries than that.
std::vector<float> read_floats(Arguments& call, size_t most);

// The letter followed by that of a spatial axis: "sH". The second names all axes: "sH sW".
std::string axis_name(char letter, int axis, int rank);
std::string axis_names(char letter, int rank);
// The kernel sizes, strides, pads, dilations and padding mode: "kW sW pW dW mode".
std::string base_list(int rank);

enum class Mode : uint8_t { explicit_pads, same, causal };

Mode read_mode(const ArgumentLists& arguments, bool may_be_causal = false);
// SAME becomes `same_upper`, which is the same once the positions that `skipped` gives are taken off.
Window read_window(const ArgumentLists& arguments, Extents kernel, Mode mode);
// As convolutions and pools number the layouts.
AxisOrder read_layout(const ArgumentLists& arguments, int rank);

// Where the windows leave positions over, SAME centres them, and so skips the first half of those.
Border skipped(const Window& window, const Shape& image, const AxisOrder& order, std::string_view what);

}  // namespace sprat::libnd4j
