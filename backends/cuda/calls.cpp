#include "backends/cuda/calls.hpp"

#include <algorithm>
#include <cstring>

#include "ops/core/log.hpp"

namespace sprat::cuda {
namespace {

// Finding branches takes quadratic time.
constexpr size_t most_branched_calls = 4096;

template <class Body>
void as_task(size_t task, Body body) try {
  body();
} catch (const Refusal& refusal) {
  throw TaskError(refusal, task, true);
} catch (const Error& error) {
  throw TaskError(error, task);
}

bool conflict(std::span<const module::Range> some, std::span<const module::Range> others) {
  return std::ranges::any_of(some, [&](const module::Range& a) {
    return std::ranges::any_of(others, [&](const module::Range& b) {
      const auto start = [](const module::Range& range) { return reinterpret_cast<uintptr_t>(range.start); };
      return (a.written || b.written) && start(a) < start(b) + b.bytes && start(b) < start(a) + a.bytes;
    });
  });
}

}  // namespace

Calls::Calls(Gpu& gpu, Executor& executor, std::span<const Task> tasks) : gpu_(gpu) {
  for (const Task& task : tasks) calls_.push_back({&command_of(task)});
  std::vector<std::exception_ptr> failures(calls_.size());
  executor.parallel_for(std::ssize(calls_), [&](int64_t i, int) {
    try {
      Call& call = calls_[i];
      if (!call.command->plan) as_task(i, [&] { call.kernel = gpu.kernel(call.command->definition); });
    } catch (...) {
      failures[i] = std::current_exception();
    }
  });
  for (const std::exception_ptr& failure : failures) {
    if (failure) std::rethrow_exception(failure);
  }
}

void Calls::locate(int* fault_word) {
  for (Call& call : calls_) {
    const Command& command = *call.command;
    call.arguments = command.arguments;
    call.ranges.clear();
    for (const auto& [view, written, position] : command.operands) {
      const std::byte* first = view.bytes();
      std::memcpy(&call.arguments[position], static_cast<const void*>(&first), sizeof first);
      const Interval span = span_of(view);
      const auto size = static_cast<int64_t>(size_of(view.element));
      if (span.size() == 0) continue;
      call.ranges.push_back({view.buffer->data + span.begin * size, static_cast<size_t>(span.size() * size), written});
    }
    if (command.fault.empty()) continue;
    const FaultReport report{fault_word, static_cast<int>(&call - calls_.data()) + 1};
    std::memcpy(&call.arguments[command.fault_position], &report, sizeof report);
    call.ranges.push_back({fault_word, sizeof *fault_word, true});
  }
}

bool Calls::may_fault() const {
  return std::ranges::any_of(calls_, [](const Call& call) { return !call.command->fault.empty(); });
}

std::vector<std::vector<uint32_t>> Calls::dependencies() const {
  std::vector<std::vector<uint32_t>> direct(calls_.size());
  for (uint32_t call = 0; call < calls_.size(); ++call) {
    std::vector<bool> follows(call);
    for (uint32_t earlier = call; earlier-- > 0;) {
      if (!follows[earlier]) {
        if (!conflict(calls_[call].ranges, calls_[earlier].ranges)) continue;
        direct[call].push_back(earlier);
      }
      for (const uint32_t indirect : direct[earlier]) follows[indirect] = true;
    }
  }
  return direct;
}

void Calls::enqueue(Stream& stream, const Call& call, bool early) const {
  const Command& command = *call.command;
  const module::Call given{call.arguments.data(), call.arguments.size(), call.ranges.data(), call.ranges.size()};
  gpu_.check(command.plan ? gpu_.table().execute(stream.handle(), command.plan->handle.get(), &given)
                          : gpu_.table().launch(stream.handle(), call.kernel, &command.grid, early, &given));
}

void Calls::enqueue(Stream& stream, const Manner& manner) const {
  const module::Table& table = gpu_.table();
  const bool branches = manner.branches && calls_.size() <= most_branched_calls;
  const auto follows = branches ? dependencies() : std::vector<std::vector<uint32_t>>();
  if (manner.stamped) gpu_.check(table.stamp(stream.handle(), 0));
  for (uint32_t i = 0; i < calls_.size(); ++i) {
    as_task(i, [&] {
      if (branches) gpu_.check(table.follow(stream.handle(), follows[i].data(), follows[i].size()));
      enqueue(stream, calls_[i], manner.early && i > 0);
      if (manner.stamped) gpu_.check(table.stamp(stream.handle(), i + 1));
    });
  }
}

std::shared_ptr<module::Graph> Calls::capture(Stream& stream, const Manner& manner) const try {
  const module::Table& table = gpu_.table();
  gpu_.check(table.begin_capture(stream.handle()));
  std::exception_ptr failure;
  try {
    enqueue(stream, manner);
  } catch (...) {
    failure = std::current_exception();
  }
  module::Graph* handle = nullptr;
  const module::Status status = table.end_capture(stream.handle(), &handle);
  std::shared_ptr<module::Graph> graph;
  if (status == module::Status::ok) graph = {handle, table.destroy_graph};
  if (failure) std::rethrow_exception(failure);
  gpu_.check(status);
  return graph;
} catch (const Error& error) {
  // If the device is broken, the direct launches will say so.
  log(LogLevel::warning, text("kernels are launched one by one, since no graph could be captured: {}", error.what()));
  return nullptr;
}

}  // namespace sprat::cuda
