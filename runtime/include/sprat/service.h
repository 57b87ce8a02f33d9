// sprat's C API for services: deadlines, cancelling, warming, trimming and thread pools. The conventions are those of
// sprat.h, whose options set the memory limit and the pool.
#ifndef SPRAT_SERVICE_H_
#define SPRAT_SERVICE_H_

#include <sprat/sprat.h>
#include <sprat/state.h>

#ifdef __cplusplus
extern "C" {
#endif

// Stopping a run

// Any number of runs and threads may share one. Once cancelled, it stays so.
typedef struct sprat_cancel_token sprat_cancel_token;

SPRAT_API sprat_error* sprat_cancel_token_create(sprat_cancel_token** token);
// Returns at once. A signal handler may call it.
SPRAT_API void sprat_cancel_token_cancel(sprat_cancel_token* token);
SPRAT_API bool sprat_cancel_token_is_cancelled(const sprat_cancel_token* token);
SPRAT_API void sprat_cancel_token_destroy(sprat_cancel_token* token);

// The deadline that lies this far ahead. With 0, less, or NaN, it has passed already.
SPRAT_API int64_t sprat_deadline_after(double seconds);

// Zero is each field's default. A run that is stopped fails with SPRAT_TIMEOUT or SPRAT_CANCELLED.
typedef struct sprat_run_options {
  size_t size;
  int64_t deadline;  // In nanoseconds of CLOCK_MONOTONIC; 0 is none.
  const sprat_cancel_token* cancel;
} sprat_run_options;

// As the functions without `_with`. `options` may be NULL.
SPRAT_API sprat_error* sprat_model_run_with(const sprat_model* model, const sprat_run_options* options,
                                            const sprat_input* inputs, size_t input_count, sprat_tensor** outputs,
                                            size_t output_count);
SPRAT_API sprat_error* sprat_model_run_into_with(const sprat_model* model, const sprat_run_options* options,
                                                 const sprat_input* inputs, size_t input_count, sprat_output* outputs,
                                                 size_t output_count, void* stream);
SPRAT_API sprat_error* sprat_state_run_with(sprat_state* state, const sprat_run_options* options,
                                            const sprat_input* inputs, size_t input_count, sprat_tensor** outputs,
                                            size_t output_count);

// Warming and trimming

// Does the work of a first run at these sizes for `callers` threads that will call at once, and keeps it ready beside
// that for other warmed sizes. It runs the model. An input whose data is NULL is fed zeros, or empty strings.
SPRAT_API sprat_error* sprat_model_warm(const sprat_model* model, const sprat_run_options* options,
                                        const sprat_input* inputs, size_t input_count, int32_t callers);
// Frees all that is kept for later runs, and so undoes much of warming. Runs under way are not disturbed.
SPRAT_API void sprat_model_trim(const sprat_model* model);

// Thread pools

// The host's own threads.
typedef struct sprat_scheduler {
  size_t size;
  // Arranges one call of `work(argument)`: on any thread, however late, or at once on this one. sprat never waits for
  // work that has not begun. Any number of threads may call it at once. It should not block.
  void (*schedule)(void* context, void (*work)(void* argument), void* argument);
  // Called once the pool and its models are destroyed, unless the scheduler was refused. Work that is still queued must
  // be called all the same, and returns at once. May be NULL.
  void (*release)(void* context);
  void* context;
} sprat_scheduler;

// A pool may serve any number of models, and be destroyed before them. `threads` share a run, its caller among them; 0
// takes every core that the process may use. With a NULL scheduler, sprat starts the threads itself.
SPRAT_API sprat_error* sprat_thread_pool_create(int32_t threads, const sprat_scheduler* scheduler,
                                                sprat_thread_pool** pool);
SPRAT_API void sprat_thread_pool_destroy(sprat_thread_pool* pool);

#ifdef __cplusplus
}
#endif

#endif  // SPRAT_SERVICE_H_
