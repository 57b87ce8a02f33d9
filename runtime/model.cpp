#include "runtime/model.hpp"

#include "backends/cpu/backend.hpp"
#include "backends/cpu/thread_pool.hpp"
#include "ops/core/log.hpp"
#include "runtime/context.hpp"
#include "runtime/signature.hpp"

namespace sprat {
namespace {

constexpr int most_threads = 1024;

int threads_for(const Options& options) {
  require(options.threads >= 0 && options.threads <= most_threads, "threads must be from 0 to {}, not {}", most_threads,
          options.threads);
  return options.threads > 0 ? options.threads : cpu::usable_cores();
}

}  // namespace

struct Model::State {
  // What one call has to itself.
  struct Seat {
    explicit Seat(State& model) : context(*model.plan, model.compiler, model.pool) {}

    Context context;
    std::vector<Tensor> inputs;
  };

  State(ImportedModel imported, const Options& options)
      : summary(std::move(imported.summary)),
        signature(summary.inputs),
        processor(cpu::Cpu::with(cpu::best_isa())),
        pool(threads_for(options)),
        backend(cpu::make_backend(processor, pool)),
        compiler{options, *backend},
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

  Summary summary;
  Signature signature;
  cpu::Cpu processor;
  cpu::ThreadPool pool;
  std::unique_ptr<Backend> backend;
  Compiler compiler;
  std::unique_ptr<const Plan> plan;

  std::mutex mutex;
  std::vector<std::unique_ptr<Seat>> free_seats;
  size_t seat_count = 0;
  MemoryUse most_used;
};

Model::Model(ImportedModel imported, const Options& options)
    : state_(std::make_unique<State>(std::move(imported), options)) {
  log(LogLevel::info, text("compiled for {} on {} threads, with {} bytes of weights", instruction_set(), threads(),
                           memory_use().weight_bytes));
}

Model::~Model() = default;

const Summary& Model::summary() const { return state_->summary; }
int Model::threads() const { return state_->pool.threads(); }
std::string_view Model::instruction_set() const { return name_of(state_->processor.isa); }

MemoryUse Model::memory_use() const {
  const std::scoped_lock lock(state_->mutex);
  MemoryUse use = state_->most_used;
  use.weight_bytes = state_->backend->weight_bytes();
  return use;
}

void Model::run(Tensors inputs, std::span<Tensor> outputs, std::vector<StepTime>* profile) const {
  require(inputs.size() == summary().inputs.size() && outputs.size() == summary().outputs.size(),
          "the model has {} inputs and {} outputs", summary().inputs.size(), summary().outputs.size());
  const cpu::ThreadPool::Caller caller(state_->pool);
  std::unique_ptr<State::Seat> seat = state_->take_seat();
  try {
    seat->inputs.assign(inputs.begin(), inputs.end());
    state_->signature.complete(seat->inputs);
    seat->context.run(seat->inputs, outputs, profile);
  } catch (...) {
    state_->give_back(std::move(seat));
    throw;
  }
  state_->give_back(std::move(seat));
}

}  // namespace sprat
