#include "runtime/model.hpp"

#include <absl/cleanup/cleanup.h>

#include "backends/cpu/backend.hpp"
#include "backends/cpu/cores.hpp"
#include "backends/cpu/thread_pool.hpp"
#include "backends/cuda/backend.hpp"
#include "graph/optimize.hpp"
#include "ops/core/fork.hpp"
#include "ops/core/log.hpp"
#include "runtime/compiled.hpp"
#include "runtime/context.hpp"
#include "runtime/signature.hpp"
#include "runtime/source.hpp"

namespace sprat {
namespace {

constexpr int most_threads = 1024;

Names all_switches() {
  Names switches = cuda::names_to_disable();
  switches.merge(cpu::names_to_disable());
  switches.merge(pass_switches());
  switches.emplace(saved_packings);
  return switches;
}

// It shares the constants.
std::unique_ptr<Graph> copy_of(const Graph& graph) {
  std::vector<std::optional<Fact>> inputs;
  for (const Port& input : graph.inputs()) {
    inputs.push_back(graph.is_typed(input.value) ? std::optional(input.value.fact()) : std::nullopt);
  }
  std::unique_ptr<Graph> copy = specialize(graph, inputs);
  defer_untyped(*copy);
  return copy;
}

void require_known(const Names& given, const Names& known, std::string_view verb) {
  for (const std::string& name : given) {
    if (known.contains(name)) continue;
    std::string list;
    for (const std::string& each : known) list += (list.empty() ? "" : ", ") + each;
    fail(ErrorCode::invalid, "there is nothing called '{}' to {}; there are: {}", name, verb, list);
  }
}

// Nesting is bounded at import, and so is this recursion.
void compile_bodies(const Plan& plan, Compiler& compiler) {
  for (const Plan::Stage& stage : plan.stages) {
    const auto* nested = std::get_if<Nested>(&stage.work);
    if (nested == nullptr) continue;
    for (const Plan* body : nested->compile_ahead(compiler)) compile_bodies(*body, compiler);
  }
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

Options checked(Options options) {
  require(options.threads >= 0 && options.threads <= most_threads, "threads must be from 0 to {}, not {}", most_threads,
          options.threads);
  if (options.threads == 0) options.threads = options.pool ? options.pool->threads() : cpu::usable_cores();
  if (options.pool) {
    require(options.threads == options.pool->threads(), "threads is {}, but the thread pool has {}", options.threads,
            options.pool->threads());
  }
  require(options.precision == Element::f32 || is_narrow_float(options.precision),
          "the precision must be float32, float16 or bfloat16, not {}", options.precision);
  if (options.place == Place::cpu && options.precision == Element::f16) {
    fail(ErrorCode::unsupported, "the precision float16 needs a GPU: the CPU has float32 and bfloat16");
  }
  if (options.place == Place::gpu && options.layout != ImageLayout::automatic && options.layout != ImageLayout::nhwc) {
    fail(ErrorCode::unsupported, "a GPU's images lie channels last: its layout must be auto or nhwc");
  }
  // Listing the rules builds them, which a compiled model can do without.
  if (!options.disabled.empty()) require_known(options.disabled, all_switches(), "disable");
  require_known(options.enabled, cuda::names_to_enable(), "enable");
  return options;
}

struct Model::State {
  // What one call has to itself.
  struct Seat {
    explicit Seat(State& model) : context(*model.plan, model.compiler) {}

    Context context;
    std::vector<Tensor> inputs;
  };

  State(Source source, const Options& given)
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
        plan(make_plan(std::move(source))) {}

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

  std::unique_ptr<Seat> take_seat() {
    const ForkSafeLock lock(mutex);
    if (free_seats.empty()) {
      auto seat = std::make_unique<Seat>(*this);
      free_seats.reserve(seat_count + 1);  // So that giving one back cannot fail.
      ++seat_count;
      return seat;
    }
    std::unique_ptr<Seat> seat = std::move(free_seats.back());
    free_seats.pop_back();
    return seat;
  }

  void give_back(std::unique_ptr<Seat> seat) {
    const ForkSafeLock lock(mutex);
    most_used.arena_bytes = std::max(most_used.arena_bytes, seat->context.arena_bytes());
    most_used.live_bytes = std::max(most_used.live_bytes, seat->context.live_bytes());
    free_seats.push_back(std::move(seat));
  }

  // Returns whether there was one.
  bool drop_free_seat() {
    std::unique_ptr<Seat> dropped;  // Destroyed after the lock, which other callers need.
    const ForkSafeLock lock(mutex);
    if (free_seats.empty()) return false;
    dropped = std::move(free_seats.front());  // The one that has been idle longest.
    free_seats.erase(free_seats.begin());
    --seat_count;
    return true;
  }

  void run(Seat& seat, Tensors inputs, std::span<Tensor> outputs, const RunOptions& given) {
    const cpu::ThreadPool::Caller caller(*pool);
    const Budget::Scope counted(budget, [this, &seat] {
      seat.context.trim();
      return drop_free_seat();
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

  std::mutex mutex;
  std::vector<std::unique_ptr<Seat>> free_seats;
  size_t seat_count = 0;
  MemoryUse most_used;
};

Model::Model(ImportedModel imported, const Options& options) : Model(Source{{std::move(imported)}}, options) {}

Model::Model(Source source, const Options& options) : state_(std::make_shared<State>(std::move(source), options)) {
  log(LogLevel::info, text("compiled for {} on {} threads, with {} bytes of weights", instruction_set(), threads(),
                           memory_use().weight_bytes));
}

const Summary& Model::summary() const { return state_->summary; }
const Plan& Model::plan() const { return *state_->plan; }
int Model::threads() const { return state_->pool->threads(); }
std::string_view Model::instruction_set() const { return name_of(state_->processor.isa); }
std::string Model::device() const { return state_->device(); }

MemoryUse Model::memory_use() const {
  const ForkSafeLock lock(state_->mutex);
  MemoryUse use = state_->most_used;
  use.held_bytes = state_->budget ? state_->budget->used() : 0;
  use.weight_bytes = state_->cpu_backend->weight_bytes() + (state_->gpu ? state_->gpu_backend->weight_bytes() : 0);
  return use;
}

Journal Model::journal() const {
  const ForkSafeLock lock(state_->compiler.mutex);
  return state_->compiler.journal;
}

void Model::run(Tensors inputs, std::span<Tensor> outputs, const RunOptions& options) const {
  require(inputs.size() == summary().inputs.size() && outputs.size() == summary().outputs.size(),
          "the model has {} inputs and {} outputs", summary().inputs.size(), summary().outputs.size());
  require(options.destinations.empty() || options.destinations.size() == outputs.size(),
          "memory is given for {} outputs, but the model has {}", options.destinations.size(), outputs.size());
  std::unique_ptr<State::Seat> seat = state_->take_seat();
  const absl::Cleanup give_back = [&] { state_->give_back(std::move(seat)); };
  state_->run(*seat, inputs, outputs, options);
}

void Model::warm(Tensors inputs, int callers, const Stop& stop) const {
  require(callers >= 1 && callers <= most_threads, "callers must be from 1 to {}, not {}", most_threads, callers);
  std::vector<std::unique_ptr<State::Seat>> seats;
  seats.reserve(callers);
  const absl::Cleanup give_back = [&] {
    for (auto& seat : seats) state_->give_back(std::move(seat));
  };
  ++state_->compiler.warmed_sizes;
  const int runs = state_->gpu ? 2 : 1;  // A GPU captures its graph in the second.
  while (std::ssize(seats) < callers) {
    State::Seat& seat = *seats.emplace_back(state_->take_seat());
    for (int run = 0; run < runs; ++run) {
      std::vector<Tensor> outputs(summary().outputs.size());
      state_->run(seat, inputs, outputs, {.stop = stop});
    }
  }
  compile_bodies(plan(), state_->compiler);
}

void Model::save(const std::filesystem::path& file) const {
  const std::optional<Source>& original = state_->original;
  if (!original) fail(ErrorCode::invalid, "the model cannot be saved, as its options did not say that it is saveable");
  Compiler& compiler = state_->compiler;
  const NoFork no_fork;  // It takes the weights' locks.
  compile_bodies(plan(), compiler);
  Attachments attachments;
  const std::vector<cpu::Packing> packings = state_->cpu_backend->weights().packings();
  attach_packings(attachments, packings, state_->processor.isa);
  {
    const ForkSafeLock lock(compiler.mutex);
    attach_picks(attachments, compiler.tuned, state_->machine());
  }
  write_source(file, *original, std::move(attachments));
}

void Model::trim() const {
  const ForkSafeLock lock(state_->mutex);
  state_->seat_count -= state_->free_seats.size();
  state_->free_seats.clear();
}

Budget::Scope Model::count_memory() const {
  return Budget::Scope(state_->budget, [this] { return state_->drop_free_seat(); });
}

}  // namespace sprat
