#include "tests/runtime/random/draft.hpp"

#include <absl/cleanup/cleanup.h>

#include <cmath>

#include "ops/shape_rules.hpp"

namespace sprat::test {
namespace {

Ids ids_of(const Wires& wires) {
  Ids ids(wires.size());
  std::ranges::transform(wires, ids.begin(), &Wire::id);
  return ids;
}

template <class Make>
ByRun<Tensor> for_each_run(Make make) {
  ByRun<Tensor> runs;
  for (int run = 0; run < run_count; ++run) runs[run] = make(run);
  return runs;
}

// Of the elements in all runs.
bool all_numbers(Wire x, bool (*test)(double)) {
  for (int run = 0; run < run_count; ++run) {
    const Tensor& tensor = x.in_run(run);
    for (int64_t i = 0; i < tensor.count(); ++i) {
      if (!test(tensor.get<double>(i))) return false;
    }
  }
  return true;
}

Wire commuting(const char* name, Wire a, Wire b) {
  return a.draft->call(name, a.draft->chance(0.7) ? Wires{a, b} : Wires{b, a});
}

}  // namespace

const Tensor& Wire::in_run(int run) const { return draft->script().values[run][id]; }

ByRun<int64_t> Wire::sizes(int64_t axis) const {
  ByRun<int64_t> found{};
  for (int run = 0; run < run_count; ++run) found[run] = in_run(run).extents()[axis_in(axis, in_run(run).rank())];
  return found;
}

bool Wire::is_fixed(int64_t axis) const { return std::ranges::count(sizes(axis), sizes(axis)[0]) == run_count; }

int64_t Wire::size(int64_t axis) const {
  require(is_fixed(axis), "the size changes from run to run");
  return sizes(axis)[0];
}

bool Wire::is_finite() const {
  return all_numbers(*this, [](double number) { return std::isfinite(number); });
}

Attribute listed(const Extents& list) { return std::vector(list.begin(), list.end()); }

RunSizes sizes_of(Wire x) {
  RunSizes sizes(x.rank());
  for (int axis = 0; axis < x.rank(); ++axis) sizes[axis] = x.sizes(axis);
  return sizes;
}

Wire operator+(Wire a, Wire b) { return commuting("Add", a, b); }
Wire operator-(Wire a, Wire b) { return a.draft->call("Sub", {a, b}); }
Wire operator*(Wire a, Wire b) { return commuting("Mul", a, b); }
Wire operator/(Wire a, Wire b) { return a.draft->call("Div", {a, b}); }
Wire operator+(Wire x, double number) { return x + x.draft->number(x, number); }
Wire operator*(Wire x, double number) { return x * x.draft->number(x, number); }
Wire operator/(Wire x, double number) { return x / x.draft->number(x, number); }

Draft::Draft(uint64_t seed, const Style& style)
    : Random(seed), style_(style), oracle_{.work_left = style.is_large ? 4'000'000 : 120'000} {}

Script Draft::finish() && {
  Ids& outputs = script_.main.outputs;
  std::set<int> read(outputs.begin(), outputs.end());
  for (const Statement& statement : script_.main.statements)
    read.insert(statement.inputs.begin(), statement.inputs.end());
  for (const Wire x : offered_) {
    if (!read.contains(x.id) || x.id == offered_.back().id) outputs.push_back(x.id);
  }
  script_.remove_unused();
  return std::move(script_);
}

Wires Draft::call_for(int outputs, std::string name, const Wires& inputs, Attributes attributes,
                      std::vector<Body> bodies) {
  Statement statement{
      {{}, std::move(name), script_opset, std::move(attributes), outputs}, ids_of(inputs), {}, std::move(bodies)};
  Wires results(outputs);
  std::ranges::generate(results, [&] { return add({}); });
  statement.outputs = ids_of(results);
  for (std::vector<Tensor>& values : script_.values) oracle_.run(statement, values);
  script_.main.statements.push_back(std::move(statement));
  for (const Wire result : results) {
    if (chance(style_.mishaps / 4)) output(result);
    if (chance(style_.mishaps / 4)) output(call("Shape", {result}));
    if (chance(style_.mishaps / 4) && result.element() == Element::f32 && result.is_finite()) offer(result);
  }
  return results;
}

Wire Draft::call(std::string name, const Wires& inputs, Attributes attributes) {
  return call_for(1, std::move(name), inputs, std::move(attributes)).front();
}

Wire Draft::cast(Wire x, Element to) { return call("Cast", {x}, {{"to", static_cast<int64_t>(to)}}); }

Wire Draft::slice(Wire x, int64_t axis, int64_t start, int64_t end, int64_t step) {
  Wires inputs{x, list({start}), list({end}), list({axis})};
  if (step != 1 || chance(0.5)) inputs.push_back(list({step}));
  return call("Slice", inputs);
}

Wire Draft::transpose(Wire x, const Extents& axes) { return call("Transpose", {x}, {{"perm", listed(axes)}}); }

Wire Draft::size_of(Wire x, int64_t axis) {
  axis = axis_in(axis, x.rank());
  if (x.is_fixed(axis) && chance(0.7)) return list({x.size(axis)});
  if (chance(0.6)) return call("Shape", {x}, {{"start", axis}, {"end", axis + 1}});
  const Wire shape = call("Shape", {x});
  return chance(0.5) ? slice(shape, 0, axis, axis + 1)
                     : call("Unsqueeze", {call("Gather", {shape, integer(spelled(x, axis))}), list({0})});
}

Wire Draft::reshape(Wire x, const Wires& sizes) {
  const Wire target = sizes.empty() ? list({}) : call("Concat", sizes, {{"axis", 0}});
  const Wire y = call("Reshape", {x, target}, {{"allowzero", between(0, 1)}});
  for (int run = 0; run < run_count; ++run) {
    int axis = 0;
    for (const Wire part : sizes) {
      for (int64_t i = 0; i < part.in_run(run).count(); ++i, ++axis) {
        const bool copies = part.in_run(run).get<int64_t>(i) == 0 && y.in_run(run).extents()[axis] != 0;
        require(!copies || script_.constants.contains(part.id), "sprat may take a computed 0 at its word");
      }
    }
  }
  return y;
}

Wire Draft::add(const ByRun<Tensor>& runs) {
  const int id = script_.add_value();
  for (int run = 0; run < run_count; ++run) script_.values[run][id] = runs[run];
  return {this, id};
}

Wire Draft::constant(const Tensor& tensor) {
  const ByRun<Tensor> runs = for_each_run([&](int) { return tensor; });
  if (chance(style_.mishaps / 4)) return input(runs);
  const Wire added = add(runs);
  script_.constants.insert(added.id);
  if (chance(style_.mishaps / 20)) output(added);
  return added;
}

Wire Draft::list(const Extents& integers) { return constant(Tensor::list(integers)); }
Wire Draft::integer(int64_t value) { return constant(Tensor::of<int64_t>({}, {value})); }

Wire Draft::number(Wire like, double value) {
  const int64_t rank = chance(style_.mishaps / 2) ? between(1, like.rank() + 1) : 0;
  return constant(Tensor::scalar(like.element(), value).reshaped(Extents(rank, 1)));
}

Tensor Draft::draw(const Extents& extents, double low, double high, Element element) {
  const Tensor drawn = tensor(extents, low, high, element);
  for (int64_t i = 0; style_.is_coarse && is_float(element) && i < drawn.count(); ++i) {
    drawn.set(i, std::round(4 * drawn.get<double>(i)) / 4 + 0.0);
  }
  return drawn;
}

Wire Draft::numbers(Wire like, const Extents& extents, double low, double high) {
  return constant(draw(extents, low, high, like.element()));
}

Wire Draft::weights(Wire like, const Extents& extents, int64_t terms) {
  for (const Wire known : shared_weights_) {
    if (known.element() == like.element() && known.in_run(0).extents() == extents && chance(0.4)) return known;
  }
  require(count_of(extents) <= oracle_.work_left, "the weights are too many");
  const double reach = std::sqrt(3.0 / static_cast<double>(std::max<int64_t>(terms, 1)));
  const double bound = is_float(like.element()) ? std::max(reach, style_.is_coarse ? 0.3 : 0) : 3;
  if (chance(style_.mishaps / 2)) {  // Kernels meet them as a view that runs backwards.
    const Wire fed = input(for_each_run([&](int) { return draw(extents, -bound, bound, like.element()); }));
    return slice(fed, axis_of(fed), -1, -std::numeric_limits<int64_t>::max(), -1);
  }
  return shared_weights_.emplace_back(numbers(like, extents, -bound, bound));
}

Wire Draft::operand_for(Wire x, double low, double high) {
  Extents extents(x.rank(), 1);
  for (int64_t count = one_of({0, 1, 1, 1, 2}); count > 0 && x.rank() > 0; --count) {
    const int axis = one_of({std::min(1, x.rank() - 1), x.rank() - 1, axis_of(x)});
    if (x.is_fixed(axis)) extents[axis] = x.size(axis) == 1 && mishap() ? 3 : x.size(axis);
  }
  while (!extents.empty() && extents[0] == 1 && chance(0.6)) extents.erase(extents.begin());
  return numbers(x, mishap() ? joined({1}, extents) : extents, low, high);
}

Wire Draft::input(const RunSizes& sizes, Element element, double low, double high) {
  return input(for_each_run([&](int run) {
    Extents extents;
    for (const ByRun<int64_t>& size : sizes) extents.push_back(size[run]);
    require(count_of(extents) <= oracle_.work_left, "the input is too large");
    const Tensor drawn = draw(extents, low, high, element);
    for (int64_t i = 0; style_.is_wild && is_float(element) && drawn.count() > 0 && i < 2; ++i) {
      if (chance(0.5)) drawn.set(between(0, drawn.count() - 1), one_of<float>({NAN, INFINITY, -INFINITY}));
    }
    return drawn;
  }));
}

// The file may say less of it than is true.
Wire Draft::input(const ByRun<Tensor>& runs) {
  const Wire added = add(runs);
  script_.make_input(added.id);
  SizeNames& names = script_.size_names[added.id];
  for (size_t axis = 0; names && axis < names->size(); ++axis) {
    if (chance((*names)[axis].empty() ? style_.mishaps : 0.2)) (*names)[axis] = text("v{}_{}", added.id, axis);
  }
  if (chance(style_.mishaps / 3)) names.reset();
  return added;
}

Wire Draft::input_for(Wire x, Element element) {
  RunSizes sizes = sizes_of(x);
  for (ByRun<int64_t>& size : sizes) {
    if (chance(0.25)) size.fill(1);
    int64_t& once = size[between(0, run_count - 1)];
    if (chance(0.15)) once = once == 1 && mishap() ? 3 : 1;
  }
  if (chance(0.3)) sizes.erase(sizes.begin(), sizes.begin() + axis_of(x));
  return input(sizes, element);
}

Wire Draft::any() { return chance(0.7) ? offered_.back() : offered_[between(0, std::ssize(offered_) - 1)]; }

Wire Draft::any_like(Wire x) {
  Wires fitting{x};
  std::ranges::copy_if(offered_, std::back_inserter(fitting), [&](Wire other) {
    return other.id != x.id && other.element() == x.element() && sizes_of(other) == sizes_of(x);
  });
  return fitting[between(fitting.size() > 1 && chance(0.8) ? 1 : 0, std::ssize(fitting) - 1)];
}

void Draft::output(Wire x) {
  if (depth_ == 0 && x.element() != Element::i4 && x.element() != Element::u4) script_.main.outputs.push_back(x.id);
}

std::optional<Wire> Draft::attempt(const std::function<Wire()>& write) {
  const size_t statements = script_.main.statements.size();
  const size_t outputs = script_.main.outputs.size();
  const size_t offers = offered_.size();
  const int64_t work_left = oracle_.work_left;
  try {
    const Wire result = write();
    require(result.rank() <= 6, "the result has too many axes");
    require(all_numbers(result, [](double number) { return !std::isfinite(number) || std::abs(number) < 1000; }) &&
                (style_.is_wild || result.is_finite()),
            "the numbers have grown too large");
    return result;
  } catch (const Error&) {
    script_.main.statements.resize(statements);
    script_.main.outputs.resize(outputs);
    offered_.resize(offers);
    if (oracle_.work_left < 0) oracle_.work_left = work_left / 2;  // What was refused was not done.
    return {};
  }
}

Body Draft::body(const Wires& arguments, const std::function<Wires(const Wires& inputs)>& write) {
  require(depth_ < 2, "bodies nest too deep");
  std::vector<Statement> outer = std::exchange(script_.main.statements, {});
  ++depth_;
  const absl::Cleanup leave = [&, offers = offered_.size()] {
    --depth_;
    script_.main.statements = std::move(outer);
    offered_.resize(offers);
  };
  Wires inputs;
  for (const Wire argument : arguments)
    inputs.push_back(add(for_each_run([&](int run) { return argument.in_run(run); })));
  const Ids outputs = ids_of(write(inputs));
  return {ids_of(inputs), std::move(script_.main.statements), outputs};
}

}  // namespace sprat::test
