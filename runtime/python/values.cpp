#include "runtime/python/values.hpp"

#include <nanobind/ndarray.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#include <numpy/arrayobject.h>

#include <cstring>

namespace sprat::python {
namespace {

using Code = nb::dlpack::dtype_code;

// An element type that NumPy has itself.
struct Native {
  Element element;
  int numpy;
  char kind;
  Code dlpack;
  size_t size;
};

constexpr Native natives[] = {
    {Element::f32, NPY_FLOAT32, 'f', Code::Float, 4}, {Element::i64, NPY_INT64, 'i', Code::Int, 8},
    {Element::i32, NPY_INT32, 'i', Code::Int, 4},     {Element::u8, NPY_UINT8, 'u', Code::UInt, 1},
    {Element::boolean, NPY_BOOL, 'b', Code::Bool, 1}, {Element::f16, NPY_FLOAT16, 'f', Code::Float, 2},
    {Element::f64, NPY_FLOAT64, 'f', Code::Float, 8}, {Element::i8, NPY_INT8, 'i', Code::Int, 1},
    {Element::i16, NPY_INT16, 'i', Code::Int, 2},     {Element::u16, NPY_UINT16, 'u', Code::UInt, 2},
    {Element::u32, NPY_UINT32, 'u', Code::UInt, 4},   {Element::u64, NPY_UINT64, 'u', Code::UInt, 8},
};

// Null if there is none.
const Native* find_native(const auto& is_it) {
  const Native* found = std::ranges::find_if(natives, is_it);
  return found == std::end(natives) ? nullptr : found;
}

const Native* native_of(Element element) {
  return find_native([&](const Native& each) { return each.element == element; });
}

PyArrayObject* as_array(nb::handle array) { return reinterpret_cast<PyArrayObject*>(array.ptr()); }

Span<int64_t> shape_of(PyArrayObject* array) { return {PyArray_DIMS(array), static_cast<size_t>(PyArray_NDIM(array))}; }

// By kind and size, since `long` and `long long` have different numbers.
const Native* native_of(PyArrayObject* array) {
  if (PyArray_ISUSERDEF(array)) return nullptr;
  return find_native([&](const Native& each) {
    return each.kind == PyArray_DESCR(array)->kind && each.size == PyArray_ITEMSIZE(array);
  });
}

nb::object checked(PyObject* made) { return made ? nb::steal(made) : throw nb::python_error(); }

// Over `data`, if given. Elements that NumPy lacks are unsigned integers of their size.
nb::object new_array(const View& like, const void* data = nullptr, const int64_t* byte_strides = nullptr) {
  const Native* native = native_of(like.element());
  const int type = native                              ? native->numpy
                   : like.element() == Element::string ? NPY_OBJECT
                   : size_of(like.element()) == 2      ? NPY_UINT16
                                                       : NPY_UINT8;
  return checked(PyArray_New(&PyArray_Type, like.rank(), like.raw().shape, type, byte_strides, const_cast<void*>(data),
                             0, data ? NPY_ARRAY_WRITEABLE : 0, nullptr));
}

nb::object with_dtype(nb::object array, Element element) {
  return native_of(element) ? array : from_module("sprat.values", "from_bits")(array, to_string(element));
}

Element element_of_dlpack(nb::dlpack::dtype type) {
  const auto is = [&](Code code, size_t size) {
    return type == nb::dlpack::dtype{static_cast<uint8_t>(code), static_cast<uint8_t>(8 * size), 1};
  };
  if (is(Code::Bfloat, 2)) return Element::bf16;
  if (const Native* native = find_native([&](const Native& each) { return is(each.dlpack, each.size); })) {
    return native->element;
  }
  throw Error(ErrorCode::invalid, "sprat takes no elements of DLPack's type " + std::to_string(type.code) + " with " +
                                      std::to_string(type.bits) + " bits");
}

bool is_dense(const nb::ndarray<nb::ro>& tensor) {
  int64_t dense_stride = 1;
  for (size_t axis = tensor.ndim(); axis-- > 0; dense_stride *= static_cast<int64_t>(tensor.shape(axis))) {
    if (tensor.shape(axis) != 1 && tensor.stride(axis) != dense_stride) return tensor.size() == 0;
  }
  return true;
}

nb::object copy_of_strings(const View& view) {
  nb::object array = new_array(view);
  auto* slot = static_cast<PyObject**>(PyArray_DATA(as_array(array)));
  for (const std::string_view string : view.strings()) *slot++ = text_of(string).release().ptr();
  return array;
}

nb::object copy_of_items(const View& container) {
  nb::list items;
  for (const View& item : container.items()) items.append(copy_of(item));
  if (container.element() == Element::sequence) return items;
  if (container.element() == Element::optional) return items.empty() ? nb::none() : nb::object(items[0]);
  const nb::list keys(items[0].attr("tolist")());
  const nb::list values(items[1].attr("tolist")());
  nb::dict map;
  for (size_t i = 0; i < keys.size(); ++i) map[keys[i]] = values[i];
  return map;
}

}  // namespace

void import_numpy() {
  if (PyArray_ImportNumPyAPI() < 0) throw nb::python_error();
}

Element element_named(std::string_view name) {
  for (sprat_element number = SPRAT_FLOAT32; number <= SPRAT_MAP; ++number) {
    if (sprat_element_size(number) > 0 && name == sprat_element_name(number)) return static_cast<Element>(number);
  }
  throw Error(ErrorCode::invalid, "there is no element type '" + std::string(name) + "'");
}

nb::object text_of(std::string_view bytes) {
  return checked(PyUnicode_DecodeUTF8(bytes.data(), bytes.size(), "surrogateescape"));
}

bool is_array(nb::handle value) { return PyArray_Check(value.ptr()); }

View Borrower::view(nb::handle value, const Port& declared) {
  if (is_array(value)) {
    if (const Native* native = native_of(as_array(value))) return view_of_array(value, native->element);
  } else if (nb::hasattr(value, "__dlpack__")) {
    // PyTorch exports a lazily negated view without its sign.
    return view_of_dlpack(nb::hasattr(value, "resolve_neg") ? value.attr("resolve_neg")() : nb::borrow(value));
  }
  const nb::object plain = from_module("sprat.values", "to_plain")(value, to_python(declared));
  const Element element = element_named(nb::cast<std::string>(plain[0]));
  const nb::object contents = plain[1];
  if (is_container(element)) return view_of_items(contents, element, declared);
  return element == Element::string ? view_of_strings(contents) : view_of_array(contents, element);
}

View Borrower::view_of_array(nb::handle array, Element element) {
  PyArrayObject* given = as_array(array);
  const nb::object& dense =
      keep(PyArray_ISCARRAY_RO(given)
               ? nb::borrow(array)
               : checked(PyArray_FromArray(given, PyArray_DescrFromType(PyArray_TYPE(given)), NPY_ARRAY_CARRAY_RO)));
  return {PyArray_DATA(as_array(dense)), element, shape_of(given)};
}

// Of a dense array of `bytes` objects that nobody else has.
View Borrower::view_of_strings(nb::handle array) {
  PyArrayObject* objects = as_array(keep(nb::borrow(array)));
  auto& strings = keep(std::vector<sprat_string>());
  for (PyObject* object : Span(static_cast<PyObject**>(PyArray_DATA(objects)), PyArray_SIZE(objects))) {
    const auto bytes = nb::cast<nb::bytes>(nb::handle(object));
    strings.push_back({bytes.c_str(), bytes.size()});
  }
  return {strings.data(), Element::string, shape_of(objects)};
}

View Borrower::view_of_items(nb::handle items, Element container, const Port& declared) {
  auto& views = keep(std::vector<sprat_view>());
  for (const nb::handle item : items) {
    const bool is_keys = container == Element::map && views.empty();
    views.push_back(view(item, is_keys         ? Port{.element = declared.key}
                               : declared.item ? *declared.item
                                               : Port())
                        .raw());
  }
  return {views.data(), container, {std::ssize(views)}};
}

View Borrower::view_of_dlpack(nb::handle value) {
  auto& tensor = keep(nb::ndarray<nb::ro>());
  // The second try lets the value say what is wrong.
  if (!nb::try_cast(value, tensor) && !nb::try_cast(value.attr("__dlpack__")(), tensor)) {
    throw Error(ErrorCode::invalid, "its DLPack capsule is bad");
  }
  const Element element = element_of_dlpack(tensor.dtype());
  const Span shape(tensor.shape_ptr(), tensor.ndim());
  if (tensor.device_type() == nb::device::cuda::value) {
    if (!is_dense(tensor)) throw Error(ErrorCode::invalid, "a tensor in a GPU's memory must be contiguous");
    return {tensor.data(), element, shape, Device::cuda};
  }
  if (tensor.device_type() != nb::device::cpu::value && tensor.device_type() != nb::device::cuda_host::value) {
    throw Error(ErrorCode::unsupported, "it lies on DLPack's device type " + std::to_string(tensor.device_type()));
  }
  const View view(tensor.data(), element, shape);
  int64_t byte_strides[SPRAT_MAX_RANK];
  for (size_t axis = 0; axis < tensor.ndim(); ++axis) byte_strides[axis] = tensor.stride(axis) * tensor.itemsize();
  return view_of_array(new_array(view, tensor.data(), byte_strides), element);
}

nb::object adopt(Tensor tensor) {
  const Element element = tensor.element();
  if (element == Element::string || is_container(element)) return copy_of(tensor);
  nb::object array = new_array(tensor, tensor.data());
  nb::capsule owner(new Tensor(std::move(tensor)), [](void* owned) noexcept { delete static_cast<Tensor*>(owned); });
  if (PyArray_SetBaseObject(as_array(array), owner.release().ptr()) < 0) throw nb::python_error();
  return with_dtype(std::move(array), element);
}

nb::object copy_of(const View& view) {
  if (view.element() == Element::string) return copy_of_strings(view);
  if (is_container(view.element())) return copy_of_items(view);
  nb::object array = new_array(view);
  if (view.count() > 0) std::memcpy(PyArray_DATA(as_array(array)), view.data(), view.count() * size_of(view.element()));
  return with_dtype(std::move(array), view.element());
}

}  // namespace sprat::python
