// Random graphs, optimized and run in random ways, against their references.
//
//   SPRAT_TEST_GRAPHS=100000  how many graphs
//   SPRAT_TEST_FIRST=1234     the seed of the first
#include <absl/cleanup/cleanup.h>

#include <catch2/catch_test_macros.hpp>
#include <cmath>

#include "runtime/source.hpp"
#include "tests/runtime/random_graph.hpp"
#include "tests/support/folder.hpp"
#include "tests/support/subject.hpp"

namespace sprat::test {
namespace {

constexpr double tolerance = 1e-4;

// The largest difference, as a share of the largest value or of 1.
double distance(Tensors got, Tensors wanted) {
  double farthest = 0;
  for (size_t i = 0; i < wanted.size(); ++i) {
    if (got[i].extents() != wanted[i].extents()) return INFINITY;
    double largest = 1;
    double difference = 0;
    for (int64_t at = 0; at < wanted[i].count(); ++at) {
      const auto a = got[i].get<double>(at);
      const auto b = wanted[i].get<double>(at);
      if (std::isfinite(b)) largest = std::max(largest, std::abs(b));
      if (a != b && !(std::isnan(a) && std::isnan(b)))
        difference = std::isfinite(a - b) ? std::max(difference, std::abs(a - b)) : INFINITY;
    }
    farthest = std::max(farthest, difference / largest);
  }
  return farthest;
}

// Whether a rounding error in the inputs already moves the reference's outputs by a good part of the tolerance.
bool magnifies_rounding(const Graph& graph, std::vector<Tensor> inputs, Tensors wanted) {
  Random random(0);
  for (Tensor& input : inputs) {
    input = evaluate(Pointwise{Function::mul}, std::array{input, random.tensor(input.extents(), 1 - 1e-6, 1 + 1e-6)});
  }
  return distance(run(graph, inputs), wanted) > tolerance / 2;
}

struct Way {
  explicit Way(Random& random)
      : isa(random.one_of({"baseline", "avx2", "avx512", "avx512"})),
        options{.threads = random.one_of({1, 1, 3}),
                .optimize = random.chance(0.95),
                .layout = static_cast<ImageLayout>(random.chance(0.5) ? 0 : random.between(1, 4)),
                .saveable = random.chance(0.2)} {}

  Model load(const std::shared_ptr<Graph>& graph, const Folder& folder) const {
    setenv("SPRAT_ISA", isa, 1);
    Model model = Subject(graph, options).model();
    if (!options.saveable) return model;
    model.save(folder.path() / "model.sprat");
    return {read_source(folder.path() / "model.sprat", {}), {.threads = options.threads}};
  }

  const char* isa;
  Options options;
};

// Empty if there is none. One model runs on two sizes, which the reference may refuse.
std::string fault_of(const Genes& genes, const Folder& folder) {
  const RandomGraph subject(genes);
  Random random(genes.inputs);
  const Way way(random);
  std::optional<Model> model;
  for (int turn = 0; turn < 2; ++turn) {
    const std::vector<Tensor> inputs = subject.inputs(random);
    std::vector<Tensor> wanted;
    try {
      wanted = run(*subject.graph, inputs);
    } catch (const Error&) {
      continue;
    }
    const std::string where =
        text("on {}, {}, layout {}, {} threads{}", inputs[0], way.isa, static_cast<int>(way.options.layout),
             way.options.threads, way.options.saveable ? ", compiled" : "");
    std::vector<Tensor> got(wanted.size());
    try {
      if (!model) model = way.load(subject.graph, folder);
      model->run(inputs, got);
    } catch (const Error& error) {
      return text("{}: {}", where, error.what());
    }
    const double off = distance(got, wanted);
    if (off > tolerance && !magnifies_rounding(*subject.graph, inputs, wanted))
      return text("{}: off by {}", where, off);
  }
  return {};
}

Genes shrunk(Genes genes, const Folder& folder) {
  for (size_t i = genes.layers.size(); i-- > 0;) {
    Genes fewer = genes;
    fewer.layers.erase(fewer.layers.begin() + static_cast<int64_t>(i));
    if (!fault_of(fewer, folder).empty()) genes = fewer;
  }
  return genes;
}

std::string listing(const Graph& graph) {
  std::string lines;
  for (const Node* node : graph.nodes()) {
    lines += text("\n  %{} {} = {}", node->outputs[0].id(), node->outputs[0].fact(), node->op()->name());
    for (const Value input : node->inputs) {
      const std::optional<Extents> list = input.fact().integers();
      lines += list ? text(" {}", *list) : input.fact().constant ? text(" {}", input.fact()) : text(" %{}", input.id());
    }
  }
  return lines;
}

uint64_t setting(const char* name, uint64_t fallback) {
  const char* given = std::getenv(name);
  return given != nullptr ? std::stoull(given) : fallback;
}

TEST_CASE("random graphs give what their references give") {
  const absl::Cleanup restore = [cap = std::string(std::getenv("SPRAT_ISA") ? std::getenv("SPRAT_ISA") : "")] {
    setenv("SPRAT_ISA", cap.c_str(), 1);
  };
  const Folder folder;
  const uint64_t first = setting("SPRAT_TEST_FIRST", 0);
  for (uint64_t seed = first; seed < first + setting("SPRAT_TEST_GRAPHS", 2000); ++seed) {
    CAPTURE(seed);
    const Genes genes = Genes::from(seed);
    std::string fault = fault_of(genes, folder);
    if (!fault.empty()) {
      const Genes fewest = shrunk(genes, folder);
      fault = fault_of(fewest, folder) + listing(*RandomGraph(fewest).graph);
    }
    INFO(fault);
    CHECK(fault.empty());
  }
}

}  // namespace
}  // namespace sprat::test
