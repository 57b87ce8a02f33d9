// Turns the functions of calls.hpp into the table, from which no exception escapes.
#include "backends/cuda/module/calls.hpp"

namespace sprat::cuda::module {
namespace {

// Of a fixed size, so that reporting a failure cannot fail.
thread_local char message[4096];

Status report(Status status, const char* text) {
  set_text(message, text);
  return status;
}

Status guard(const auto& call) noexcept {
  try {
    call();
    return Status::ok;
  } catch (const Failure& failure) {
    return report(failure.status, failure.what());
  } catch (const std::bad_alloc&) {
    return report(Status::no_memory, "the CPU is out of memory");
  } catch (const std::exception& error) {
    return report(Status::fault, error.what());
  }
}

// clang-format off
constexpr Table table{
    .version = Table::this_version,
    .last_message = []() -> const char* { return message; },
    .open = [](int32_t ordinal, Device** device, Properties* properties) {
      return guard([&] { *device = open(ordinal, *properties); });
    },
    .close = close,
    .allocate = [](Device* device, size_t bytes, bool pinned, void** memory) {
      return guard([&] { *memory = allocate(*device, bytes, pinned); });
    },
    .release = release,
    .owns = [](Device* device, const void* address, bool* owned) {
      return guard([&] { *owned = owns(*device, address); });
    },
    .compile = [](Device* device, const char* source, Kernel** kernel) {
      return guard([&] { *kernel = compile(*device, source); });
    },
    .destroy_kernel = destroy_kernel,
    .plan = [](Device* device, const Operation* operation, Plan** made, PlanFacts* facts) {
      return guard([&] { *made = plan(*device, *operation, *facts); });
    },
    .destroy_plan = destroy_plan,
    .create_stream = [](Device* device, Stream** stream) { return guard([&] { *stream = create_stream(*device); }); },
    .destroy_stream = destroy_stream,
    .attach = [](Stream* stream, bool is_callers, void* callers) {
      return guard([&] { attach(*stream, is_callers, callers); });
    },
    .detach = [](Stream* stream) { return guard([&] { detach(*stream); }); },
    .wait = [](Stream* stream) { return guard([&] { wait(*stream); }); },
    .copy = [](Stream* stream, void* to, const void* from, size_t bytes) {
      return guard([&] { copy(*stream, to, from, bytes); });
    },
    .launch = [](Stream* stream, Kernel* kernel, const Grid* grid, bool early, const Call* call) {
      return guard([&] { launch(*stream, *kernel, *grid, early, *call); });
    },
    .execute = [](Stream* stream, Plan* plan, const Call* call) {
      return guard([&] { execute(*stream, *plan, *call); });
    },
    .stamp = [](Stream* stream, uint32_t number) { return guard([&] { stamp(*stream, number); }); },
    .seconds_between = [](Stream* stream, uint32_t first, uint32_t second, double* seconds) {
      return guard([&] { *seconds = seconds_between(*stream, first, second); });
    },
    .begin_capture = [](Stream* stream) { return guard([&] { begin_capture(*stream); }); },
    .end_capture = [](Stream* stream, Graph** graph) { return guard([&] { *graph = end_capture(*stream); }); },
    .follow = [](Stream* stream, const uint32_t* calls, size_t count) {
      return guard([&] { follow(*stream, {calls, count}); });
    },
    .replay = [](Stream* stream, Graph* graph) { return guard([&] { replay(*stream, *graph); }); },
    .destroy_graph = destroy_graph,
};
// clang-format on

}  // namespace
}  // namespace sprat::cuda::module

const sprat::cuda::module::Table* sprat_cuda_table() { return &sprat::cuda::module::table; }
