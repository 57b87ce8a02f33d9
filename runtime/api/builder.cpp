// The C API's builders.
#include <absl/cleanup/cleanup.h>
#include <sprat/builder.h>

#include "runtime/api/attribute.hpp"
#include "runtime/api/boundary.hpp"
#include "runtime/api/model.hpp"
#include "runtime/api/options.hpp"
#include "runtime/api/summary.hpp"
#include "serialization/onnx/writing/builder.hpp"

using namespace sprat;
using namespace sprat::api;

struct sprat_value {
  sprat_port port;
  const OnnxBuilder* owner;
};

struct sprat_builder {
  const sprat_value* hand_out(Declaration value) {
    return storage.keep(sprat_value{expose(*storage.keep(std::move(value)), storage), graph.get()});
  }

  std::string name_of(const sprat_value& value) const {
    require(graph->sees(*value.owner), "the value '{}' belongs to another builder", value.port.name);
    return value.port.name;
  }

  std::shared_ptr<OnnxBuilder> graph;
  Storage storage;
};

namespace {

std::string or_empty(const char* string) { return string ? string : ""; }

void add_attribute(const sprat_attribute& given, OnnxBuilder::NewNode& node) {
  const std::string name = or_empty(given.name);
  require(!name.empty(), "an attribute of {} has no name", node.call.name);
  within(text("the attribute '{}' of {}", name, node.call.name), [&] {
    require(!node.call.attributes.contains(name) && !node.bodies.contains(name), "it is given twice");
    if (given.kind == SPRAT_ATTRIBUTE_GRAPH) {
      node.bodies[name] = static_cast<const sprat_builder*>(non_null(given.data, "data"))->graph.get();
    } else {
      node.call.attributes[name] = copy_of(given);
    }
  });
}

OnnxBuilder::NewNode read_node(const sprat_builder& builder, const sprat_new_node& given, size_t output_count) {
  require(output_count >= 1, "a node needs at least one output");
  if (output_count > SPRAT_MAX_OUTPUTS || given.first_output > SPRAT_MAX_OUTPUTS - output_count) {
    fail(ErrorCode::too_large, "a node has at most {} outputs", SPRAT_MAX_OUTPUTS);
  }
  OnnxBuilder::NewNode node{.call = {.domain = std::string(domain_named(or_empty(given.domain))),
                                     .name = non_null(given.type, "node->type"),
                                     .output_count = static_cast<int>(given.first_output + output_count)},
                            .name = or_empty(given.name),
                            .first_output = static_cast<int>(given.first_output)};
  for (const sprat_value* input : array(given.inputs, given.input_count, "node->inputs")) {
    node.inputs.push_back(input ? builder.name_of(*input) : "");
  }
  for (const sprat_attribute& attribute : array(given.attributes, given.attribute_count, "node->attributes")) {
    add_attribute(attribute, node);
  }
  return node;
}

}  // namespace

sprat_error* sprat_builder_create(const sprat_builder_options* options, sprat_builder** builder) {
  return guarded([&] {
    sprat_builder*& result = cleared(builder, "builder");
    const sprat_builder_options given = options ? read_sized(options, "options") : sprat_builder_options{};
    Opsets opsets;
    for (const auto& [domain, version] : array(given.opsets, given.opset_count, "options->opsets")) {
      opsets[std::string(domain_named(or_empty(domain)))] = version;
    }
    CustomOperators custom = given.registry ? given.registry->operators : CustomOperators();
    result = new sprat_builder{std::make_shared<OnnxBuilder>(std::move(opsets), std::move(custom))};
  });
}

sprat_error* sprat_builder_create_body(sprat_builder* outer, sprat_builder** body) {
  return guarded([&] {
    sprat_builder*& result = cleared(body, "body");
    result = new sprat_builder{std::make_shared<OnnxBuilder>(non_null(outer, "outer")->graph)};
  });
}

void sprat_builder_destroy(sprat_builder* builder) { delete builder; }

sprat_error* sprat_builder_add_input(sprat_builder* builder, const char* name, sprat_element element,
                                     const sprat_dim* shape, int32_t rank, const sprat_value** value) {
  return guarded([&] {
    const sprat_value*& result = cleared(value, "value");
    const Fact type =
        within(text("input '{}'", or_empty(name)), [&] { return fact_from(element, shape, rank, Dim::symbol); });
    non_null(builder, "builder");
    result = builder->hand_out(builder->graph->add_input(or_empty(name), type));
  });
}

sprat_error* sprat_builder_add_constant(sprat_builder* builder, const char* name, const sprat_view* view,
                                        const sprat_value** value) {
  return guarded([&] {
    const sprat_value*& result = cleared(value, "value");
    non_null(builder, "builder");
    result = builder->hand_out(builder->graph->add_constant(or_empty(name), constant_from(view)));
  });
}

sprat_error* sprat_builder_add_node(sprat_builder* builder, const sprat_new_node* node, const sprat_value** outputs,
                                    size_t output_count) {
  return guarded([&] {
    const std::span results = array(outputs, output_count, "outputs");
    // The results are not cleared first, since a caller may put an output in an input's place.
    absl::Cleanup clear = [&] { std::ranges::fill(results, nullptr); };
    const auto added = read_node(*non_null(builder, "builder"), read_sized(node, "node"), output_count);
    std::ranges::transform(builder->graph->add_node(added), results.begin(),
                           [&](const Declaration& output) { return builder->hand_out(output); });
    std::move(clear).Cancel();
  });
}

sprat_error* sprat_builder_add_output(sprat_builder* builder, const char* name, const sprat_value* value) {
  return guarded([&] {
    const std::string source = non_null(builder, "builder")->name_of(*non_null(value, "value"));
    builder->graph->add_output(or_empty(name), source);
  });
}

const sprat_port* sprat_value_port(const sprat_value* value) { return value ? &value->port : nullptr; }

sprat_error* sprat_builder_compile(const sprat_builder* builder, const sprat_options* options, sprat_model** model) {
  return guarded([&] {
    sprat_model*& result = cleared(model, "model");
    const Options settings = read_options(options);
    ImportedModel imported = non_null(builder, "builder")->graph->import(read_reading(options).taps);
    result = new sprat_model({{std::move(imported)}}, settings);
  });
}

sprat_error* sprat_builder_save(const sprat_builder* builder, const char* path) {
  return guarded([&] { non_null(builder, "builder")->graph->save(non_null(path, "path")); });
}
