// The caller's own operators, for ONNX files and for the builder. They run on the CPU.
#ifndef SPRAT_CUSTOM_H_
#define SPRAT_CUSTOM_H_

#include <sprat/builder.h>

#ifdef __cplusplus
extern "C" {
#endif

// One use of an operator. It and all that it points at live until the callback returns.
typedef struct sprat_call {
  const sprat_attribute* attributes;
  size_t attribute_count;
  // That of an omitted input is SPRAT_UNKNOWN. Every free size has a name, which only sizes equal to it share.
  const sprat_port* const* input_types;
  size_t input_count;
  size_t output_count;  // How many the node asks for.
  // Only in a run. The types are those that the shape rule gave for these inputs.
  const sprat_view* inputs;
  const sprat_port* const* output_types;
} sprat_call;

// A callback returns NULL, or an error for sprat to pass on and destroy. Any number of threads may be in one at once.
typedef struct sprat_custom_operator {
  size_t size;
  const char* domain;
  const char* name;
  // The shape rule: it checks the call, and declares each output in turn. It sees free sizes while a model is built or
  // loaded, and is called again with the sizes of each run.
  sprat_error* (*infer)(void* context, sprat_call* call);
  // Allocates and fills each output that the node asks for.
  sprat_error* (*run)(void* context, sprat_call* call);
  // Called once no registry, builder or model needs `context`, unless the operator was refused. May be NULL.
  void (*release)(void* context);
  void* context;
} sprat_custom_operator;

// For a callback to return. SPRAT_OK and SPRAT_INTERNAL are passed on as SPRAT_INVALID.
SPRAT_API sprat_error* sprat_error_create(sprat_code code, const char* message);

// In a shape rule: the next output, a tensor of numbers or bools. A free size that is named like one of an input equals
// it. Any other is for the run to choose, and equals those of its name in this call.
SPRAT_API sprat_error* sprat_call_declare(sprat_call* call, sprat_element element, const sprat_dim* shape,
                                          int32_t rank);
// In a run: dense, row-major zeros for an output, once. With a rank of -1, the shape is the declared one. An output
// that was declared but is not asked for may be allocated too.
SPRAT_API sprat_error* sprat_call_allocate(sprat_call* call, size_t output, const int64_t* shape, int32_t rank,
                                           void** data);

// A registry may serve any number of models, and be destroyed before them. Do not add to it while another call reads
// it.
SPRAT_API sprat_error* sprat_registry_create(sprat_registry** registry);
// Refuses a domain and name that sprat or the registry has already. The operator serves every version of its domain.
SPRAT_API sprat_error* sprat_registry_add(sprat_registry* registry, const sprat_custom_operator* custom);
SPRAT_API void sprat_registry_destroy(sprat_registry* registry);

#ifdef __cplusplus
}
#endif

#endif  // SPRAT_CUSTOM_H_
