#include "tests/runtime/random/trial.hpp"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

#include "backends/cpu/backend.hpp"
#include "graph/optimize.hpp"
#include "runtime/model.hpp"
#include "runtime/source.hpp"
#include "tests/runtime/random/oracle.hpp"

namespace sprat::test {
namespace {

std::string any_of(const Names& names, Random& random) {
  return *std::next(names.begin(), random.between(0, std::ssize(names) - 1));
}

std::string to_string(const Way& way) {
  const Options& options = way.options;
  return text("{}, {} threads, layout {}{}{}{}{}, without [{}]", options.place == Place::gpu ? "GPU" : way.isa,
              options.threads, static_cast<int>(options.layout), options.optimize ? "" : ", not optimized",
              options.tune ? ", tuned" : "", way.is_compiled ? ", compiled" : "",
              way.gives_memory ? ", into given memory" : "", absl::StrJoin(options.disabled, ", "));
}

Model load(const Script& script, const Way& way, const std::filesystem::path& file) {
  const char* given = std::getenv("SPRAT_ISA");
  const absl::Cleanup restore = [cap = std::string(given ? given : "")] { setenv("SPRAT_ISA", cap.c_str(), 1); };
  setenv("SPRAT_ISA", way.isa, 1);
  const std::string onnx = to_onnx(script);
  Source source = read_source(std::as_bytes(std::span(onnx)), {});
  if (!way.is_compiled) return {std::move(source), way.options};
  Options saving = way.options;
  saving.place = Place::cpu;
  saving.saveable = true;
  Model(std::move(source), saving).save(file);
  return {read_source(file, {}), way.options};
}

std::vector<Tensor> outputs_of(const Model& model, const Script& script, int run, const Way& way,
                               std::vector<StepTime>* steps = nullptr) {
  const std::vector<Tensor> inputs = script.tensors(script.main.inputs, run);
  std::vector<Tensor> copies;
  for (const Tensor& input : inputs) {
    std::copy_n(input.bytes(), input.byte_size(), copies.emplace_back(input.element(), input.extents()).bytes());
  }
  std::vector<Tensor> destinations;
  for (const Tensor& wanted : script.tensors(way.gives_memory ? script.main.outputs : Ids(), run)) {
    destinations.emplace_back(Element::u8, Extents{static_cast<int64_t>(wanted.byte_size())});
  }
  std::vector<Tensor> outputs(script.main.outputs.size());
  model.run(copies, outputs, {.destinations = destinations, .profile = steps});
  if (copies != inputs) throw std::logic_error("a run changed its inputs");
  std::ranges::transform(outputs, outputs.begin(), &Tensor::owned);
  return outputs;
}

// The statement is gone, and what it gave is fed instead.
Script cut_at(Script script, size_t index) {
  std::vector<Statement>& statements = script.main.statements;
  for (const int id : statements[index].outputs) script.make_input(id);
  statements.erase(statements.begin() + static_cast<int64_t>(index));
  return script;
}

}  // namespace

Way Way::on_cpu(Random& random) {
  static const Names passes = pass_switches();
  static const Names kernels = cpu::names_to_disable();
  Way way{.isa = random.one_of({"baseline", "avx2", "avx2", "avx512", "avx512"}),
          .options = {.threads = random.one_of({1, 1, 1, 2, 3}),
                      .optimize = random.chance(0.95),
                      .layout = static_cast<ImageLayout>(random.chance(0.5) ? 0 : random.between(1, 4)),
                      .tune = random.chance(0.02)},
          .is_compiled = random.chance(0.15),
          .gives_memory = random.chance(0.15)};
  // Other rules and kernels then meet what these would have taken.
  for (int count = random.chance(0.1) && !way.is_compiled ? 4 : 0; count > 0; --count) {
    way.options.disabled.insert(any_of(random.chance(0.5) ? passes : kernels, random));
  }
  return way;
}

Way Way::on_gpu(Random& random) {
  return {.options = {.threads = 1,
                      .place = Place::gpu,
                      .disabled = random.chance(0.3) ? Names{"cudnn", "cublas"} : Names{}},
          .is_compiled = random.chance(0.3)};
}

std::string Trials::fault_of(const Script& script, const Way& way) try {
  const Model model = load(script, way, folder_.path() / "model.sprat");
  // All outputs are judged in the end, since a later run must not change them.
  ByRun<std::vector<Tensor>> outputs;
  std::vector<StepTime> steps;
  for (int run = 0; run < run_count; ++run) {
    try {
      outputs[run] = outputs_of(model, script, run, way, run == main_run ? &steps : nullptr);
    } catch (const Error&) {
      if (!has_unsteady_shapes(script, run)) throw;
      ++tally_.runs_with_slack;
      return {};
    }
  }
  for (const auto& [rule, count] : model.journal().rewrites) tally_.rules.insert(switch_name(rule));
  for (const StepTime& step : steps) {
    for (const std::string_view part : absl::StrSplit(step.kernel, " > ")) tally_.kernels.emplace(part);
    if (step.kernel.find('>') != std::string::npos) tally_.kernels.emplace("chain");
  }

  if (outputs_of(model, script, main_run, way) != outputs[main_run]) return "the same inputs gave other bits";
  // Tuning and oneDNN promise the same bits only for the same number of threads.
  if (way.options.threads == 3 && !way.options.tune && std::ranges::count(steps, "onednn", &StepTime::kernel) == 0) {
    Way alone = way;
    alone.options.threads = 1;
    const Model other = load(script, alone, folder_.path() / "alone.sprat");
    if (outputs_of(other, script, main_run, way) != outputs[main_run]) return "one thread gives other bits";
  }
  for (int run = 0; run < run_count; ++run) {
    const Verdict verdict = judge(script, run, outputs[run]);
    if (!verdict.difference.empty()) return text("in run {}, {}", run, verdict.difference);
    ++tally_.runs;
    tally_.runs_with_slack += verdict.needed_slack ? 1 : 0;
  }
  return {};
} catch (const std::exception& error) {
  return error.what();
}

// Neither change alters what any value holds, so the oracle need not run again.
Script Trials::shrunk(Script script, const Way& way) {
  const auto adopt = [&](Script smaller) {
    smaller.remove_unused();
    const bool fails = !fault_of(smaller, way).empty();
    if (fails) script = std::move(smaller);
    return fails;
  };
  const auto adopt_outputs = [&](Ids outputs) {
    Script smaller = script;
    smaller.main.outputs = std::move(outputs);
    return !smaller.main.outputs.empty() && adopt(std::move(smaller));
  };
  for (const Statement& statement : script.main.statements) {
    if (adopt_outputs(statement.outputs)) break;
  }
  for (size_t i = script.main.outputs.size(); i-- > 0;) {
    Ids fewer = script.main.outputs;
    fewer.erase(fewer.begin() + static_cast<int64_t>(i));
    adopt_outputs(fewer);
  }
  for (size_t i = script.main.statements.size(); i-- > 0;) {
    if (i < script.main.statements.size()) adopt(cut_at(script, i));
  }
  return script;
}

std::string Trials::check(const Script& script, const Way& way) {
  const std::string fault = fault_of(script, way);
  if (fault.empty()) return {};
  const Script smallest = shrunk(script, way);
  return text("{}\non {}\nand once shrunk: {}\n{}", fault, to_string(way), fault_of(smallest, way),
              to_string(smallest));
}

}  // namespace sprat::test
