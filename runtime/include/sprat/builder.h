// Building a model in code, node by node, from the operators that an ONNX file can name.
//
// Each node's shape rule runs as it is added. A call that fails adds nothing, and leaves the builder usable.
#ifndef SPRAT_BUILDER_H_
#define SPRAT_BUILDER_H_

#include <sprat/sprat.h>

#ifdef __cplusplus
extern "C" {
#endif

// With its bodies, it serves one thread at a time.
typedef struct sprat_builder sprat_builder;
// An input, a constant, or an output of a node. It lives as long as the builder that gave it.
typedef struct sprat_value sprat_value;

// Zero is each field's default.
typedef struct sprat_builder_options {
  size_t size;
  // The version of each domain. That of "", ONNX's own, is 21 unless listed, and at least 18. Any other's is 1.
  const sprat_named_number* opsets;
  size_t opset_count;
  const sprat_registry* registry;  // The builder keeps the operators that it has now.
} sprat_builder_options;

// `options` may be NULL.
SPRAT_API sprat_error* sprat_builder_create(const sprat_builder_options* options, sprat_builder** builder);
// A graph for an attribute of one of `outer`'s nodes, such as a branch of If. It may read the values around it.
SPRAT_API sprat_error* sprat_builder_create_body(sprat_builder* outer, sprat_builder** body);
SPRAT_API void sprat_builder_destroy(sprat_builder* builder);

// No two values or nodes have one name. Wherever a name is NULL or "", the builder makes one up.

// Free dimensions of the same name have the same size.
SPRAT_API sprat_error* sprat_builder_add_input(sprat_builder* builder, const char* name, sprat_element element,
                                               const sprat_dim* shape, int32_t rank, const sprat_value** value);
// Copies the elements.
SPRAT_API sprat_error* sprat_builder_add_constant(sprat_builder* builder, const char* name, const sprat_view* view,
                                                  const sprat_value** value);

// Numbered as in ONNX. Each comment says what an attribute's `data` points at.
typedef int32_t sprat_attribute_kind;
enum {
  SPRAT_ATTRIBUTE_FLOAT = 1,    // A float.
  SPRAT_ATTRIBUTE_INT = 2,      // An int64_t.
  SPRAT_ATTRIBUTE_STRING = 3,   // A sprat_string.
  SPRAT_ATTRIBUTE_TENSOR = 4,   // A sprat_view.
  SPRAT_ATTRIBUTE_GRAPH = 5,    // A sprat_builder: a body of the node's builder, which is copied as it is now.
  SPRAT_ATTRIBUTE_FLOATS = 6,   // `count` floats.
  SPRAT_ATTRIBUTE_INTS = 7,     // `count` of int64_t.
  SPRAT_ATTRIBUTE_STRINGS = 8,  // `count` of sprat_string.
};

typedef struct sprat_attribute {
  const char* name;
  sprat_attribute_kind kind;
  const void* data;
  size_t count;  // Of a list.
} sprat_attribute;

#define SPRAT_MAX_OUTPUTS 65536

// Read only during the call that adds it.
typedef struct sprat_new_node {
  size_t size;
  const char* domain;                // NULL or "" is ONNX's own.
  const char* type;                  // "Conv"
  const sprat_value* const* inputs;  // NULL omits an optional one.
  size_t input_count;
  const sprat_attribute* attributes;
  size_t attribute_count;
  // For errors and profiles. A lone output has it too; several are "name:0", "name:1" and so on.
  const char* name;
  size_t first_output;  // The operator's outputs before this one are left out.
} sprat_new_node;

// `outputs` gets `output_count` of the operator's outputs, from `first_output` on.
SPRAT_API sprat_error* sprat_builder_add_node(sprat_builder* builder, const sprat_new_node* node,
                                              const sprat_value** outputs, size_t output_count);
SPRAT_API sprat_error* sprat_builder_add_output(sprat_builder* builder, const char* name, const sprat_value* value);

// Its name, and its inferred type and shape. A free size is named by its formula, such as "2*batch", if it has one.
SPRAT_API const sprat_port* sprat_value_port(const sprat_value* value);

// The model is the one that loading the saved file would give, with the builder's registry in place of the options'.
// It needs the builder no more, and the builder can go on.
SPRAT_API sprat_error* sprat_builder_compile(const sprat_builder* builder, const sprat_options* options,
                                             sprat_model** model);
// Writes an ONNX file, which appears whole or not at all. It cannot be over 2 GB, and each output must be a tensor
// whose type and rank are known.
SPRAT_API sprat_error* sprat_builder_save(const sprat_builder* builder, const char* path);

#ifdef __cplusplus
}
#endif

#endif  // SPRAT_BUILDER_H_
