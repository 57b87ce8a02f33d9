// Reads and checks scales and output types, and spells bias, activation and requantization.
#include "ops/upstream/megengine/types.hpp"

#include <cmath>

#include "ops/named.hpp"
#include "ops/pointwise/pointwise.hpp"
#include "ops/quantized/integer_products.hpp"
#include "ops/upstream/megengine/parameters.hpp"

namespace sprat::megengine {
namespace {

std::optional<float> read_optional_scale(Arguments& call, std::string_view name) {
  return call.has(name) ? std::optional(read_scale(call, name)) : std::nullopt;
}

Quantization read_quantization(Arguments& call, Element element, std::string_view scale, std::string_view zero_point) {
  const Quantization read{read_optional_scale(call, scale), call.integer(zero_point, 0)};
  require(!read.scale || !is_float(element), "'{}' is given, but the tensor is {}, not a quantized integer", scale,
          element);
  require(read.zero_point == 0 || (element == Element::u8 && read.scale),
          "'{}' is {}, but only quint8 has one: a uint8 tensor with '{}'", zero_point, read.zero_point, scale);
  require(read.zero_point >= 0 && read.zero_point <= 255, "'{}' is {}, but must be from 0 to 255", zero_point,
          read.zero_point);
  return read;
}

}  // namespace

Quantization read_src_quantization(Arguments& call) {
  const Element element = call[0].element();
  require(is_float(element) || element == Element::i8 || element == Element::u8,
          "src is {}, but must be a float, int8 or uint8", element);
  return read_quantization(call, element, "src_scale", "src_zero_point");
}

std::optional<Element> read_data_type(Arguments& call) {
  enum class Kind : uint8_t { floats, halves, int16, int32, unsigned_int32, requested };
  if (!call.has("data_type")) return {};
  const auto kind =
      call.choice<Kind>("data_type", {"FLOAT", "FLOAT_IO16xC32", "INT8x8x16", "INT8x8x32", "QUINT8x8x32", "INT8x8xX"});
  const bool wants_floats = kind == Kind::floats || kind == Kind::halves;
  require(wants_floats == is_float(call[0].element()), "'data_type' is '{}', so src must be {}, not {}",
          call.string("data_type"), wants_floats ? "a float" : "of 8 bits", call.stored_element(0));
  if (wants_floats || kind == Kind::requested) return {};
  return kind == Kind::int16 ? Element::i16 : Element::i32;
}

ProductTypes::ProductTypes(Arguments& call, DataType data_type)
    : stored_(call[0].element()),
      src_(read_src_quantization(call)),
      filter_(read_quantization(call, call[1].element(), "filter_scale", "filter_zero_point")),
      output_(is_integer() ? Element::i32 : stored_) {
  require(call[1].element() == stored_, "src is {} and filter is {}, but they must have one type", stored_,
          call[1].element());
  require(src_.scale.has_value() == filter_.scale.has_value(), "'src_scale' and 'filter_scale' must be given together");
  read_output(call, data_type == DataType::declared ? read_data_type(call) : std::nullopt);
}

void ProductTypes::read_output(Arguments& call, std::optional<Element> declared) {
  using enum Element;
  constexpr Element elements[] = {f32, i16, i32, i32, i8, u8};
  const std::string name = call.string("out_dtype", "");
  output_ = call.has("out_dtype")
                ? elements[call.choice("out_dtype", {"float32", "int16", "int32", "qint32", "qint8", "quint8"})]
                : declared.value_or(output_);
  require(!declared || output_ == declared, "'out_dtype' is '{}', but 'data_type' gives {}", name,
          declared.value_or(output_));
  require(is_integer() || is_float(output_), "'out_dtype' is '{}', but must be 'float32' where src is {}", name,
          stored_);
  require(!is_integer() || src_.scale || (gives_sums() && name != "qint32"),
          "'out_dtype' is '{}', which needs 'src_scale' and 'filter_scale'", name);
  out_ = read_quantization(call, output_, "out_scale", "out_zero_point");
  require(out_.scale || (output_ != i8 && output_ != u8), "'out_dtype' is '{}', which needs 'out_scale'", name);
  if (out_.scale && gives_sums()) check_sum_scale("out_scale", out_.scale);
}

void ProductTypes::check_sum_scale(std::string_view name, std::optional<float> scale) const {
  constexpr float tolerance = 1e-6F;
  require(scale.has_value() == src_.scale.has_value(), "'{}' and 'src_scale' must be given together", name);
  require(!scale || std::abs(*scale - sum_scale()) <= tolerance,
          "'{}' is {}, but must be 'src_scale' times 'filter_scale', which is {}", name, scale.value_or(0),
          sum_scale());
}

void ProductTypes::check_bias(Arguments& call, Value bias) const {
  const Element element = bias.element();
  const std::optional<float> scale = read_optional_scale(call, "bias_scale");
  require(!scale || !is_float(element), "'bias_scale' is given, but bias is {}, not qint32", element);
  if (!is_integer()) {
    require(element == stored_, "src is {} and bias is {}, but they must have one type", stored_, element);
  } else if (gives_sums() || !is_float(element)) {
    require(element == Element::i32 || (element == Element::i16 && output_ == element),
            "bias is {}, but must be int32{} where the output is {}", element, gives_sums() ? "" : " or a float",
            output_);
    check_sum_scale("bias_scale", scale);
  }
}

int64_t ProductTypes::exact_terms() const {
  return stored_ == Element::i8 ? (1 << 24) / (128 * 128) : IntegerSums::exact_terms;
}

Value ProductTypes::widened(Value x) const { return is_narrow_float(stored_) ? cast(x, Element::f32) : x; }

// The Round changes no value. It keeps passes from folding the scale into the weights, and kernels from inexact ways.
Value ProductTypes::whole(Value sums) const {
  if (!is_integer() || sums.element() == Element::i32) return sums;
  return gives_sums() ? cast(sums, Element::i32) : compute(Function::round, {sums});
}

Value ProductTypes::scaled(Value sums) const {
  if (!is_integer() || gives_sums()) return sums;
  const Value reals = cast(sums, Element::f32);
  return reals * scalar_like(reals, sum_scale());
}

Value ProductTypes::activated(Arguments& call, Value sums, Value bias) const {
  constexpr const char* activations[] = {"Identity", "Relu", "Sigmoid", "HardSwish"};
  const int mode = call.choice("nonlineMode", {"IDENTITY", "RELU", "SIGMOID", "H_SWISH"});
  require(mode <= 1 || !gives_sums(), "'nonlineMode' is '{}', but must be 'IDENTITY' or 'RELU' where the output is {}",
          call.string("nonlineMode", ""), output_);
  if (bias) check_bias(call, bias);
  sums = whole(sums);
  const auto biased = [&](Value x) { return x + cast(bias, x.element()); };
  const Value y = !bias ? scaled(sums) : is_float(bias.element()) ? biased(scaled(sums)) : scaled(biased(sums));
  return converted(apply_named(activations[mode], {y}));
}

Value ProductTypes::converted(Value y) const {
  if (is_narrow_float(output_)) return emit(Cast{.to = output_, .implied = true}, {y});
  if (!out_.scale || gives_sums()) return cast(y, output_);
  // QuantizeLinear would round halves to even.
  const Value steps = compute(Function::div_round, {y, scalar_like(y, *out_.scale)});
  const Value levels = steps + scalar_like(y, static_cast<double>(out_.zero_point));
  const double least = output_ == Element::i8 ? -128 : 0;
  return cast(emit(Pointwise{Function::clamp, least, least + 255}, {levels}), output_);
}

}  // namespace sprat::megengine
