// Runs a model from C, and prints its first output.
#include <sprat/sprat.h>
#include <stdio.h>

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  const float x[] = {1, 2, 3, 4};
  const sprat_string word = {"sprat", 5};
  const sprat_input inputs[] = {
      {"x", {.data = x, .element = SPRAT_FLOAT32, .rank = 5, .shape = {1, 2, 1, 1, 2}}},
      {"word", {.data = &word, .element = SPRAT_STRING, .rank = 1, .shape = {1}}},
  };
  sprat_model* model = NULL;
  sprat_tensor* outputs[2] = {NULL, NULL};
  sprat_error* error = sprat_model_load(argv[1], NULL, &model);
  if (error == NULL) error = sprat_model_run(model, inputs, 2, outputs, 2);
  if (error != NULL) {
    fprintf(stderr, "%s\n", sprat_error_message(error));
    return 1;
  }
  const float* y = sprat_tensor_view(outputs[0]).data;
  printf("%g %g\n", y[0], y[1]);
  sprat_tensor_destroy(outputs[0]);
  sprat_tensor_destroy(outputs[1]);
  sprat_model_destroy(model);
  return 0;
}
