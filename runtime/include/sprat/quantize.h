// sprat's C API for quantizing an ONNX file. The conventions are those of sprat.h.
#ifndef SPRAT_QUANTIZE_H_
#define SPRAT_QUANTIZE_H_

#include <sprat/custom.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef int32_t sprat_quantize_mode;
enum {
  SPRAT_QUANTIZE_STATIC = 0,   // 8-bit weights and activations in Conv, MatMul and Gemm, as QDQ. It needs samples.
  SPRAT_QUANTIZE_DYNAMIC = 1,  // 8-bit weights in MatMul and Gemm, whose inputs each run quantizes.
  SPRAT_QUANTIZE_INT4 = 2,     // 4-bit weights in MatMul and Gemm, as MatMulNBits. Activations stay float.
};

// How the static mode chooses the range of an activation.
typedef int32_t sprat_range_method;
enum {
  SPRAT_RANGE_PERCENTILE = 0,
  SPRAT_RANGE_MINMAX = 1,
  SPRAT_RANGE_MSE = 2,  // The least squared error of rounding and clipping.
};

enum {
  // Weights lie within +-63, so that runtimes whose sums saturate on processors without VNNI are right too.
  SPRAT_QUANTIZE_7_BIT_WEIGHTS = 1 << 0,
  // Leaves out the roundings that only other runtimes need to be fast.
  SPRAT_QUANTIZE_LEAN = 1 << 1,
};

// The inputs of one run. All that it points to must last until the next sample is asked for.
typedef struct sprat_sample {
  const sprat_input* inputs;  // In the CPU's memory.
  size_t input_count;
  const char* name;  // For messages. May be NULL.
} sprat_sample;

// Zero is each field's default: sprat_quantize_options options = {.size = sizeof options};
typedef struct sprat_quantize_options {
  size_t size;
  sprat_quantize_mode mode;
  uint32_t flags;
  sprat_range_method range_method;
  int32_t block_size;  // How many 4-bit weights share a scale: 16, 32, 64, 128 or 256. The default is 32.
  double percentile;   // For SPRAT_RANGE_PERCENTILE: above 50 and at most 100. The default is 99.999.
  // The most sensitive layers stay in float until the report's error is no more than this. It needs samples.
  double max_error;
  const char* const* keep;  // Layers that stay in float, by the names of their nodes.
  size_t keep_count;
  int32_t threads;  // 0 takes every core that the process may use.
  const sprat_registry* registry;

  // Both callbacks run on the caller's thread. Each returns NULL, or an error from sprat_error_create, which ends the
  // work and is returned as it is.
  void* context;
  size_t sample_count;
  // May be asked for a sample more than once, and must then give the same.
  sprat_error* (*read_sample)(void* context, size_t index, sprat_sample* sample);
  // Called before each of a stage's `total` steps. `stage` is such as "Calibrating". May be NULL.
  sprat_error* (*progress)(void* context, const char* stage, size_t done, size_t total);
} sprat_quantize_options;

// A node with weights that the mode can quantize.
typedef struct sprat_quantized_layer {
  const char* name;
  const char* operation;
  bool is_quantized;
  double sensitivity;  // The error with this layer alone quantized. NaN unless `max_error` called for a search.
} sprat_quantized_layer;

typedef struct sprat_quantize_report {
  // Against the float model, over all samples: the norm of the difference as a share of the norm of the output, for
  // the float output that is worst. NaN if there is no sample or no such output.
  double error;
  const char* worst_output;
  const sprat_quantized_layer* const* layers;
  size_t layer_count;
} sprat_quantize_report;

// Writes an ONNX file, which appears whole or not at all, and never replaces the model's own. If it would be over 2 GB,
// its weights go to `output_path` + ".data". `report` may be NULL.
SPRAT_API sprat_error* sprat_quantize(const char* path, const sprat_quantize_options* options, const char* output_path,
                                      const sprat_quantize_report** report);
SPRAT_API void sprat_quantize_report_destroy(const sprat_quantize_report* report);

#ifdef __cplusplus
}
#endif

#endif  // SPRAT_QUANTIZE_H_
