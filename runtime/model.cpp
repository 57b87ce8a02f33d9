#include "runtime/model.hpp"

#include <absl/cleanup/cleanup.h>

#include "backends/cpu/backend.hpp"
#include "backends/cpu/thread_pool.hpp"
#include "backends/cuda/backend.hpp"
#include "graph/optimize.hpp"
#include "ops/core/log.hpp"
#include "runtime/context.hpp"
#include "runtime/signature.hpp"

namespace sprat {
namespace {

constexpr int most_threads = 1024;

void require_known(const Names& given, const Names& known, std::string_view verb) {
  for (const std::string& name : given) {
    if (known.contains(name)) continue;
    std::string list;
    for (const std::string& each : known) list += (list.empty() ? "" : ", ") + each;
    fail(ErrorCode::invalid, "there is nothing called '{}' to {}; there are: {}", name, verb, list);
  }
}

}  // namespace

Options checked(Options options) {
  require(options.threads >= 0 && options.threads <= most_threads, "threads must be from 0 to {}, not {}", most_threads,
          options.threads);
  if (options.threads == 0) options.threads = cpu::usable_cores();
  require(options.precision == Element::f32 || is_narrow_float(options.precision),
          "the precision must be float32, float16 or bfloat16, not {}", options.precision);
  if (options.place == Place::cpu && options.precision != Element::f32) {
    fail(ErrorCode::unsupported, "the precision {} needs a GPU: the CPU computes in float32", options.precision);
  }
  if (options.place == Place::gpu && options.layout != ImageLayout::automatic && options.layout != ImageLayout::nhwc) {
    fail(ErrorCode::unsupported, "a GPU's images lie channels last: its layout must be auto or nhwc");
  }
  Names switches = cuda::names_to_disable();
  switches.merge(cpu::names_to_disable());
  switches.merge(pass_switches());
  require_known(options.disabled, switches, "disable");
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

  State(ImportedModel imported, const Options& given)
      : options(checked(given)),
        summary(std::move(imported.summary)),
        signature(summary.inputs),
        processor(cpu::Cpu::with(cpu::best_isa())),
        pool(options.threads),
        gpu(options.place == Place::gpu ? std::make_unique<cuda::Gpu>(cuda::load_module(), options.gpu) : nullptr),
        cpu_backend(cpu::make_backend(processor, pool, options.disabled)),
        gpu_backend(gpu ? cuda::make_backend(*gpu, options, pool) : nullptr),
        compiler{options, *cpu_backend, gpu_backend.get()},
        plan(compile(*imported.graph, compiler)) {}

  std::unique_ptr<Seat> take_seat() {
    const std::scoped_lock lock(mutex);
    if (free_seats.empty()) {
      free_seats.reserve(++seat_count);  // So that giving one back cannot fail.
      return std::make_unique<Seat>(*this);
    }
    std::unique_ptr<Seat> seat = std::move(free_seats.back());
    free_seats.pop_back();
    return seat;
  }

  void give_back(std::unique_ptr<Seat> seat) {
    seat->inputs.clear();
    const std::scoped_lock lock(mutex);
    most_used.arena_bytes = std::max(most_used.arena_bytes, seat->context.arena_bytes());
    most_used.live_bytes = std::max(most_used.live_bytes, seat->context.live_bytes());
    free_seats.push_back(std::move(seat));
  }

  Options options;
  Summary summary;
  Signature signature;
  cpu::Cpu processor;
  cpu::ThreadPool pool;
  std::unique_ptr<cuda::Gpu> gpu;
  std::unique_ptr<Backend> cpu_backend;
  std::unique_ptr<Backend> gpu_backend;
  Compiler compiler;
  std::unique_ptr<const Plan> plan;

  std::mutex mutex;
  std::vector<std::unique_ptr<Seat>> free_seats;
  size_t seat_count = 0;
  MemoryUse most_used;
};

Model::Model(ImportedModel imported, const Options& options)
    : state_(std::make_shared<State>(std::move(imported), options)) {
  log(LogLevel::info, text("compiled for {} on {} threads, with {} bytes of weights", instruction_set(), threads(),
                           memory_use().weight_bytes));
}

const Summary& Model::summary() const { return state_->summary; }
const Plan& Model::plan() const { return *state_->plan; }
int Model::threads() const { return state_->pool.threads(); }
std::string_view Model::instruction_set() const { return name_of(state_->processor.isa); }

std::string Model::device() const {
  if (!state_->gpu) return "cpu";
  const cuda::module::Properties& properties = state_->gpu->properties();
  return text("{} ({})", std::string_view(properties.name), std::string_view(properties.libraries));
}

MemoryUse Model::memory_use() const {
  const std::scoped_lock lock(state_->mutex);
  MemoryUse use = state_->most_used;
  use.weight_bytes = state_->cpu_backend->weight_bytes() + (state_->gpu ? state_->gpu_backend->weight_bytes() : 0);
  return use;
}

Journal Model::journal() const {
  const std::scoped_lock lock(state_->compiler.mutex);
  return state_->compiler.journal;
}

void Model::run(Tensors inputs, std::span<Tensor> outputs, const RunOptions& options) const {
  require(inputs.size() == summary().inputs.size() && outputs.size() == summary().outputs.size(),
          "the model has {} inputs and {} outputs", summary().inputs.size(), summary().outputs.size());
  require(options.destinations.empty() || options.destinations.size() == outputs.size(),
          "memory is given for {} outputs, but the model has {}", options.destinations.size(), outputs.size());
  const cpu::ThreadPool::Caller caller(state_->pool);
  std::unique_ptr<State::Seat> seat = state_->take_seat();
  const absl::Cleanup give_back = [&] { state_->give_back(std::move(seat)); };
  seat->inputs.assign(inputs.begin(), inputs.end());
  state_->signature.complete(seat->inputs);
  seat->context.run(seat->inputs, outputs, options);
}

}  // namespace sprat
