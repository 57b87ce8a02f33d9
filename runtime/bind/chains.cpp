#include "runtime/bind/chains.hpp"

namespace sprat {
namespace {

bool feeds(const BoundTask& first, const BoundTask& second, const BufferTable& buffers) {
  if (!first.task.link || !second.task.link) return false;
  const Link::Matrix& between = first.task.link->target;
  return between.buffer != nullptr && between == second.task.link->source && second.reads_source_once &&
         buffers.lives_only(*between.buffer, between.rows * between.columns * sizeof(float), first.step, second.step);
}

}  // namespace

void form_chains(std::vector<BoundTask>& tasks, BufferTable& buffers, const Backend& backend) {
  std::vector<BoundTask> joined;
  joined.reserve(tasks.size());
  std::vector<const Task*> links;
  for (size_t first = 0; first < tasks.size(); first += links.size()) {
    links = {&tasks[first].task};
    for (size_t i = first + 1;
         i < tasks.size() && links.size() < Link::longest_chain && feeds(tasks[i - 1], tasks[i], buffers); ++i) {
      links.push_back(&tasks[i].task);
    }
    std::optional<Task> chain;
    while (links.size() > 1 && !(chain = backend.chain(links))) links.pop_back();

    BoundTask& last = tasks[first + links.size() - 1];
    if (chain) {
      for (const Task* link : std::span(links).first(links.size() - 1)) buffers.drop(*link->link->target.buffer);
      buffers.merge_steps(tasks[first].step, last.step);
      last.task = std::move(*chain);
      last.origin.instructions = {tasks[first].origin.instructions.data(), last.origin.instructions.data() + 1};
    }
    joined.push_back(std::move(last));
  }
  tasks = std::move(joined);
}

}  // namespace sprat
