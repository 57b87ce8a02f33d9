// sprat's C API for looking inside a model. The conventions are those of sprat.h, whose options set taps and switches.
#ifndef SPRAT_INSIDE_H_
#define SPRAT_INSIDE_H_

#include <sprat/sprat.h>

#ifdef __cplusplus
extern "C" {
#endif

// The operators that sprat runs

typedef struct sprat_operator {
  const char* domain;  // "ai.onnx" for the default one.
  const char* name;
  int32_t oldest_opset;
  int32_t newest_opset;
  bool on_cuda;  // In its usual forms. Every operator runs on the CPU.
} sprat_operator;

typedef struct sprat_operators {
  const sprat_operator* const* operators;  // By domain, then name.
  size_t count;
} sprat_operators;

// The list is the library's own, and is never destroyed.
SPRAT_API sprat_error* sprat_operators_get(const sprat_operators** operators);

// The nodes of a file

typedef struct sprat_node {
  const char* name;  // Or else that of its first output.
  const char* operation;
  const char* const* inputs;  // With what its subgraphs read from outside.
  size_t input_count;
  const char* const* outputs;  // Each can be tapped.
  size_t output_count;
} sprat_node;

typedef struct sprat_nodes {
  const sprat_node* const* nodes;  // Of the main graph, each after those that it reads.
  size_t count;
} sprat_nodes;

// Only an ONNX file has them.
SPRAT_API sprat_error* sprat_nodes_read(const char* path, const sprat_nodes** nodes);
SPRAT_API void sprat_nodes_destroy(const sprat_nodes* nodes);

// What a compiled file holds, besides its summary

typedef struct sprat_compiled {
  uint32_t format;
  bool optimized;
  sprat_device device;     // For which its graph was optimized. It runs on either.
  const char* packed_for;  // "avx2, packing version 1"; "" if nothing is packed.
  size_t packing_count;
  size_t packed_bytes;
  bool suits_this_cpu;    // If not, a load packs afresh.
  const char* tuned_for;  // The machine and options that its picks are for; "" if it has none.
  size_t tuned_count;     // One for each stage, at each of its sizes.
} sprat_compiled;

// `compiled` gets NULL if the file is not a compiled model.
SPRAT_API sprat_error* sprat_compiled_read(const char* path, const sprat_compiled** compiled);
SPRAT_API void sprat_compiled_destroy(const sprat_compiled* compiled);

// How a model runs

// Why a pass, rule or kernel did not take a node.
typedef struct sprat_refusal {
  const char* by;  // As sprat_options.disabled names it.
  const char* node;
  const char* reason;
} sprat_refusal;

typedef struct sprat_planned_step {
  const char* operation;  // "Conv+Add+Clamp"
  const char* kernel;     // As sprat_options.disabled names it; "" for a reference, a procedure or a movement.
  const char* tasks;      // "copy, winograd"; "" for a view, and for what follows from sizes alone.
  const char* output;     // "float32[1, 64, 56, 56]"
  const char* layout;     // "channels last"
  // Where the output lies: "arena", "constant", its stage's "input" or "output", or, inside a chain, only the "cache".
  const char* memory;
  int64_t offset;              // In the arena, in bytes; otherwise -1.
  const char* const* origins;  // The names of the file's nodes that it stands for.
  size_t origin_count;
} sprat_planned_step;

// Part of an arena, in use from one step of its stage to another, both included.
typedef struct sprat_buffer {
  size_t offset;
  size_t bytes;
  int64_t first_step;
  int64_t last_step;
} sprat_buffer;

typedef struct sprat_stage {
  sprat_device device;
  int64_t runs;  // More than one in a loop. The rest describes the first.
  const sprat_planned_step* const* steps;
  size_t step_count;
  const sprat_buffer* buffers;
  size_t buffer_count;
  size_t arena_bytes;
  size_t live_bytes;  // The most that is alive at once: no arena can be smaller.
} sprat_stage;

typedef struct sprat_explanation {
  const sprat_stage* const* stages;
  size_t stage_count;
  const sprat_named_number* rules;  // How often each applied, by the name that disables it.
  size_t rule_count;
  const sprat_refusal* const* refusals;
  size_t refusal_count;
} sprat_explanation;

// Runs once, since sizes and branches may depend on the data.
SPRAT_API sprat_error* sprat_model_explain(const sprat_model* model, const sprat_input* inputs, size_t input_count,
                                           const sprat_explanation** explanation);
SPRAT_API void sprat_explanation_destroy(const sprat_explanation* explanation);

// Writes the graph that these options, which may be NULL, would compile, as an ONNX file with its weights. It needs no
// GPU. The file appears whole or not at all. Only a file with no node in the domain "ai.sprat" can be run again.
SPRAT_API sprat_error* sprat_optimize(const char* path, const sprat_options* options, const char* output_path);

#ifdef __cplusplus
}
#endif

#endif  // SPRAT_INSIDE_H_
