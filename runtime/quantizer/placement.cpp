// Images pass from one convolution to the next as bytes. What a matrix product gives stays in float, and so does all
// that follows the last layer.
#include "runtime/quantizer/placement.hpp"

#include <ranges>

namespace sprat::quantizer {
namespace {

// The inputs whose elements the node only picks and moves, as it can on bytes. None if it computes.
std::span<const std::string* const> moved_by(const proto::Node& node) {
  const std::span inputs(node.input().data(), node.input_size());
  if (is_operator(node, "Concat")) return inputs;
  const proto::Attribute* mode = attribute_of(node, "mode");
  const bool moves = (is_operator(node, "Resize") && (!mode || mode->s() == "nearest")) ||
                     (is_operator(node, "MaxPool") && node.output_size() == 1) ||
                     is_any_of(node, {"DepthToSpace", "Flatten", "Identity", "Reshape", "Slice", "SpaceToDepth",
                                      "Split", "Squeeze", "Transpose", "Unsqueeze"});
  return inputs.first(moves ? 1 : 0);
}

class Placer {
 public:
  Placer(const Network& network, std::span<const Layer> layers, const Choice& choice) : network_(network) {
    for (size_t i = 0; i < layers.size(); ++i) {
      if (layers[i].is_table()) continue;
      (choice[i] ? quantized_ : kept_)[layers[i].node] = &layers[i];
    }
  }

  Placement place(bool lean) && {
    find_images();
    find_sources();
    for (const auto& [node, layer] : quantized_) {
      placement_.groups.emplace(layer->input, layer->input);
      if (images_.contains(layer->input)) store(layer->input);
    }
    if (!lean) std::ranges::for_each(network_.nodes(), [&](const proto::Node* node) { store_output(*node); });
    for (const proto::Node* node : std::views::reverse(network_.nodes())) store_inputs(*node);
    for (auto& [name, group] : placement_.groups) group = group_of(name);
    return std::move(placement_);
  }

 private:
  bool is_layer(const proto::Node* node) const { return quantized_.contains(node) || kept_.contains(node); }
  bool is_stored(const std::string& name) const { return placement_.stored.contains(name); }

  // What convolutions give, and what is computed from that alone.
  void find_images() {
    for (const proto::Node* node : network_.nodes()) {
      int activations = 0;
      int images = 0;
      for (const std::string& name : node->input()) {
        activations += network_.is_activation(name) ? 1 : 0;
        images += images_.contains(name) ? 1 : 0;
      }
      if (is_layer(node) ? !is_operator(*node, "Conv") : images == 0 || images < activations) continue;
      for (const std::string& name : node->output()) {
        if (network_.is_activation(name) && (is_layer(node) || network_.fact(name))) images_.insert(name);
      }
    }
  }

  // The activations that some layer depends on.
  void find_sources() {
    const auto is_source = [&](const std::string& name) { return sources_.contains(name); };
    for (const proto::Node* node : std::views::reverse(network_.nodes())) {
      if (!is_layer(node) && std::ranges::none_of(node->output(), is_source)) continue;
      for (const std::string& name : node->input()) {
        if (network_.is_activation(name)) sources_.insert(name);
      }
    }
  }

  // Kernels clamp as they round.
  std::string after_clamp(const std::string& name) const {
    const proto::Node* next = network_.sole_reader(name);
    return next && is_any_of(*next, {"Relu", "Clip"}) && next->input(0) == name ? next->output(0) : name;
  }

  // Other runtimes compute a node in integers only if its output is rounded too.
  void store_output(const proto::Node& node) {
    const auto store_if_useful = [&](const std::string& name) {
      const auto is_kept = [&](const proto::Node* reader) { return kept_.contains(reader); };
      if (sources_.contains(name) && !std::ranges::all_of(network_.readers(name), is_kept)) store(name);
    };
    const auto moved = moved_by(node);
    if (const auto found = quantized_.find(&node); found != quantized_.end() && found->second->is_conv()) {
      store_if_useful(after_clamp(found->second->output));
    } else if (is_operator(node, "Add") && is_stored(node.input(0)) && is_stored(node.input(1))) {
      store_if_useful(after_clamp(node.output(0)));
    } else if (!moved.empty() && std::ranges::all_of(moved, [&](auto* name) { return is_stored(*name); })) {
      std::ranges::for_each(node.output(), store_if_useful);
    }
  }

  // What is moved into a stored tensor is stored too, on the same grid.
  void store_inputs(const proto::Node& node) {
    for (const std::string& output : node.output()) {
      if (!is_stored(output)) continue;
      for (const std::string* input : moved_by(node)) {
        if (!images_.contains(*input)) continue;
        store(*input);
        const std::string group = group_of(output);
        placement_.groups[group_of(*input)] = group;
      }
    }
  }

  void store(const std::string& name) {
    placement_.stored.insert(name);
    placement_.groups.emplace(name, name);
  }

  std::string group_of(std::string name) const {
    while (placement_.groups.at(name) != name) name = placement_.groups.at(name);
    return name;
  }

  const Network& network_;
  HashMap<const proto::Node*, const Layer*> quantized_;
  HashMap<const proto::Node*, const Layer*> kept_;
  NameSet images_;
  NameSet sources_;
  Placement placement_;
};

}  // namespace

Placement place(const Network& network, std::span<const Layer> layers, const Choice& choice, bool lean) {
  return Placer(network, layers, choice).place(lean);
}

}  // namespace sprat::quantizer
