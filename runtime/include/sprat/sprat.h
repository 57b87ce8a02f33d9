// sprat's C API: load a model, run it from any number of threads, read its outputs.
//
// - A call that can fail returns NULL, or an error that the caller destroys. It then leaves its results NULL.
// - Handles may be destroyed in any order, on any thread. Destroying NULL does nothing.
// - A call that cannot fail answers a NULL handle with zero, NULL or "".
// - Pointers that a handle gives out live as long as the handle. Strings end in a zero byte.
// - A struct that the caller makes and that may grow begins with its own size. Other structs grow only at the end, and
//   only those that the library hands out by pointer.
#ifndef SPRAT_SPRAT_H_
#define SPRAT_SPRAT_H_

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define SPRAT_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

// "major.minor.patch"
SPRAT_API const char* sprat_version(void);

// Errors

typedef enum sprat_code {
  SPRAT_OK = 0,
  SPRAT_INVALID = 1,      // A model, input or argument breaks a rule.
  SPRAT_UNSUPPORTED = 2,  // It is valid, but sprat cannot run it.
  SPRAT_IO = 3,           // A file cannot be read or written.
  SPRAT_TOO_LARGE = 4,    // A stated limit or the machine's memory is exceeded.
  SPRAT_INTERNAL = 5,     // A fault in sprat or in a library under it.
  SPRAT_DEVICE = 6,       // The GPU that was asked for is missing, or has failed.
  SPRAT_TIMEOUT = 7,      // A run's deadline has passed.
  SPRAT_CANCELLED = 8,    // A run's token was cancelled.
} sprat_code;

typedef struct sprat_error sprat_error;

SPRAT_API sprat_code sprat_error_code(const sprat_error* error);
// Names the file, node or input, and what was expected.
SPRAT_API const char* sprat_error_message(const sprat_error* error);
SPRAT_API void sprat_error_destroy(sprat_error* error);

// Tensors

// The type of a tensor's elements, numbered as in ONNX.
typedef int32_t sprat_element;
enum {
  SPRAT_UNKNOWN = 0,
  SPRAT_FLOAT32 = 1,
  SPRAT_UINT8 = 2,
  SPRAT_INT8 = 3,
  SPRAT_UINT16 = 4,
  SPRAT_INT16 = 5,
  SPRAT_INT32 = 6,
  SPRAT_INT64 = 7,
  SPRAT_STRING = 8,  // Each element is a sprat_string.
  SPRAT_BOOL = 9,    // One byte, 0 or 1.
  SPRAT_FLOAT16 = 10,
  SPRAT_FLOAT64 = 11,
  SPRAT_UINT32 = 12,
  SPRAT_UINT64 = 13,
  SPRAT_BFLOAT16 = 16,
  // Each of these has a byte to itself, however few its bits. Signed integers are sign-extended.
  SPRAT_FLOAT8E4M3FN = 17,
  SPRAT_FLOAT8E4M3FNUZ = 18,
  SPRAT_FLOAT8E5M2 = 19,
  SPRAT_FLOAT8E5M2FNUZ = 20,
  SPRAT_UINT4 = 21,
  SPRAT_INT4 = 22,
  SPRAT_FLOAT4E2M1 = 23,
  SPRAT_FLOAT8E8M0 = 24,
  SPRAT_UINT2 = 25,
  SPRAT_INT2 = 26,
  SPRAT_FLOAT6E2M3 = 27,
  SPRAT_FLOAT6E3M2 = 28,
  // Containers, with numbers of sprat's own. A view of one has rank 1, and each element is the sprat_view of an item.
  SPRAT_SEQUENCE = 64,
  SPRAT_OPTIONAL = 65,  // No item, or one.
  SPRAT_MAP = 66,       // Two items: a vector of keys, and a vector of their values.
};

// UTF-8. Only those that sprat hands out need to have a zero byte after their `size` bytes.
typedef struct sprat_string {
  const char* data;
  size_t size;
} sprat_string;

// NumPy's name, such as "float32"; "unknown" for any other number.
SPRAT_API const char* sprat_element_name(sprat_element element);
// In bytes; 0 if unknown.
SPRAT_API size_t sprat_element_size(sprat_element element);

// Where a model or one of its steps runs, or whose memory holds an array.
typedef int32_t sprat_device;
enum { SPRAT_CPU = 0, SPRAT_CUDA = 1 };

#define SPRAT_MAX_RANK 32

// A dense, row-major array in memory that someone else owns.
typedef struct sprat_view {
  const void* data;  // Aligned to the size of an element.
  sprat_element element;
  int32_t rank;
  int64_t shape[SPRAT_MAX_RANK];
  sprat_device device;  // Only a model on that GPU can read a view in a GPU's memory.
} sprat_view;

// An array that owns its elements, in the CPU's memory, and never changes.
typedef struct sprat_tensor sprat_tensor;

// Converts as a C cast does, except that a float beyond an integer's range saturates and NaN gives 0. Strings and
// containers keep their type.
SPRAT_API sprat_error* sprat_tensor_copy(const sprat_view* view, sprat_element element, sprat_tensor** tensor);
// Reads NumPy's .npy or ONNX's TensorProto (.pb), as the extension says.
SPRAT_API sprat_error* sprat_tensor_read(const char* path, sprat_tensor** tensor);
// The same, but if `expected` is a container, a .pb file is read as a SequenceProto, OptionalProto or MapProto.
SPRAT_API sprat_error* sprat_tensor_read_as(const char* path, sprat_element expected, sprat_tensor** tensor);
// The file appears whole or not at all. Only a .pb file keeps the name, which may be NULL, and holds any type.
SPRAT_API sprat_error* sprat_tensor_write(const char* path, const char* name, const sprat_view* view);
SPRAT_API sprat_view sprat_tensor_view(const sprat_tensor* tensor);
// The name in the file that it was read from, or "".
SPRAT_API const char* sprat_tensor_name(const sprat_tensor* tensor);
SPRAT_API void sprat_tensor_destroy(sprat_tensor* tensor);

// What a model file says of itself

typedef struct sprat_dim {
  int64_t size;      // -1 if free.
  const char* name;  // Of a free dimension; "" if it has none.
} sprat_dim;

// An input or output, as declared.
typedef struct sprat_port {
  const char* name;
  sprat_element element;  // SPRAT_UNKNOWN if not declared.
  int32_t rank;           // -1 if not declared.
  const sprat_dim* shape;
  bool has_default;               // Such an input need not be fed. An optional one is then empty.
  const struct sprat_port* item;  // A container's items, or a map's values. NULL for a tensor.
  sprat_element key;              // Of a map.
} sprat_port;

typedef struct sprat_named_number {
  const char* name;
  int64_t value;
} sprat_named_number;

typedef struct sprat_named_text {
  const char* name;
  const char* value;
} sprat_named_text;

typedef struct sprat_summary {
  const char* producer;
  int64_t ir_version;
  int64_t weight_count;  // Elements.
  int64_t weight_bytes;
  const sprat_port* const* inputs;
  size_t input_count;
  const sprat_port* const* outputs;
  size_t output_count;
  const sprat_named_text* metadata;
  size_t metadata_count;
  const sprat_named_number* opsets;  // The version of each domain.
  size_t opset_count;
  const sprat_named_number* operators;  // How many nodes use each.
  size_t operator_count;
  const char* const* unsupported_operators;
  size_t unsupported_operator_count;
} sprat_summary;

// Works on a model that sprat cannot run, too.
SPRAT_API sprat_error* sprat_summary_read(const char* path, const sprat_summary** summary);
// Only for a summary from sprat_summary_read.
SPRAT_API void sprat_summary_destroy(const sprat_summary* summary);

// Models

#define SPRAT_MAX_THREADS 1024

enum {
  // Runs the graph as the file has it.
  SPRAT_NO_OPTIMIZE = 1 << 0,
  // Forbids the algorithms, such as Winograd's, that round otherwise than a plain sum of products.
  SPRAT_PLAIN_ARITHMETIC = 1 << 1,
  // The first run at each size times the ways to do each step, and keeps the fastest.
  SPRAT_TUNE = 1 << 2,
  // A compiled file is copied and wholly checked, not mapped. The model then needs it no more.
  SPRAT_COPY_FILE = 1 << 3,
  // The model keeps its graph and a plain copy of its weights, for sprat_model_save.
  SPRAT_SAVEABLE = 1 << 4,
};

// How images lie in the CPU's memory between steps. Inputs and outputs keep the shapes that the model declares.
typedef int32_t sprat_layout;
enum {
  SPRAT_LAYOUT_AUTO = 0,  // Whichever costs least, for each region of the graph.
  SPRAT_LAYOUT_NCHW = 1,
  SPRAT_LAYOUT_NHWC = 2,
  SPRAT_LAYOUT_NCHW4 = 3,    // Blocks of 4 channels.
  SPRAT_LAYOUT_NC1HWC0 = 4,  // Blocks of 16.
};

// The caller's own operators: see custom.h.
typedef struct sprat_registry sprat_registry;
// Threads that models share, or the host's own: see service.h.
typedef struct sprat_thread_pool sprat_thread_pool;

// Zero is each field's default: sprat_options options = {.size = sizeof options, .threads = 4};
typedef struct sprat_options {
  size_t size;
  int32_t threads;  // 0 takes every core that the process may use.
  uint32_t flags;
  sprat_device device;
  int32_t gpu;  // As CUDA numbers them.
  // The type in which float32 values are multiplied: that, bfloat16 or, on a GPU, float16. Sums are in float32, and
  // inputs and outputs keep their declared types. A CPU without bfloat16 logs a warning and uses float32.
  sprat_element precision;
  // The most that one library call on a GPU may use. The default is 256 MiB; 1 allows none.
  size_t workspace_bytes;
  // Passes, rules, kernels and features, by name, with commas between them. An unknown name's error lists them all.
  const char* disabled;
  const char* enabled;
  // Tensors of the file's main graph, by name. Each that is no output yet becomes one, after the model's own.
  const char* const* taps;
  size_t tap_count;
  sprat_layout layout;
  const sprat_registry* registry;  // The model keeps those of its operators that it uses.
  // The most bytes of the CPU's memory that all runs may hold together, with the outputs and states that they made;
  // 0 is no limit. Weights and inputs do not count. A run that needs more fails with SPRAT_TOO_LARGE.
  size_t memory_limit;
  const sprat_thread_pool* thread_pool;  // NULL gives the model its own. With one, `threads` is 0 or the pool's.
} sprat_options;

// Never changes, so any number of threads may use it at once.
typedef struct sprat_model sprat_model;

// Reads an ONNX or a compiled file, as its contents say. `options` may be NULL. Afterwards the model needs an ONNX file
// no more; external data is read only from beside it. A compiled file stays mapped: like a shared library, it may be
// removed or replaced by a rename, but must not be written to.
SPRAT_API sprat_error* sprat_model_load(const char* path, const sprat_options* options, sprat_model** model);
// Afterwards the model needs `bytes` no more. External data is refused.
SPRAT_API sprat_error* sprat_model_load_bytes(const void* bytes, size_t size, const sprat_options* options,
                                              sprat_model** model);
SPRAT_API void sprat_model_destroy(sprat_model* model);

// Writes a compiled file, which appears whole or not at all, and never replaces the model's own. It runs nothing, and
// needs no GPU. `options` may be NULL.
SPRAT_API sprat_error* sprat_compile(const char* path, const sprat_options* options, const char* output_path);
// The same for a model that was loaded or built with SPRAT_SAVEABLE, with all that its runs have packed and tuned.
SPRAT_API sprat_error* sprat_model_save(const sprat_model* model, const char* path);

SPRAT_API const sprat_summary* sprat_model_summary(const sprat_model* model);
SPRAT_API int32_t sprat_model_threads(const sprat_model* model);
// The one that its kernels use on this machine.
SPRAT_API const char* sprat_model_instruction_set(const sprat_model* model);
// "cpu", or the GPU's name and the versions of its libraries.
SPRAT_API const char* sprat_model_device(const sprat_model* model);

typedef struct sprat_memory_use {
  size_t size;
  size_t weight_bytes;
  size_t arena_bytes;  // Of the largest run so far.
  size_t live_bytes;   // The most that was alive at once in that run: no arena can be smaller.
  size_t held_bytes;   // What counts against the memory limit now; 0 if there is none.
} sprat_memory_use;

// Set `use->size` first.
SPRAT_API sprat_error* sprat_model_memory_use(const sprat_model* model, sprat_memory_use* use);

// Running

typedef struct sprat_input {
  const char* name;  // NULL feeds the model's input at the same position.
  sprat_view view;   // Read only during the call, and in place unless it holds strings.
} sprat_input;

// `outputs` gets one new tensor for each of the model's outputs, in the summary's order. Inputs in a GPU's memory are
// read on CUDA's default stream.
SPRAT_API sprat_error* sprat_model_run(const sprat_model* model, const sprat_input* inputs, size_t input_count,
                                       sprat_tensor** outputs, size_t output_count);

// The caller's own memory for one output.
typedef struct sprat_output {
  void* data;       // Aligned to the size of an element. It overlaps no input and no other output.
  size_t capacity;  // In bytes. If it is too small, the error names the size that is needed.
  sprat_device device;
  sprat_view result;  // A run sets this to the output, at `data`.
} sprat_output;

// Writes each of the model's outputs, in the summary's order, into the caller's memory. If any input or output lies on
// the GPU, the run follows earlier work on `stream`, a cudaStream_t. If all outputs do, it may still be under way when
// the call returns: what lies on the GPU is then in use until the stream has passed it.
SPRAT_API sprat_error* sprat_model_run_into(const sprat_model* model, const sprat_input* inputs, size_t input_count,
                                            sprat_output* outputs, size_t output_count, void* stream);

typedef struct sprat_step {
  const char* operation;       // "Conv+Add+Clamp"
  const char* kernel;          // "winograd"
  const char* output;          // "float32[1, 64, 56, 56]"
  const char* const* origins;  // The names of the file's nodes that it stands for.
  size_t origin_count;
  double start_seconds;  // From the start of the run.
  double seconds;
  double flops;  // As plain arithmetic would take; 0 for a step that only moves data.
  sprat_device device;
  const char* precision;  // What it computes in: "f32", "bf16", "int8", "f32, 4-bit weights".
} sprat_step;

typedef struct sprat_profile {
  const sprat_step* const* steps;
  size_t step_count;
} sprat_profile;

// Runs once, and times each step.
SPRAT_API sprat_error* sprat_model_profile(const sprat_model* model, const sprat_input* inputs, size_t input_count,
                                           const sprat_profile** profile);
SPRAT_API void sprat_profile_destroy(const sprat_profile* profile);

// Logging

typedef int32_t sprat_log_level;
enum { SPRAT_LOG_DEBUG = 0, SPRAT_LOG_INFO = 1, SPRAT_LOG_WARNING = 2 };

typedef struct sprat_log_sink {
  size_t size;
  sprat_log_level least;  // Less important messages are dropped.
  // Called for one message at a time, from any thread. It must not call sprat.
  void (*write)(void* context, sprat_log_level level, const char* message);
  // Called once sprat has done with `context`, unless the sink was refused. May be NULL.
  void (*release)(void* context);
  void* context;
} sprat_log_sink;

// One sink serves the whole process. With NULL, as at the start, the library is silent.
SPRAT_API sprat_error* sprat_set_log_sink(const sprat_log_sink* sink);

#ifdef __cplusplus
}
#endif

#endif  // SPRAT_SPRAT_H_
