// Finds the regions, and weighs for each what blocks would cost against the conversions that they would save.
#include "graph/layouts/layouts.hpp"

#include <algorithm>
#include <boost/pending/disjoint_sets.hpp>
#include <map>
#include <set>

#include "graph/layouts/blocking.hpp"
#include "graph/rewriting/queries.hpp"
#include "ops/sampling/resize.hpp"
#include "ops/windows/conv.hpp"
#include "ops/windows/pool.hpp"

namespace sprat {
namespace {

using namespace layouts;  // NOLINT(google-build-using-namespace)
using namespace passes;   // NOLINT(google-build-using-namespace)

// Costs are cycles of one core for each element, and those of kernels are what they take beyond channels last.
constexpr double conversion_cost = 0.7;
constexpr double gathering_cost = 0.4;    // Of the pixels under a convolution's window.
constexpr double storing_cost = 0.8;      // Of a convolution's output, with its epilogue.
constexpr double winograd_saving = 0.05;  // For each term of a 3x3 convolution.
constexpr double tap_cost = 0.06;         // For each term of a depthwise one.
// And these are for each block, whatever its lanes.
constexpr double pixel_cost = 12;   // Of a pool or a Resize.
constexpr double plane_cost = 500;  // Of a depthwise convolution, which also sorts each pixel if it has a stride.
constexpr int64_t typical_free_size = 224;

int64_t typical_size(const Dim& size, int64_t free_size) try {
  return std::max<int64_t>(size.evaluate([&](const Dim&) { return free_size; }), 1);
} catch (const Error&) {
  return free_size;  // The model does not run at that size, which says nothing against the model.
}

double typical_count(Value image) {
  double count = 1;
  for (int axis = 0; axis < image.rank(); ++axis) {
    count *= static_cast<double>(typical_size(image.shape()[axis], axis == 0 ? 1 : typical_free_size));
  }
  return count;
}

double extra_cost(const Node& node, int64_t lanes) {
  const double outputs = typical_count(node.outputs[0]);
  if (node.as<Pool>() || node.as<Resize>()) return outputs * pixel_cost / static_cast<double>(lanes);
  const auto* conv = head_of(node).as<Conv>();
  if (!conv) return 0;
  const Extents weights = node.inputs[1].shape().extents();
  const auto terms = static_cast<double>(count_of(weights)) / static_cast<double>(weights[0]);
  if (weights[0] == conv->groups && weights[1] == 1) {
    const double sorted = conv->window.strides[1] > 1 ? typical_count(node.inputs[0]) : 0;
    return outputs * terms * tap_cost +
           (static_cast<double>(weights[0]) * plane_cost + sorted) / static_cast<double>(lanes);
  }
  const bool loses_winograd = conv->window.kernel == Extents{3, 3} && conv->window.strides == Extents{1, 1};
  const double gathered = outputs / static_cast<double>(weights[0]) * static_cast<double>(conv->groups) * terms;
  return gathered * gathering_cost + outputs * (storing_cost + (loses_winograd ? terms * winograd_saving : 0));
}

// An image that enters or leaves a region, and the lanes that it must have outside: 0 if it may lie channels last.
struct Edge {
  double count = 0;
  int64_t lanes = 0;
};

struct Region {
  std::vector<const Node*> nodes;
  std::map<std::pair<int, int64_t>, Edge> edges;  // By the image's id, and the lanes.

  void add_edge(Value image, int64_t lanes) { edges[{image.id(), lanes}] = {typical_count(image), lanes}; }

  double cost(int64_t lanes) const {
    double cycles = 0;
    for (const auto& [key, edge] : edges) cycles += edge.lanes == lanes ? 0 : edge.count * conversion_cost;
    for (const Node* node : nodes) cycles += lanes == 0 ? 0 : extra_cost(*node, lanes);
    return cycles;
  }

  int64_t cheapest_lanes() const {
    std::set<int64_t> candidates{0};
    for (const auto& [key, edge] : edges) candidates.insert(edge.lanes);
    return std::ranges::min(candidates, {}, [&](int64_t lanes) { return cost(lanes); });
  }
};

// A model's own inputs and outputs are row-major, which for an image is one lane.
int64_t lanes_on_arrival(Value image) {
  if (const Value blocked = arrives_from(image)) return blocked.shape().back().value();
  return graph_of(image).producer(image) ? 0 : 1;
}

int64_t lanes_on_leaving(const Use& use) {
  if (!use.node) return 1;
  const Value blocked = leaves_to(*use.node);
  return blocked ? blocked.shape().back().value() : 0;
}

std::vector<Region> find_regions(const Graph& graph) {
  std::vector<bool> inside(graph.value_count());  // By the id of a node's output.
  const auto is_inside = [&](Value value) { return bool{inside[value.id()]}; };
  boost::disjoint_sets_with_storage<> sets(graph.value_count());
  std::vector<const Node*> members;
  for (const Node* node : graph.nodes()) {
    if (!starts_region(*node) && !(extends_region(*node) && std::ranges::any_of(images_read_by(*node), is_inside))) {
      continue;
    }
    members.push_back(node);
    inside[node->outputs[0].id()] = true;
    for (const Value image : images_read_by(*node)) {
      if (is_inside(image)) sets.union_set(image.id(), node->outputs[0].id());
    }
  }

  std::vector<Region> regions;
  std::map<size_t, size_t> positions;  // By the set.
  for (const Node* node : members) {
    const Value output = node->outputs[0];
    const auto [position, is_new] = positions.try_emplace(sets.find_set(output.id()), regions.size());
    Region& region = is_new ? regions.emplace_back() : regions[position->second];
    region.nodes.push_back(node);
    for (const Value image : images_read_by(*node)) {
      if (!is_inside(image) && !image.fact().constant) region.add_edge(image, lanes_on_arrival(image));
    }
    for (const Use& use : uses_of(output)) {
      if (!use.node || !is_inside(use.node->outputs[0])) region.add_edge(output, lanes_on_leaving(use));
    }
  }
  return regions;
}

}  // namespace

void block_images(Graph& graph, std::optional<int64_t> lanes, Journal& journal) {
  for (const Region& region : find_regions(graph)) {
    const int64_t chosen = lanes ? *lanes : region.cheapest_lanes();
    if (chosen == 0) continue;
    for (const Node* node : region.nodes) {
      if (block(*node, chosen)) ++journal.rewrites["blocked layout"];
    }
  }
}

}  // namespace sprat
