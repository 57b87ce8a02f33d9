// sprat's C API for state: outputs that are fed back to inputs with no copy. The conventions are those of sprat.h.
#ifndef SPRAT_STATE_H_
#define SPRAT_STATE_H_

#include <sprat/sprat.h>

#ifdef __cplusplus
extern "C" {
#endif

// By name: each run's `output` is the next run's `input`.
typedef struct sprat_feedback {
  const char* input;
  const char* output;
} sprat_feedback;

// For one thread at a time. A model may have any number of states, and may be destroyed before them.
typedef struct sprat_state sprat_state;

// An output that is a Concat of its input and more, as a KV cache is, grows in place. `capacity` is the size that it
// can reach along that axis before it must move to larger memory.
SPRAT_API sprat_error* sprat_state_create(const sprat_model* model, const sprat_feedback* pairs, size_t pair_count,
                                          int64_t capacity, sprat_state** state);
SPRAT_API void sprat_state_destroy(sprat_state* state);

// The model's, without the inputs and outputs that are paired.
SPRAT_API const sprat_summary* sprat_state_summary(const sprat_state* state);

// As sprat_model_run and sprat_model_profile, for the state's summary. A run that fails leaves the state as it was.
SPRAT_API sprat_error* sprat_state_run(sprat_state* state, const sprat_input* inputs, size_t input_count,
                                       sprat_tensor** outputs, size_t output_count);
SPRAT_API sprat_error* sprat_state_profile(sprat_state* state, const sprat_input* inputs, size_t input_count,
                                           const sprat_profile** profile);

// Every value is as before the first run: the file's default, or else zeros, or empty if it grows.
SPRAT_API void sprat_state_reset(sprat_state* state);
// What the next run will feed to a paired input.
SPRAT_API sprat_error* sprat_state_read(const sprat_state* state, const char* input, sprat_tensor** value);
// Copies `value`, which lies in the CPU's memory.
SPRAT_API sprat_error* sprat_state_write(sprat_state* state, const char* input, const sprat_view* value);

#ifdef __cplusplus
}
#endif

#endif  // SPRAT_STATE_H_
