// The C API's cancel tokens, deadlines, warming and thread pools.
#include "runtime/api/service.hpp"

#include <limits>

#include "runtime/api/boundary.hpp"
#include "runtime/api/model.hpp"
#include "runtime/options.hpp"

using namespace sprat;
using namespace sprat::api;

struct sprat_cancel_token {
  // Runs share it, so the handle may go before they end.
  std::shared_ptr<std::atomic<bool>> cancelled = std::make_shared<std::atomic<bool>>();
};

namespace {

// Gives a view without data zeros to show, and returns their memory.
std::shared_ptr<std::byte> fill_blank(sprat_view& view) {
  // `borrow` says what is wrong with a bad view.
  if (view.data != nullptr || view.rank < 0 || view.rank > max_rank) return nullptr;
  const auto size = static_cast<int64_t>(sprat_element_size(view.element));
  const size_t bytes = byte_size_of(Element::u8, {count_of(Extents(view.shape, view.shape + view.rank)), size});
  std::shared_ptr<std::byte> zeros = allocate(bytes);
  std::fill_n(zeros.get(), bytes, std::byte{0});
  view.data = zeros.get();
  view.device = SPRAT_CPU;
  return zeros;
}

std::shared_ptr<cpu::ThreadPool> pool_on(const sprat_scheduler& given, int threads) {
  non_null(given.schedule, "scheduler->schedule");
  const std::shared_ptr<sprat_scheduler> host(new sprat_scheduler{}, [](const sprat_scheduler* ending) {
    if (ending->release) ending->release(ending->context);
    delete ending;
  });
  auto pool = std::make_shared<cpu::ThreadPool>(
      threads, [host](void (*work)(void*), void* argument) { host->schedule(host->context, work, argument); });
  *host = given;  // Last, since a scheduler that is refused is not released.
  return pool;
}

}  // namespace

Stop sprat::api::read_stop(const sprat_run_options* options) {
  if (!options) return {};
  const sprat_run_options given = read_sized(options, "options");
  return {given.deadline, given.cancel ? given.cancel->cancelled : nullptr};
}

sprat_error* sprat_cancel_token_create(sprat_cancel_token** token) {
  return guarded([&] {
    sprat_cancel_token*& result = cleared(token, "token");
    result = new sprat_cancel_token;
  });
}

void sprat_cancel_token_cancel(sprat_cancel_token* token) {
  if (token) *token->cancelled = true;
}

bool sprat_cancel_token_is_cancelled(const sprat_cancel_token* token) { return token && *token->cancelled; }

void sprat_cancel_token_destroy(sprat_cancel_token* token) { delete token; }

int64_t sprat_deadline_after(double seconds) {
  constexpr double century = 3.2e9;  // Far more would overflow.
  if (seconds > century) return std::numeric_limits<int64_t>::max();
  return Stop::now() + (seconds > 0 ? static_cast<int64_t>(seconds * 1e9) : 0);
}

sprat_error* sprat_model_warm(const sprat_model* model, const sprat_run_options* options, const sprat_input* inputs,
                              size_t input_count, int32_t callers) {
  return guarded([&] {
    const Ports& ports = non_null(model, "model")->ports;
    const std::span given = array(inputs, input_count, "inputs");
    std::vector<sprat_input> filled(given.begin(), given.end());
    std::vector<std::shared_ptr<std::byte>> zeros;
    zeros.reserve(filled.size());
    for (sprat_input& input : filled) zeros.push_back(fill_blank(input.view));
    model->model.warm(ports.borrow(filled), callers, read_stop(options));
  });
}

void sprat_model_trim(const sprat_model* model) {
  if (model) model->model.trim();
}

sprat_error* sprat_thread_pool_create(int32_t threads, const sprat_scheduler* scheduler, sprat_thread_pool** pool) {
  return guarded([&] {
    sprat_thread_pool*& result = cleared(pool, "pool");
    const int count = checked({.threads = threads}).threads;
    auto made = std::make_unique<sprat_thread_pool>();
    made->pool =
        scheduler ? pool_on(read_sized(scheduler, "scheduler"), count) : std::make_shared<cpu::ThreadPool>(count);
    result = made.release();
  });
}

void sprat_thread_pool_destroy(sprat_thread_pool* pool) { delete pool; }
