// The C++ API's errors, views and tensors. Include <sprat/sprat.hpp>, which has the rest.
#pragma once

#include <sprat/sprat.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <initializer_list>
#include <limits>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace sprat {
inline namespace v1 {

enum class ErrorCode {
  invalid = SPRAT_INVALID,          // A model, input or argument breaks a rule.
  unsupported = SPRAT_UNSUPPORTED,  // It is valid, but sprat cannot run it.
  io = SPRAT_IO,                    // A file cannot be read or written.
  too_large = SPRAT_TOO_LARGE,      // A stated limit or the machine's memory is exceeded.
  internal = SPRAT_INTERNAL,        // A fault in sprat or in a library under it.
  device = SPRAT_DEVICE,            // The GPU that was asked for is missing, or has failed.
  timeout = SPRAT_TIMEOUT,          // A run's deadline has passed.
  cancelled = SPRAT_CANCELLED,      // A run's token was cancelled.
};

// What every failure throws. The message names the file, node or input, and what was expected.
class Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message) : std::runtime_error(message), code_(code) {}

  ErrorCode code() const { return code_; }

 private:
  ErrorCode code_;
};

namespace detail {

struct Destroy {
  void operator()(sprat_error* error) const { sprat_error_destroy(error); }
  void operator()(sprat_tensor* tensor) const { sprat_tensor_destroy(tensor); }
  void operator()(sprat_model* model) const { sprat_model_destroy(model); }
  void operator()(const sprat_summary* summary) const { sprat_summary_destroy(summary); }
  void operator()(const sprat_profile* profile) const { sprat_profile_destroy(profile); }
};

template <class T>
using Owned = std::unique_ptr<T, Destroy>;

inline void check(sprat_error* error) {
  if (!error) return;
  const Owned<sprat_error> owned(error);
  throw Error(static_cast<ErrorCode>(sprat_error_code(error)), sprat_error_message(error));
}

// Calls a C function whose last argument receives a new handle.
template <class T, class Function, class... Arguments>
Owned<T> make(Function function, Arguments... arguments) {
  T* handle = nullptr;
  check(function(arguments..., &handle));
  return Owned<T>(handle);
}

}  // namespace detail

// Borrowed, read-only elements: std::span<const T> for C++17.
template <class T>
class Span {
 public:
  Span() = default;
  Span(const T* data, size_t size) : data_(data), size_(size) {}
  // For arguments: a braced list lives only until the end of the call.
  Span(std::initializer_list<T> list) : Span(list.begin(), list.size()) {}
  template <class Range, class = std::enable_if_t<std::is_same_v<typename Range::value_type, T>>>
  Span(const Range& range) : Span(range.data(), range.size()) {}

  const T* data() const { return data_; }
  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  const T* begin() const { return data_; }
  const T* end() const { return data_ + size_; }
  const T& operator[](size_t index) const { return data_[index]; }

 private:
  const T* data_ = nullptr;
  size_t size_ = 0;
};

enum class Element : sprat_element {
  unknown = SPRAT_UNKNOWN,
  f16 = SPRAT_FLOAT16,
  bf16 = SPRAT_BFLOAT16,
  f32 = SPRAT_FLOAT32,
  f64 = SPRAT_FLOAT64,
  i8 = SPRAT_INT8,
  i16 = SPRAT_INT16,
  i32 = SPRAT_INT32,
  i64 = SPRAT_INT64,
  u8 = SPRAT_UINT8,
  u16 = SPRAT_UINT16,
  u32 = SPRAT_UINT32,
  u64 = SPRAT_UINT64,
  boolean = SPRAT_BOOL,
  string = SPRAT_STRING,
  // Each of these has a byte to itself, however few its bits. Signed integers are sign-extended.
  f8e4m3fn = SPRAT_FLOAT8E4M3FN,
  f8e4m3fnuz = SPRAT_FLOAT8E4M3FNUZ,
  f8e5m2 = SPRAT_FLOAT8E5M2,
  f8e5m2fnuz = SPRAT_FLOAT8E5M2FNUZ,
  f8e8m0 = SPRAT_FLOAT8E8M0,
  f6e2m3 = SPRAT_FLOAT6E2M3,
  f6e3m2 = SPRAT_FLOAT6E3M2,
  f4e2m1 = SPRAT_FLOAT4E2M1,
  i4 = SPRAT_INT4,
  i2 = SPRAT_INT2,
  u4 = SPRAT_UINT4,
  u2 = SPRAT_UINT2,
  // Containers: see View::items.
  sequence = SPRAT_SEQUENCE,
  optional = SPRAT_OPTIONAL,  // No item, or one.
  map = SPRAT_MAP,            // Two items: a vector of keys, and a vector of their values.
};

// NumPy's name: "float32", "int64", "bool".
inline std::string to_string(Element element) { return sprat_element_name(static_cast<sprat_element>(element)); }
inline size_t size_of(Element element) { return sprat_element_size(static_cast<sprat_element>(element)); }
constexpr bool is_float(Element element) {
  if (element == Element::f16 || element == Element::f32 || element == Element::f64) return true;
  return (element >= Element::bf16 && element <= Element::f8e5m2fnuz) || element == Element::f8e8m0 ||
         element == Element::f6e2m3 || element == Element::f6e3m2 || element == Element::f4e2m1;
}
constexpr bool is_container(Element element) { return element >= Element::sequence; }

template <class T>
constexpr Element element_of = [] {
  static_assert(std::is_arithmetic_v<T> && sizeof(T) <= 8, "no element has this type; for a 16-bit float, make a View");
  constexpr bool is_signed = std::is_signed_v<T>;
  if (std::is_same_v<T, bool>) return Element::boolean;
  if (std::is_floating_point_v<T> && sizeof(T) == 2)
    return std::numeric_limits<T>::digits == 8 ? Element::bf16 : Element::f16;
  if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? Element::f32 : Element::f64;
  if (sizeof(T) == 1) return is_signed ? Element::i8 : Element::u8;
  if (sizeof(T) == 2) return is_signed ? Element::i16 : Element::u16;
  if (sizeof(T) == 4) return is_signed ? Element::i32 : Element::u32;
  return is_signed ? Element::i64 : Element::u64;
}();

// Where a model or one of its steps runs, or whose memory holds an array.
enum class Device : sprat_device { cpu = SPRAT_CPU, cuda = SPRAT_CUDA };

inline std::string to_string(Device device) { return device == Device::cuda ? "cuda" : "cpu"; }

// A dense, row-major array in memory that someone else owns.
class View {
 public:
  View(const void* data, Element element, Span<int64_t> shape, Device device = Device::cpu)
      : raw_{data,
             static_cast<sprat_element>(element),
             static_cast<int32_t>(shape.size()),
             {},
             static_cast<sprat_device>(device)} {
    if (shape.size() > SPRAT_MAX_RANK) {
      throw Error(ErrorCode::too_large, "a tensor has at most " + std::to_string(SPRAT_MAX_RANK) + " axes");
    }
    std::copy(shape.begin(), shape.end(), raw_.shape);
  }
  explicit View(const sprat_view& raw) : raw_(raw) {}

  const void* data() const { return raw_.data; }
  Element element() const { return static_cast<Element>(raw_.element); }
  Device device() const { return static_cast<Device>(raw_.device); }
  int rank() const { return raw_.rank; }
  std::vector<int64_t> shape() const { return {raw_.shape, raw_.shape + raw_.rank}; }
  size_t count() const {
    size_t product = 1;
    for (int axis = 0; axis < raw_.rank; ++axis) product *= static_cast<size_t>(raw_.shape[axis]);
    return product;
  }

  // Throws unless the elements are of type T, and in the CPU's memory.
  template <class T>
  Span<T> values() const {
    if (device() != Device::cpu) throw Error(ErrorCode::invalid, "the tensor lies in a GPU's memory");
    if (element() != element_of<T>) refuse(to_string(element_of<T>));
    return Span<T>(static_cast<const T*>(raw_.data), count());  // Braces would make a list of two bools.
  }

  // Throws unless the elements are strings.
  std::vector<std::string_view> strings() const {
    if (element() != Element::string) refuse("string");
    std::vector<std::string_view> strings;
    for (const auto& [data, size] : Span(static_cast<const sprat_string*>(raw_.data), count())) {
      strings.emplace_back(data, size);
    }
    return strings;
  }

  // Throws unless this is a container.
  std::vector<View> items() const {
    if (!is_container(element())) refuse("a sequence, optional or map");
    const Span items(static_cast<const sprat_view*>(raw_.data), count());
    return std::vector<View>(items.begin(), items.end());
  }

  const sprat_view& raw() const { return raw_; }

 private:
  [[noreturn]] void refuse(const std::string& wanted) const {
    throw Error(ErrorCode::invalid, "the tensor holds " + to_string(element()) + ", not " + wanted);
  }

  sprat_view raw_;
};

// "float32[1, 3]", "sequence of 2"
inline std::string to_string(const View& view) {
  if (is_container(view.element())) return to_string(view.element()) + " of " + std::to_string(view.count());
  std::string sizes;
  for (const int64_t size : view.shape()) sizes += (sizes.empty() ? "" : ", ") + std::to_string(size);
  return to_string(view.element()) + "[" + sizes + "]";
}

template <class T>
View view(const T* data, Span<int64_t> shape, Device device = Device::cpu) {
  return {data, element_of<T>, shape, device};
}

namespace detail {

inline View filled_by(size_t count, const View& view) {
  if (view.count() == count) return view;
  throw Error(ErrorCode::invalid, std::to_string(count) + " values do not fill " + to_string(view));
}

}  // namespace detail

// Over a vector, array or span. Throws unless it has as many elements as the shape.
template <class Range, class = typename Range::value_type>
View view(const Range& range, Span<int64_t> shape) {
  return detail::filled_by(range.size(), view(range.data(), shape));
}

// A view that owns its elements, in the CPU's memory.
class Tensor : public View {
 public:
  // Converts as a C++ cast does, except that a float beyond an integer's range saturates and NaN gives 0.
  static Tensor copy(const View& view, Element element) {
    return Tensor(detail::make<sprat_tensor>(sprat_tensor_copy, &view.raw(), static_cast<sprat_element>(element)));
  }
  static Tensor copy(const View& view) { return copy(view, view.element()); }

  static Tensor of_strings(Span<std::string> values, Span<int64_t> shape) {
    std::vector<sprat_string> raw;
    for (const std::string& value : values) raw.push_back({value.data(), value.size()});
    return copy(detail::filled_by(raw.size(), View(raw.data(), Element::string, shape)));
  }
  // A sequence, optional or map of copies of the items.
  static Tensor of_items(Element container, Span<View> items) {
    if (!is_container(container)) throw Error(ErrorCode::invalid, to_string(container) + " is not a container");
    std::vector<sprat_view> raw;
    for (const View& item : items) raw.push_back(item.raw());
    return copy(View(raw.data(), container, {static_cast<int64_t>(raw.size())}));
  }

  // Reads NumPy's .npy or ONNX's .pb, as the extension says. A .pb file is taken for a tensor unless a container is
  // expected.
  static Tensor read(const std::filesystem::path& file, Element expected = Element::unknown) {
    return Tensor(detail::make<sprat_tensor>(sprat_tensor_read_as, file.c_str(), static_cast<sprat_element>(expected)));
  }

  explicit Tensor(detail::Owned<sprat_tensor> handle)
      : View(sprat_tensor_view(handle.get())), handle_(std::move(handle)) {}

  // The name in the file that it was read from, if any.
  std::string name() const { return sprat_tensor_name(handle_.get()); }

 private:
  detail::Owned<sprat_tensor> handle_;
};

// The file appears whole or not at all. Only a .pb file keeps the name, and holds any type.
inline void write(const std::filesystem::path& file, const View& view, const std::string& name = {}) {
  detail::check(sprat_tensor_write(file.c_str(), name.c_str(), &view.raw()));
}

}  // namespace v1
}  // namespace sprat
