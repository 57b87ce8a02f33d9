#include "tests/simulator/graph.hpp"

#include <algorithm>
#include <random>
#include <utility>

namespace sprat::cuda::module {

bool Graph::add(simulator::Work work, bool is_call) {
  const size_t number = nodes_.size();
  std::vector<size_t> predecessors(std::min<size_t>(number, 1), number - 1);
  if (followed_) predecessors = *std::exchange(followed_, std::nullopt);
  for (const size_t predecessor : predecessors) nodes_[predecessor].successors.push_back(number);
  nodes_.push_back({std::move(work), predecessors.size()});
  if (is_call) calls_.push_back(number);
  return number == 0 || std::ranges::count(predecessors, number - 1) > 0;
}

void Graph::follow(std::span<const uint32_t> calls) {
  followed_.emplace();
  for (const uint32_t call : calls) {
    if (call >= calls_.size())
      fail(Status::fault, "call {} is followed, but only {} are captured", call, calls_.size());
    if (std::ranges::count(*followed_, calls_[call]) > 0) fail(Status::fault, "call {} is followed twice", call);
    followed_->push_back(calls_[call]);
  }
}

std::vector<simulator::Work> Graph::next_order() {
  const uint64_t replay = replays_++;
  std::minstd_rand random(replay + 1);
  std::vector<size_t> waiting;
  std::vector<size_t> ready;
  for (const Node& node : nodes_) {
    if (node.predecessors == 0) ready.push_back(waiting.size());
    waiting.push_back(node.predecessors);
  }
  std::vector<simulator::Work> order;
  while (!ready.empty()) {
    const auto chosen = replay % 3 == 0   ? std::ranges::max_element(ready)
                        : replay % 3 == 1 ? ready.begin() + static_cast<ptrdiff_t>(random() % ready.size())
                                          : std::ranges::min_element(ready);
    const Node& node = nodes_[*chosen];
    ready.erase(chosen);
    order.push_back(node.work);
    for (const size_t successor : node.successors) {
      if (--waiting[successor] == 0) ready.push_back(successor);
    }
  }
  return order;
}

}  // namespace sprat::cuda::module
