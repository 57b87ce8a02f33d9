#include "tests/simulator/simulation.hpp"

#include <algorithm>
#include <cstdlib>
#include <ranges>

namespace sprat::simulator {
namespace {

bool only_plans() {
  const char* mode = std::getenv("SPRAT_SIMULATION");
  return mode && std::string_view(mode) == "plan";
}

}  // namespace

void Backlog::follow(Backlog& other) {
  if (&other != this && !other.is_done()) add([&other, count = other.total()] { other.run_first(count); });
}

void Backlog::run_first(size_t count) {
  while (started_ < count) {
    const Work work = std::move(pending_.front());
    pending_.pop_front();
    ++started_;
    work();
  }
}

Simulation::Simulation() : computes(!only_plans()) {}

Lock Simulation::enter(std::string_view entry, const Device* device) {
  Lock held = lock();
  Record& record = records_[std::string(entry)];
  ++record.calls;
  if (record.failure != Status::ok && (record.failing_call == every_call || record.failing_call == record.calls)) {
    cuda::module::fail(record.failure, "{} fails on demand", entry);
  }
  if (device && !device->fault.empty()) cuda::module::fail(Status::fault, "{}", device->fault);
  return held;
}

void Simulation::destroy(const void* object) {
  const auto is_its = [&](const Object& other) { return other.owner == object; };
  if (objects_.erase(object) == 0 || std::ranges::any_of(objects_ | std::views::values, is_its)) ++tally.misuses;
}

void Simulation::run(Backlog& backlog) {
  backlog.run_first(backlog.total());
  memory.close_all();
}

void Simulation::run_all() {
  for (auto& [stream, backlog] : backlogs_) run(backlog);
}

void Simulation::reset() {
  const Lock held = lock();
  records_.clear();
  tally = {};
  sm = h100_sm;
  memory.limit = Memory::capacity;
}

void Simulation::fail(std::string_view entry, Status status, int64_t nth) {
  const Lock held = lock();
  Record& record = records_[std::string(entry)];
  record.failure = status;
  record.failing_call = nth == every_call ? every_call : record.calls + nth;
}

void Simulation::limit_memory(size_t bytes) {
  const Lock held = lock();
  memory.limit = bytes;
}

void Simulation::set_sm(int chosen) {
  const Lock held = lock();
  sm = chosen;
}

void Simulation::finish(void* callers_stream) {
  const Lock held = lock();
  run(backlog(callers_stream));
}

int64_t Simulation::calls(std::string_view entry) {
  const Lock held = lock();
  return records_[std::string(entry)].calls;
}

Counts Simulation::counts() {
  const Lock held = lock();
  return tally;
}

int64_t Simulation::live(std::string_view entry) {
  const Lock held = lock();
  return std::ranges::count_if(objects_ | std::views::values,
                               [&](const Object& object) { return entry.empty() || object.entry == entry; });
}

Simulation& simulation() {
  static Simulation& only = *new Simulation;  // Never destroyed, as a static model may outlive it.
  return only;
}

}  // namespace sprat::simulator

sprat::simulator::Control* sprat_cuda_control() { return &sprat::simulator::simulation(); }
