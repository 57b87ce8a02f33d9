// Custom operators whose shape rule and computation are Python's functions.
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <sprat/custom.hpp>

#include "runtime/python/values.hpp"

namespace sprat::python {
namespace {

// The library may copy it, call it and let go of it without the GIL.
class Callback {
 public:
  explicit Callback(nb::handle function)
      : function_(function.inc_ref().ptr(), [](PyObject* object) {
          if (!nb::is_alive()) return;
          const nb::gil_scoped_acquire gil;
          nb::handle(object).dec_ref();
        }) {}

  // Calls `work(function)` with the GIL.
  auto with(const auto& work) const {
    const nb::gil_scoped_acquire gil;
    try {
      return work(nb::handle(function_.get()));
    } catch (nb::python_error& error) {
      const std::string message = error.what();
      if (!error.matches(PyExc_Exception)) error.restore();  // A KeyboardInterrupt stays one.
      throw Error(ErrorCode::invalid, message);
    }
  }

 private:
  std::shared_ptr<PyObject> function_;
};

template <class T>
nb::object list_of(const sprat_attribute& attribute) {
  const Span items(static_cast<const T*>(attribute.data), attribute.count);
  return nb::cast(std::vector<T>(items.begin(), items.end()));
}

nb::object value_of(const Call& call, const sprat_attribute& attribute) {
  switch (attribute.kind) {
    case SPRAT_ATTRIBUTE_FLOAT:
      return nb::float_(call.real(attribute.name));
    case SPRAT_ATTRIBUTE_INT:
      return nb::int_(call.integer(attribute.name));
    case SPRAT_ATTRIBUTE_STRING:
      return text_of(call.string(attribute.name));
    case SPRAT_ATTRIBUTE_FLOATS:
      return list_of<float>(attribute);
    case SPRAT_ATTRIBUTE_INTS:
      return list_of<int64_t>(attribute);
    case SPRAT_ATTRIBUTE_STRINGS:
      return copy_of({attribute.data, Element::string, {static_cast<int64_t>(attribute.count)}}).attr("tolist")();
    default:
      return copy_of(call.tensor(attribute.name));
  }
}

// Calls `function(*inputs, **attributes)`, where `input(index)` gives each input that is not omitted.
nb::object apply(nb::handle function, const Call& call, const auto& input) {
  nb::list inputs;
  for (size_t i = 0; i < call.input_count(); ++i) inputs.append(call.has_input(i) ? input(i) : nb::none());
  nb::dict attributes;
  for (const sprat_attribute& attribute : Span(call.raw().attributes, call.raw().attribute_count)) {
    attributes[attribute.name] = value_of(call, attribute);
  }
  return function(*inputs, **attributes);
}

Types infer(nb::handle shape_rule, const Call& call) {
  const auto port = [&](size_t i) { return to_python(detail::from_c(*call.raw().input_types[i])); };
  Types types;
  for (const nb::handle type : apply(shape_rule, call, port)) {
    const nb::object element = from_module("sprat.values", "element_of")(type[0]);
    types.push_back({element_named(nb::cast<std::string>(element)), dims_from(type[1])});
  }
  return types;
}

// The function gets copies, since it may keep them.
void compute(nb::handle function, Run& run) {
  const nb::object returned = apply(function, run, [&](size_t i) { return copy_of(run.input(i)); });
  const nb::tuple results = nb::isinstance<nb::tuple>(returned) ? nb::tuple(returned) : nb::make_tuple(returned);
  for (size_t i = 0; i < std::min(results.size(), run.output_count()); ++i) {
    const Port declared = detail::from_c(*run.raw().output_types[i]);
    Borrower borrower;
    const View result = borrower.view(results[i], declared);
    if (result.element() != declared.element || result.device() != Device::cpu) {
      throw Error(ErrorCode::invalid, "output " + std::to_string(i) + " must be " + to_string(declared) +
                                          " on the CPU, not " + to_string(result));
    }
    std::copy_n(static_cast<const std::byte*>(result.data()), result.count() * size_of(result.element()),
                static_cast<std::byte*>(run.allocate(i, result.shape())));
  }
}

void add(Registry& registry, const std::string& domain, const std::string& name, const nb::callable& shape_rule,
         const nb::callable& function) {
  registry.add(
      domain, name,
      [callback = Callback(shape_rule)](const Call& call) {
        return callback.with([&](nb::handle rule) { return infer(rule, call); });
      },
      [callback = Callback(function)](Run& run) { callback.with([&](nb::handle work) { compute(work, run); }); });
}

}  // namespace

void define_registry(nb::module_& module) {
  using namespace nb::literals;
  nb::class_<Registry>(module, "Registry", "Custom operators, for the option `registry`.")
      .def(nb::init<>())
      .def("add", add, "domain"_a, "name"_a, "shape_rule"_a, "compute"_a,
           "Both functions get the node's inputs by position and its attributes by name. The rule gets ports, and "
           "gives a list of (type, shape). The other gets arrays, and gives an array or a tuple.");
}

}  // namespace sprat::python
