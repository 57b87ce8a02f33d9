#include "tests/runtime/random_graph.hpp"

#include <cmath>
#include <numeric>

#include "ops/matmul.hpp"
#include "ops/movement.hpp"
#include "ops/reduce.hpp"
#include "ops/rules.hpp"
#include "ops/shapes.hpp"

namespace sprat::test {
namespace {

constexpr int64_t free_size = 12;  // At most.

int64_t at_its_largest(const Dim& size) {
  return size.evaluate([](const Dim&) { return free_size; });
}

Attribute listed(const Extents& list) { return std::vector(list.begin(), list.end()); }

// One layer. It throws if it does not fit the values that it picks.
class Layer {
 public:
  Layer(Builder& b, const Values& earlier, Values& shared_weights, uint64_t gene)
      : b_(b), earlier_(earlier), shared_weights_(shared_weights), random_(gene) {}

  Value make() {
    constexpr std::array makers{&Layer::conv,      &Layer::conv,     &Layer::conv,    &Layer::transposed_conv,
                                &Layer::linear,    &Layer::linear,   &Layer::affine,  &Layer::affine,
                                &Layer::activate,  &Layer::activate, &Layer::combine, &Layer::combine,
                                &Layer::normalize, &Layer::attend,   &Layer::permute, &Layer::regroup,
                                &Layer::cut,       &Layer::join,     &Layer::pad,     &Layer::pool,
                                &Layer::resize,    &Layer::fold,     &Layer::pick};
    return escaping((this->*makers[random_.between(0, makers.size() - 1)])(any()));
  }

 private:
  bool rarely() { return random_.chance(0.08); }
  int axis_of(Value x) { return static_cast<int>(random_.between(0, std::max(x.rank(), 1) - 1)); }
  double nearly(double number) { return rarely() ? number * 1.02 : number; }
  Value any() { return random_.chance(0.7) ? earlier_.back() : earlier_[random_.between(0, std::ssize(earlier_) - 1)]; }

  // A value inside a pattern may also be an output.
  Value escaping(Value x) { return random_.chance(0.05) ? b_.output(x) : x; }

  static int64_t size_of(Value x, int64_t axis) {
    require(x.fact().dim(axis).is_known(), "the size is free");
    return x.fact().dim(axis).value();
  }

  Value numbers(const Extents& extents, double low = -1, double high = 1) {
    return b_.graph().constant(random_.tensor(extents, low, high));
  }

  Value weights(const Extents& extents, int64_t terms) {
    const auto known = std::ranges::find(shared_weights_, Shape(extents), &Value::shape);
    if (known != shared_weights_.end() && random_.chance(0.5)) return *known;
    const double reach = std::sqrt(3.0 / static_cast<double>(std::max<int64_t>(terms, 1)));
    return shared_weights_.emplace_back(numbers(extents, -reach, reach));
  }

  // It broadcasts to `x`, mostly along one axis.
  Value operand_for(Value x, double low = -1, double high = 1) {
    Extents extents(x.rank(), 1);
    for (int64_t count = random_.one_of({0, 1, 1, 1, 2}); count > 0 && x.rank() > 0; --count) {
      const int axis = random_.one_of({std::min(1, x.rank() - 1), x.rank() - 1, axis_of(x)});
      if (x.shape()[axis].is_known()) extents[axis] = size_of(x, axis);
    }
    while (!extents.empty() && extents[0] == 1 && random_.chance(0.6)) extents.erase(extents.begin());
    return numbers(rarely() ? joined({1}, extents) : extents, low, high);
  }

  Extents each_spatial(Value x, std::initializer_list<int> choices, int times = 1) {
    require(x.rank() >= 3 && x.rank() <= 5, "no image");
    Extents list((x.rank() - 2) * times);
    std::ranges::generate(list, [&] { return random_.one_of(choices); });
    return random_.chance(0.7) ? Extents(list.size(), list[0]) : list;
  }

  Value conv(Value x) {
    const int64_t channels = size_of(x, 1);
    const int64_t groups = random_.one_of<int64_t>({1, 1, 1, channels, channels % 2 == 0 ? 2 : 1});
    const int64_t filters = random_.chance(0.5) ? channels : groups * random_.one_of({1, 2, groups == 1 ? 32 : 3, 5});
    const Extents kernel = each_spatial(x, {1, 1, 3, 3, 3, 2, 5});
    Extents pads = joined(kernel, kernel);
    for (int64_t& pad : pads) pad = random_.chance(0.9) ? pad / 2 : random_.between(0, 2);
    require(groups > 0, "no channels");
    Values inputs{x, weights(joined({filters, channels / groups}, kernel), channels / groups * count_of(kernel))};
    if (random_.chance(0.6)) inputs.push_back(numbers({filters}));
    return b_.call("Conv", inputs,
                   {{"group", groups},
                    {"pads", listed(pads)},
                    {"strides", listed(each_spatial(x, {1, 1, 1, 2}))},
                    {"dilations", listed(each_spatial(x, {1, 1, 1, 1, 2}))}});
  }

  Value transposed_conv(Value x) {
    const int64_t channels = size_of(x, 1);
    const int64_t groups = random_.chance(0.3) ? std::max<int64_t>(channels, 1) : 1;
    const Extents extents =
        joined({channels, groups > 1 ? 1 : random_.one_of({1, 8, 19})}, each_spatial(x, {1, 2, 3, 4}));
    return b_.call("ConvTranspose", {x, weights(extents, 2 * channels / groups)},
                   {{"group", groups},
                    {"strides", listed(each_spatial(x, {1, 2, 2}))},
                    {"pads", listed(each_spatial(x, {0, 0, 1}, 2))}});
  }

  Value linear(Value x) {
    const int64_t depth = size_of(x, -1);
    const int64_t columns = random_.one_of<int64_t>({depth, depth, 1, 7, 64, 100});
    const Value matrix =
        random_.chance(0.3) ? transpose(weights({columns, depth}, depth), {1, 0}) : weights({depth, columns}, depth);
    const Value y = b_.call("MatMul", {x, matrix});
    return random_.chance(0.6) ? escaping(y) + numbers({columns}) : y;
  }

  Value affine(Value x) {
    switch (random_.between(0, 5)) {
      case 0:
        return x * operand_for(x);
      case 1:
        return operand_for(x) + x;
      case 2:
        return x / operand_for(x, 0.5, 2);
      case 3:
        return random_.chance(0.5) ? x - operand_for(x) : operand_for(x) - x;
      case 4:
        return random_.chance(0.5) ? x * operand_for(x, 1, 1) : x + operand_for(x, 0, 0);
      default: {
        const Extents channels{size_of(x, 1)};
        return b_.call("BatchNormalization",
                       {x, numbers(channels), numbers(channels), numbers(channels), numbers(channels, 0.5, 2)});
      }
    }
  }

  Value activate(Value x) {
    const auto own = [&] { return rarely() ? any() : x; };
    switch (random_.between(0, 5)) {
      case 0:
        return own() * escaping(apply(Function::sigmoid, x));
      case 1: {
        const Value gate = escaping(apply(Function::erf, x / nearly(std::sqrt(2.0)))) + nearly(1);
        return random_.chance(0.5) ? own() * gate * nearly(0.5) : own() * (gate * nearly(0.5));
      }
      case 2: {
        const Value cubic = x + compute(Function::pow, {own(), b_.number(3)}) * nearly(0.044715);
        return x * nearly(0.5) * (apply(Function::tanh, escaping(cubic) * nearly(0.797885)) + 1);
      }
      case 3:
        return own() * b_.call("HardSigmoid", {x}, {{"alpha", random_.one_of({0.2F, 1.0F / 6})}});
      case 4:
        return clip(x, b_.number(random_.one_of({0.0, -0.5})),
                    rarely() ? Value() : b_.number(random_.one_of({6.0, 0.3})));
      default:
        return b_.call(random_.one_of({"Relu", "Relu", "Relu", "Tanh", "LeakyRelu", "Abs", "Neg", "Softplus"}), {x});
    }
  }

  Value combine(Value x) {
    Values fitting;
    std::ranges::copy_if(earlier_, std::back_inserter(fitting),
                         [&](Value other) { return other.shape() == x.shape(); });
    const Value y = rarely() ? any() : fitting[random_.between(0, std::ssize(fitting) - 1)];
    if (rarely()) return compute(Function::where, {compute(Function::less, {operand_for(x), b_.number(0)}), x, y});
    return compute(random_.one_of({Function::add, Function::add, Function::mul, Function::sub, Function::max}),
                   random_.chance(0.5) ? Values{x, y} : Values{y, x});
  }

  Value normalize(Value x) {
    const int axis = random_.chance(0.7) ? x.rank() - 1 : axis_of(x);
    const auto mean = [&](Value of) { return reduce(Reduce::Kind::mean, of, {rarely() ? axis_of(x) : axis}); };
    const Value centred = random_.chance(0.6) ? x - escaping(mean(x)) : x;
    const Value root = apply(Function::sqrt, mean(compute(Function::pow, {centred, b_.number(2)})) + 0.01);
    const Value y = random_.chance(0.5) ? (rarely() ? x : centred) / escaping(root) : centred * (b_.number(1) / root);
    return random_.chance(0.6) ? y * operand_for(y) + operand_for(y) : y;
  }

  Value attend(Value x) {
    require_least_rank(x.fact(), 2, "the input");
    Extents swapped = all_axes(x.rank());
    std::iter_swap(swapped.rbegin(), swapped.rbegin() + 1);
    const auto projected = [&] { return random_.chance(0.5) ? x : x * operand_for(x); };
    const int64_t scaled = random_.between(0, 3);
    const Value queries = scaled == 0 ? projected() * 0.3 : projected();
    const Value keys = transpose(projected(), swapped);
    Value scores = escaping(emit(MatMul{}, {queries, scaled == 1 ? keys * 0.3 : keys}));
    if (scaled == 2) scores = scores / 3;
    if (random_.chance(0.4)) scores = scores + operand_for(scores, -5, 0);
    const Value shares = b_.call("Softmax", {scores}, {{"axis", int64_t{rarely() ? -2 : -1}}});
    return emit(MatMul{}, {escaping(shares), projected()});
  }

  Value permute(Value x) {
    Extents axes = all_axes(x.rank());
    for (int i = x.rank() - 1; i > 0; --i) std::swap(axes[i], axes[random_.between(0, i)]);
    return transpose(x, axes);
  }

  Value regroup(Value x) {
    require_least_rank(x.fact(), 1, "the input");
    Shape shape = x.shape();
    const int axis = axis_of(x);
    if (random_.chance(0.5) && axis > 0) {
      shape[axis - 1] = shape[axis - 1] * shape[axis];
      shape.erase(shape.begin() + axis);
    } else {
      const int64_t parts = shape[axis].is_known() ? std::gcd(size_of(x, axis), random_.between(1, 4)) : 1;
      shape[axis] = floor_div(shape[axis], parts);
      shape.insert(shape.begin() + axis + random_.between(0, 1), parts);
    }
    return reshape(x, shape);
  }

  Value cut(Value x) {
    const int64_t step = random_.one_of({1, 1, 1, 2, -1});
    const int64_t start = step > 0 ? random_.one_of({0, 0, 1, 4, -1, -2}) : -1;
    const int64_t end = step > 0 ? random_.one_of({1000, 1000, 1000, -1, 1, 8}) : -1000;
    return b_.call("Slice", {x, b_.list({start}), b_.list({end}), b_.list({axis_of(x)}), b_.list({step})});
  }

  Value join(Value x) {
    const int axis = random_.chance(0.6) ? 1 : axis_of(x);
    Values parts{x};
    for (const Value other : earlier_) {
      bool fits = other.rank() == x.rank() && parts.size() < 4 && random_.chance(0.6);
      for (int i = 0; fits && i < x.rank(); ++i) fits = i == axis || other.shape()[i] == x.shape()[i];
      if (fits) parts.insert(random_.chance(0.5) ? parts.begin() : parts.end(), other);
    }
    return b_.call("Concat", parts, {{"axis", int64_t{axis}}});
  }

  Value pad(Value x) {
    Extents pads(2 * x.rank());
    for (int i = 0; i < pads.rank(); ++i)
      pads[i] = i % x.rank() >= 2 || rarely() ? random_.one_of({0, 1, 1, 2, -1}) : 0;
    return b_.call("Pad", {x, b_.list(pads), b_.number(rarely() ? 1 : 0)},
                   {{"mode", std::string(random_.one_of({"constant", "constant", "constant", "edge", "reflect"}))}});
  }

  Value pool(Value x) {
    return b_.call(random_.one_of({"MaxPool", "AveragePool"}), {x},
                   {{"kernel_shape", listed(each_spatial(x, {2, 3, 3}))},
                    {"strides", listed(each_spatial(x, {1, 2}))},
                    {"pads", listed(each_spatial(x, {0, 1}, 2))},
                    {"ceil_mode", random_.between(0, 1)}});
  }

  Value resize(Value x) {
    const Extents factors = joined({1, 1}, each_spatial(x, {1, 2, 2}));
    const Tensor scales = Tensor::of({x.rank()}, std::vector<float>(factors.begin(), factors.end()));
    return b_.call("Resize", {x, {}, b_.graph().constant(scales)},
                   {{"mode", std::string(random_.one_of({"nearest", "linear"}))}});
  }

  // As in squeeze-excite, the result may scale the input.
  Value fold(Value x) {
    const Extents axes = x.rank() > 2 && random_.chance(0.6) ? spatial(all_axes(x.rank())) : Extents{axis_of(x)};
    const Value folded = reduce(random_.one_of({Reduce::Kind::mean, Reduce::Kind::mean, Reduce::Kind::max}), x, axes);
    return random_.chance(0.6) ? x * apply(Function::sigmoid, folded) : folded;
  }

  Value pick(Value x) {
    const Value indices = random_.chance(0.5) ? b_.integer(random_.one_of({0, -1}))
                                              : b_.list({0, random_.between(-1, 1), random_.between(0, 2)});
    return b_.call("Gather", {x, indices}, {{"axis", int64_t{axis_of(x)}}});
  }

  Builder& b_;
  const Values& earlier_;
  Values& shared_weights_;
  Random random_;
};

// The reference must run it in a moment.
bool is_modest(Value x) {
  constexpr int64_t most_elements = 20'000;
  constexpr int64_t longest_axis = 200;
  const auto is_short = [](const Dim& size) { return at_its_largest(size) <= longest_axis; };
  return x.rank() <= 5 && std::ranges::all_of(x.shape(), is_short) &&
         at_its_largest(x.shape().count()) <= most_elements;
}

}  // namespace

Genes Genes::from(uint64_t seed) {
  Random random(seed);
  const auto gene = [&] { return static_cast<uint64_t>(random.between(0, std::numeric_limits<int64_t>::max())); };
  Genes genes{gene(), std::vector<uint64_t>(random.between(2, 12))};
  std::ranges::generate(genes.layers, gene);
  return genes;
}

RandomGraph::RandomGraph(const Genes& genes) {
  Builder b;
  Random random(genes.inputs);
  const auto size = [&](int64_t fixed) { return random.chance(0.25) ? Dim::symbol() : Dim(fixed); };
  const int64_t channels = random.one_of({1, 3, 4, 8, 16, 17, 32, 64});
  Shape shape{size(random.between(1, 2)), size(random.between(1, 16))};
  if (random.chance(0.6)) shape.push_back(size(random.between(1, 16)));
  shape.insert(shape.rank() == 3 || random.chance(0.3) ? shape.begin() + 1 : shape.end(), channels);
  Values values{b.input(shape)};
  if (random.chance(0.2)) values.push_back(b.input(shape));

  Values shared_weights;
  for (const uint64_t gene : genes.layers) {
    try {
      const Value value = Layer(b, values, shared_weights, gene).make();
      if (is_modest(value)) values.push_back(value);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the graph does without this layer.
    }
  }
  b.output(values.back());
  graph = b.share();
}

std::vector<Tensor> RandomGraph::inputs(Random& random) const {
  const Shape& shape = graph->inputs().front().value.shape();
  Extents extents;
  for (const Dim& size : shape) {
    const int64_t most = extents.empty() ? 3 : free_size;
    extents.push_back(size.is_known() ? size.value() : random.between(random.chance(0.1) ? 0 : 1, most));
  }
  std::vector<Tensor> tensors(graph->inputs().size());
  std::ranges::generate(tensors, [&] { return random.tensor(extents, -2, 2); });
  return tensors;
}

}  // namespace sprat::test
