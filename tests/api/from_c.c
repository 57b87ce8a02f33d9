// Proves that the public headers are C, by using them as a C program would.
#include <sprat/inside.h>
#include <sprat/sprat.h>

// The first element of the model's second output, for a = [5, 7] and b = [1, 2]; -1 on failure.
float first_difference_from_c(const void* bytes, size_t size) {
  const float a[] = {5, 7};
  const float b[] = {1, 2};
  const sprat_input inputs[] = {{"a", {a, SPRAT_FLOAT32, 2, {1, 2}, SPRAT_CPU}},
                                {"b", {b, SPRAT_FLOAT32, 2, {1, 2}, SPRAT_CPU}}};
  const sprat_options options = {.size = sizeof options, .threads = 1};
  sprat_model* model = NULL;
  sprat_tensor* outputs[2] = {NULL, NULL};

  sprat_error* error = sprat_model_load_bytes(bytes, size, &options, &model);
  if (!error) error = sprat_model_run(model, inputs, 2, outputs, 2);
  sprat_model_destroy(model);

  const float result = error ? -1 : *(const float*)sprat_tensor_view(outputs[1]).data;
  sprat_tensor_destroy(outputs[0]);
  sprat_tensor_destroy(outputs[1]);
  sprat_error_destroy(error);
  return result;
}
