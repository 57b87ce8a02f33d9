#include "runtime/model.hpp"

#include <absl/cleanup/cleanup.h>

#include "backends/cpu/backend.hpp"
#include "backends/cpu/thread_pool.hpp"
#include "backends/cuda/backend.hpp"
#include "graph/optimize.hpp"
#include "ops/core/fork.hpp"
#include "ops/core/log.hpp"
#include "runtime/attachments.hpp"
#include "runtime/options.hpp"
#include "runtime/run/seats.hpp"
#include "runtime/signature.hpp"
#include "runtime/source.hpp"

namespace sprat {
namespace {

// It shares the constants.
std::unique_ptr<Graph> copy_of(const Graph& graph) {
  Values inputs;
  for (const Port& input : graph.inputs()) inputs.push_back(input.value);
  std::unique_ptr<Graph> copy = specialize(graph, maybe_facts_of(graph, inputs));
  defer_untyped(*copy);
  return copy;
}

// The steps that a GPU leaves to the CPU stay in f32.
Element cpu_precision(const Options& options, const cpu::Cpu& processor) {
  if (options.place != Place::cpu) return Element::f32;
  if (options.precision != Element::bf16 || processor.has_bf16) return options.precision;
  log(LogLevel::warning,
      "the model runs in float32: bfloat16 needs AVX512-BF16, which this CPU lacks or SPRAT_ISA rules out");
  return Element::f32;
}

}  // namespace

struct Model::Shared {
  Shared(Source source, const Options& given)
      : options(options_for(source, checked(given))),
        summary(source.model.summary),
        signature(summary.inputs),
        processor(cpu::Cpu::with(cpu::best_isa())),
        pool(options.pool ? options.pool : std::make_shared<cpu::ThreadPool>(options.threads)),
        budget(options.memory_limit > 0 ? std::make_shared<Budget>(options.memory_limit) : nullptr),
        gpu(options.place == Place::gpu ? std::make_unique<cuda::Gpu>(cuda::load_module(), options.gpu) : nullptr),
        cpu_backend(cpu::make_backend(processor, *pool, options.disabled, cpu_precision(options, processor))),
        gpu_backend(gpu ? cuda::make_backend(*gpu, options, *pool) : nullptr),
        compiler{options, *cpu_backend, gpu_backend.get()},
        plan(make_plan(std::move(source))),
        seats(*plan, compiler) {}

  std::unique_ptr<const Plan> make_plan(Source source) {
    compiler.allowance = FoldingAllowance(summary.weight_count);
    const FoldingAllowance::Scope folding(compiler.allowance);
    compiler.tuned = picks_in(source.attachments, machine());
    // A model that will be saved numbers its constants anew, and so must pack anew.
    if (source.is_compiled && !options.saveable) {
      if (options.disabled.contains(saved_packings)) source.attachments = {};
      cpu_backend->weights().adopt(source.constants, packings_in(source.attachments, processor.isa));
    }
    rewrite(source, options, compiler.journal);
    const std::unique_ptr<Graph> graph =
        options.saveable ? keep_for_saving(std::move(source)) : std::move(source.model.graph);
    choose_layouts(*graph, options, compiler.journal);
    return plan_of(*graph, compiler);
  }

  // Returns a copy of the graph.
  std::unique_ptr<Graph> keep_for_saving(Source source) {
    Graph& graph = *(original = std::move(source))->model.graph;
    graph.detach_constants();
    cpu_backend->weights().adopt(numbered_constants(graph), {});
    return copy_of(graph);
  }

  std::string device() const {
    if (!gpu) return "cpu";
    const cuda::module::Properties& properties = gpu->properties();
    return text("{} ({})", std::string_view(properties.name), std::string_view(properties.libraries));
  }

  // All that decides which ways a step has.
  std::string machine() const {
    const std::string cpu =
        text("{}{}{}{}", name_of(processor.isa), processor.has_spare_adders ? " with spare adders" : "",
             !gpu && options.precision == Element::bf16 && processor.has_bf16 ? " in bfloat16" : "",
             options.plain_arithmetic ? " in plain arithmetic" : "");
    return gpu ? text("{} in {}, a workspace of {}, {}", device(), options.precision, options.workspace_bytes, cpu)
               : cpu;
  }

  void run(Seat& seat, Tensors inputs, std::span<Tensor> outputs, const RunOptions& given) {
    const cpu::ThreadPool::Caller caller(*pool);
    const Budget::Scope counted(budget, [this, &seat] {
      seat.context.trim();
      return seats.drop_one();
    });
    const absl::Cleanup let_go = [&] { seat.inputs.clear(); };
    seat.inputs.assign(inputs.begin(), inputs.end());
    signature.complete(seat.inputs);
    seat.context.run(seat.inputs, outputs, given);
  }

  Options options;
  Summary summary;
  Signature signature;
  cpu::Cpu processor;
  std::shared_ptr<cpu::ThreadPool> pool;
  std::shared_ptr<Budget> budget;  // Null without a memory limit.
  std::unique_ptr<cuda::Gpu> gpu;
  std::unique_ptr<cpu::PackingBackend> cpu_backend;
  std::unique_ptr<Backend> gpu_backend;
  Compiler compiler;
  std::optional<Source> original;  // Of a saveable model.
  std::unique_ptr<const Plan> plan;
  Seats seats;
};

Model::Model(ImportedModel imported, const Options& options) : Model(Source{{std::move(imported)}}, options) {}

Model::Model(Source source, const Options& options) : shared_(std::make_shared<Shared>(std::move(source), options)) {
  log(LogLevel::info, text("compiled for {} on {} threads, with {} bytes of weights", instruction_set(), threads(),
                           memory_use().weight_bytes));
}

const Summary& Model::summary() const { return shared_->summary; }
const Plan& Model::plan() const { return *shared_->plan; }
int Model::threads() const { return shared_->pool->threads(); }
std::string_view Model::instruction_set() const { return name_of(shared_->processor.isa); }
std::string Model::device() const { return shared_->device(); }

MemoryUse Model::memory_use() const {
  const NoFork no_fork;  // It takes the weights' lock.
  MemoryUse use = shared_->seats.most_used();
  use.held_bytes = shared_->budget ? shared_->budget->used() : 0;
  use.weight_bytes = shared_->cpu_backend->weight_bytes() + (shared_->gpu ? shared_->gpu_backend->weight_bytes() : 0);
  return use;
}

Journal Model::journal() const {
  const ForkSafeLock lock(shared_->compiler.mutex);
  return shared_->compiler.journal;
}

void Model::run(Tensors inputs, std::span<Tensor> outputs, const RunOptions& options) const {
  require(inputs.size() == summary().inputs.size() && outputs.size() == summary().outputs.size(),
          "the model has {} inputs and {} outputs", summary().inputs.size(), summary().outputs.size());
  require(options.destinations.empty() || options.destinations.size() == outputs.size(),
          "memory is given for {} outputs, but the model has {}", options.destinations.size(), outputs.size());
  Seats::Taken taken(shared_->seats);
  shared_->run(taken.seat(), inputs, outputs, options);
}

void Model::warm(Tensors inputs, int callers, const Stop& stop) const {
  require(callers >= 1 && callers <= most_threads, "callers must be from 1 to {}, not {}", most_threads, callers);
  ++shared_->compiler.warmed_sizes;
  const int runs = shared_->gpu ? 2 : 1;  // A GPU captures its graph in the second.
  for (std::list<Seats::Taken> taken; std::ssize(taken) < callers;) {
    Seat& seat = taken.emplace_back(shared_->seats).seat();
    for (int run = 0; run < runs; ++run) {
      std::vector<Tensor> outputs(summary().outputs.size());
      shared_->run(seat, inputs, outputs, {.stop = stop});
    }
  }
  compile_bodies(plan(), shared_->compiler);
}

void Model::save(const std::filesystem::path& file) const {
  const std::optional<Source>& original = shared_->original;
  if (!original) fail(ErrorCode::invalid, "the model cannot be saved, as its options did not say that it is saveable");
  Compiler& compiler = shared_->compiler;
  const NoFork no_fork;  // It takes the weights' locks.
  compile_bodies(plan(), compiler);
  Attachments attachments;
  const std::vector<cpu::Packing> packings = shared_->cpu_backend->weights().packings();
  attach_packings(attachments, packings, shared_->processor.isa);
  {
    const ForkSafeLock lock(compiler.mutex);
    attach_picks(attachments, compiler.tuned, shared_->machine());
  }
  write_source(file, *original, std::move(attachments));
}

void Model::trim() const { shared_->seats.drop_all(); }

Budget::Scope Model::count_memory() const {
  return Budget::Scope(shared_->budget, [this] { return shared_->seats.drop_one(); });
}

}  // namespace sprat
