// `sprat verify`: compares a run with the plain one or with files, and traces a difference to its node and its cause.
#include <algorithm>
#include <set>
#include <sprat/inside.hpp>
#include <unordered_map>

#include "compare.hpp"
#include "feed.hpp"
#include "text.hpp"

namespace sprat::command {
namespace {

using TensorNames = std::vector<std::string>;
using Results = std::unordered_map<std::string, Tensor>;

struct Difference {
  std::string tensor;
  Comparison comparison;
};

// One change to the options, and what is to blame if it removes a difference.
struct Remedy {
  std::string culprit;
  std::string flag;
  Options options;
};

Options without(Options options, const std::string& name) {
  options.disabled += "," + name;
  return options;
}

Options plain_options(const Request& request) {
  return {.threads = request.options.threads,
          .optimize = false,
          .plain_arithmetic = true,
          .disabled = request.reference ? "saved-packings,cpu-kernels" : "saved-packings"};
}

// The file's nodes, and the tensors that cross from the nodes up to some point to the rest.
class Cuts {
 public:
  Cuts(const std::filesystem::path& file, const TensorNames& outputs) : nodes_(file) {
    for (size_t i = 0; i < nodes_.size(); ++i) {
      for (const char* name : inputs_of(nodes_[i])) last_reader_[name] = i;
      for (const char* name : outputs_of(nodes_[i])) producer_[name] = i;
    }
    for (const std::string& name : outputs) last_reader_[name] = nodes_.size();
  }

  size_t size() const { return nodes_.size(); }

  // Those of the latest nodes first.
  TensorNames after(size_t last) const { return made_up_to(last, last + 1); }
  TensorNames all() const { return size() == 0 ? TensorNames() : made_up_to(size() - 1, 0); }

  // An input or an initializer comes after all nodes, and has none.
  size_t position_of(const std::string& tensor) const {
    return producer_.contains(tensor) ? producer_.at(tensor) : size();
  }
  const sprat_node* producer(const std::string& tensor) const {
    return producer_.contains(tensor) ? &nodes_[producer_.at(tensor)] : nullptr;
  }

 private:
  TensorNames made_up_to(size_t last, size_t read_from) const {
    TensorNames names;
    for (size_t i = last + 1; i-- > 0;) {
      for (const char* name : outputs_of(nodes_[i])) {
        const auto reader = last_reader_.find(name);
        if (reader != last_reader_.end() && reader->second >= read_from) names.emplace_back(name);
      }
    }
    return names;
  }

  Nodes nodes_;
  std::unordered_map<std::string_view, size_t> producer_;
  std::unordered_map<std::string, size_t> last_reader_;
};

class Verifier {
 public:
  Verifier(const Request& request, const Model& model)
      : request_(request), model_(model), feed_(single_feed(model, request)) {}

  void verify(const Results& expected, TensorNames compared, bool is_compiled) {
    // A compiled model no longer has the file's nodes.
    const auto cuts = is_compiled ? std::nullopt : std::optional<Cuts>(std::in_place, request_.model, compared);
    if (cuts) std::ranges::stable_sort(compared, {}, [&](const std::string& name) { return cuts->position_of(name); });
    const Results got = run(model_);
    const Results wanted = expected.empty() ? run(plain_options(request_), compared) : Results();
    print_comparisons(compared, got, expected.empty() ? wanted : expected);
    const auto difference = first_difference(compared, got, expected.empty() ? wanted : expected);
    if (!difference) return;

    print();
    if (cuts) {
      find_cause(*cuts, compared, got, *difference);
    } else {
      print("To trace it to its cause, verify the ONNX file.");
    }
    fail("'{}' differs from {}", difference->tensor, expected.empty() ? "the plain run's" : "its file");
  }

 private:
  void find_cause(const Cuts& cuts, const TensorNames& compared, const Results& got, const Difference& difference) {
    plain_ = run(plain_options(request_), joined(cuts.all(), compared));
    if (first_difference(compared, got, plain_)) {
      trace(cuts, compared);
    } else {
      print_node("Among the files, first", cuts, difference);
      print(request_.reference
                ? "The reference operators agree with the run, so no pass or kernel is behind it."
                : "The plain run agrees with it, so no pass is behind it. --reference checks the kernels.");
    }
  }

  static TensorNames joined(TensorNames first, const TensorNames& second) {
    first.insert(first.end(), second.begin(), second.end());
    return first;
  }

  Model load(Options options, TensorNames taps) const {
    options.taps = std::move(taps);
    return Model::load(request_.model, options);
  }

  Results run(const Model& model) const {
    Outputs outputs = showing_inputs(feed_, [&] { return model.run(feed_.inputs(), request_.run_options()); });
    Results results;
    for (size_t i = 0; i < outputs.size(); ++i) results.emplace(model.outputs()[i].name, std::move(outputs[i]));
    return results;
  }
  Results run(const Options& options, const TensorNames& taps) const { return run(load(options, taps)); }

  Comparison compare_at(const std::string& name, const Results& got, const Results& wanted) const {
    return compare(got.at(name), wanted.at(name), request_.tolerance, request_.options.precision);
  }

  std::optional<Difference> first_difference(const TensorNames& names, const Results& got,
                                             const Results& wanted) const {
    for (const std::string& name : names) {
      if (Comparison found = compare_at(name, got, wanted); !found.agrees) return Difference{name, std::move(found)};
    }
    return std::nullopt;
  }

  std::optional<Difference> probe(const Options& options, const TensorNames& taps) const {
    return first_difference(taps, run(options, taps), plain_);
  }

  void print_comparisons(const TensorNames& names, const Results& got, const Results& wanted) const {
    Table table("llll");
    for (const std::string& name : names) {
      const Comparison found = compare_at(name, got, wanted);
      table.add({name, to_string(got.at(name)), found.agrees ? "agrees" : "DIFFERS", found.detail});
    }
    table.print();
  }

  static void print_node(std::string_view opening, const Cuts& cuts, const Difference& difference) {
    const sprat_node* node = cuts.producer(difference.tensor);
    if (!node) return;
    print(text("{} at {} node '{}', in '{}': {}", opening, node->operation, node->name, difference.tensor,
               difference.comparison.detail));
  }

  // A tap keeps rules from rewriting across it, so tapping everything would hide most faults. A bisection taps only
  // what crosses one cut, and leaves the graph before it as it was.
  void trace(const Cuts& cuts, TensorNames taps) const {
    std::optional<Difference> difference = probe(request_.options, taps);
    for (size_t low = 0, high = cuts.size(); low < high;) {
      const size_t middle = (low + high) / 2;
      TensorNames crossing = cuts.after(middle);
      if (auto found = probe(request_.options, crossing)) {
        difference = std::move(found);
        taps = std::move(crossing);
        high = middle;
      } else {
        low = middle + 1;
      }
    }
    if (!difference) return print("The difference does not repeat: is the model random?");
    print_node("First", cuts, *difference);
    const sprat_node* node = cuts.producer(difference->tensor);
    blame(node ? node->name : "", difference->tensor, taps);
  }

  void blame(std::string_view node, const std::string& tensor, const TensorNames& taps) const {
    for (const Remedy& remedy : remedies(node, Explanation(load(request_.options, taps), feed_.inputs()))) {
      if (!compare_at(tensor, run(remedy.options, taps), plain_).agrees) continue;
      return print(text("The cause is {}: with {}, it agrees.", remedy.culprit, remedy.flag));
    }
    print("No single rule, pass or kernel is the cause.");
  }

  // The narrowest of each kind first.
  std::vector<Remedy> remedies(std::string_view node, const Explanation& explanation) const {
    const Options& options = request_.options;
    std::vector<Remedy> list;
    const auto disable = [&](std::string_view kind, const std::string& name) {
      list.push_back({text("the {} '{}'", kind, name), "--disable " + name, without(options, name)});
    };
    const auto change = [&]<class T>(std::string culprit, std::string flag, T Options::* field, T value) {
      if (options.*field == value) return;
      list.emplace_back(std::move(culprit), std::move(flag), options).options.*field = value;
    };
    change("the precision", "--precision f32", &Options::precision, Element::f32);
    for (const sprat_named_number& rule : explanation.rules()) disable("rule", rule.name);
    for (const char* pass : {"fusion", "merging", "folding", "idioms"}) disable("pass", pass);
    change("the passes together", "--no-optimize", &Options::optimize, false);
    change("an algorithm that rounds otherwise", "--plain-arithmetic", &Options::plain_arithmetic, true);
    for (const std::string& kernel : kernels_of(node, explanation)) disable("kernel", kernel);
    return list;
  }

  // Those of the node's own steps, and then all others.
  static std::vector<std::string> kernels_of(std::string_view node, const Explanation& explanation) {
    std::set<std::string> own;
    std::set<std::string> others;
    for (const sprat_stage* stage : explanation.stages()) {
      for (const sprat_planned_step* step : steps_of(*stage)) {
        if (*step->kernel != 0) (std::ranges::count(origins_of(*step), node) > 0 ? own : others).insert(step->kernel);
      }
    }
    std::vector<std::string> kernels(own.begin(), own.end());
    std::ranges::set_difference(others, own, std::back_inserter(kernels));
    return kernels;
  }

  const Request& request_;
  const Model& model_;
  Feed feed_;
  Results plain_;  // With every tensor tapped.
};

// A file goes to the tensor that its argument or its contents name, or else to the output at its position.
Results read_expected(const Request& request, TensorNames& names) {
  const std::vector<Port> outputs = summarize(request.model).outputs;
  Results expected;
  for (const std::string& argument : request.expected) {
    std::error_code ignored;
    const size_t equals = std::filesystem::exists(argument, ignored) ? std::string::npos : argument.rfind('=');
    std::string name = equals == std::string::npos ? "" : argument.substr(0, equals);
    const size_t position =
        name.empty() ? names.size() : std::ranges::find(outputs, name, &Port::name) - outputs.begin();
    const Element declared = position < outputs.size() ? outputs[position].element : Element::unknown;
    Tensor tensor = Tensor::read(argument.substr(equals + 1), declared);
    if (name.empty()) name = tensor.name();
    if (name.empty() && names.size() >= outputs.size()) fail("{}: no output is left for it", argument);
    names.push_back(name.empty() ? outputs[names.size()].name : name);
    if (!expected.emplace(names.back(), std::move(tensor)).second) fail("'{}' is expected twice", names.back());
  }
  return expected;
}

}  // namespace

void verify(const Request& request) {
  TensorNames compared;
  const Results expected = request.expected.empty() ? Results() : read_expected(request, compared);
  Options options = request.options;
  options.taps.insert(options.taps.end(), compared.begin(), compared.end());
  options.copy_file = true;
  const Model model = Model::load(request.model, options);
  const bool is_compiled = summarize_compiled(request.model) != nullptr;
  if (is_compiled) print("The file's graph and weights have their checksums.");
  if (expected.empty()) {
    for (const Port& output : model.outputs()) compared.push_back(output.name);
  }
  Verifier(request, model).verify(expected, std::move(compared), is_compiled);
}

}  // namespace sprat::command
