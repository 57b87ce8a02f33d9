// Builds a model with a custom operator, as a C program would.
#include <sprat/custom.h>

static sprat_error* infer_sum(void* context, sprat_call* call) {
  (void)context;
  if (call->input_count != 1 || call->input_types[0]->element != SPRAT_FLOAT32 || call->input_types[0]->rank != 1) {
    return sprat_error_create(SPRAT_INVALID, "it takes one vector of float32");
  }
  return sprat_call_declare(call, SPRAT_FLOAT32, NULL, 0);
}

static sprat_error* run_sum(void* context, sprat_call* call) {
  (void)context;
  void* sum = NULL;
  sprat_error* error = sprat_call_allocate(call, 0, NULL, -1, &sum);
  if (error) return error;
  const float* x = call->inputs[0].data;
  for (int64_t i = 0; i < call->inputs[0].shape[0]; ++i) *(float*)sum += x[i];
  return NULL;
}

static void count_release(void* context) { ++*(int*)context; }

// Sum(LeakyRelu(x)), with a slope of 2.
static sprat_error* build(const sprat_registry* registry, sprat_model** model) {
  const sprat_builder_options options = {.size = sizeof options, .registry = registry};
  const sprat_dim length = {-1, "length"};
  const float slope = 2;
  const sprat_attribute alpha = {"alpha", SPRAT_ATTRIBUTE_FLOAT, &slope, 1};
  sprat_builder* builder = NULL;
  const sprat_value* x = NULL;
  const sprat_new_node leaky = {.size = sizeof leaky,
                                .type = "LeakyRelu",
                                .inputs = &x,
                                .input_count = 1,
                                .attributes = &alpha,
                                .attribute_count = 1};
  const sprat_new_node sum = {
      .size = sizeof sum, .domain = "com.example", .type = "Sum", .inputs = &x, .input_count = 1};

  sprat_error* error = sprat_builder_create(&options, &builder);
  if (!error) error = sprat_builder_add_input(builder, "x", SPRAT_FLOAT32, &length, 1, &x);
  if (!error) error = sprat_builder_add_node(builder, &leaky, &x, 1);
  if (!error) error = sprat_builder_add_node(builder, &sum, &x, 1);
  if (!error) error = sprat_builder_add_output(builder, "y", x);
  if (!error) error = sprat_builder_compile(builder, NULL, model);
  sprat_builder_destroy(builder);
  return error;
}

// The model's answer for [40, -2]; -1 on failure.
float scaled_sum_from_c(int* releases) {
  const sprat_custom_operator sum = {sizeof sum, "com.example", "Sum", infer_sum, run_sum, count_release, releases};
  const float x[] = {40, -2};
  const sprat_input input = {"x", {x, SPRAT_FLOAT32, 1, {2}, SPRAT_CPU}};
  sprat_registry* registry = NULL;
  sprat_model* model = NULL;
  sprat_tensor* y = NULL;

  sprat_error* error = sprat_registry_create(&registry);
  if (!error) error = sprat_registry_add(registry, &sum);
  if (!error) error = build(registry, &model);
  sprat_registry_destroy(registry);
  if (!error) error = sprat_model_run(model, &input, 1, &y, 1);
  sprat_model_destroy(model);

  const float result = error ? -1 : *(const float*)sprat_tensor_view(y).data;
  sprat_tensor_destroy(y);
  sprat_error_destroy(error);
  return result;
}
