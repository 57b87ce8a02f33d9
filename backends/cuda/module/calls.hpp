// The entries of the table as ordinary functions, which throw. The real device and the simulated one each define these
// and the structs that they take. table.hpp says what each means.
#pragma once

#include <span>

#include "backends/cuda/module/failure.hpp"

namespace sprat::cuda::module {

Device* open(int ordinal, Properties& properties);
void close(Device* device) noexcept;

void* allocate(Device& device, size_t bytes, bool pinned);
void release(Device* device, void* memory, bool pinned) noexcept;
bool owns(Device& device, const void* address);

Kernel* compile(Device& device, const char* source);
void destroy_kernel(Kernel* kernel) noexcept;
Plan* plan(Device& device, const Operation& operation, PlanFacts& facts);
void destroy_plan(Plan* plan) noexcept;

Stream* create_stream(Device& device);
void destroy_stream(Stream* stream) noexcept;
void attach(Stream& stream, bool is_callers, void* callers);
void detach(Stream& stream);
void wait(Stream& stream);

void copy(Stream& stream, void* to, const void* from, size_t bytes);
void launch(Stream& stream, Kernel& kernel, const Grid& grid, bool early, const Call& call);
void execute(Stream& stream, Plan& plan, const Call& call);
void stamp(Stream& stream, uint32_t number);
double seconds_between(Stream& stream, uint32_t first, uint32_t second);

void begin_capture(Stream& stream);
Graph* end_capture(Stream& stream);
void follow(Stream& stream, std::span<const uint32_t> calls);
void replay(Stream& stream, Graph& graph);
void destroy_graph(Graph* graph) noexcept;

}  // namespace sprat::cuda::module
