// Parses graph JSON and params from constant data, and runs them in static buffers: no heap.
#include <stdio.h>

#include "packrt/packrt.h"

static const uint8_t graph_json[] = {
#include "graph.json.inc"
};
static const uint8_t params_blob[] = {
#include "model.params.inc"
};

#define KERNELS(X)                                  \
  X(tvmgen_default_fused_nn_conv2d_add_nn_relu)     \
  X(tvmgen_default_fused_nn_max_pool2d)             \
  X(tvmgen_default_fused_nn_conv2d_add_nn_relu_1)   \
  X(tvmgen_default_fused_nn_max_pool2d_1)           \
  X(tvmgen_default_fused_reshape)                   \
  X(tvmgen_default_fused_nn_contrib_dense_pack_add) \
  X(tvmgen_default_fused_nn_softmax)
#define DECLARE(name) PACKRT_DECLARE_TVM_KERNEL(name);
#define ENTRY(name) PACKRT_TVM_KERNEL(name),

KERNELS(DECLARE)
static const packrt_function kernels[] = {KERNELS(ENTRY)};
static const packrt_table table = PACKRT_TABLE(kernels, NULL);

// A buffer that is too small fails with the size that it needs.
static uint8_t model_memory[10 * 1024];  // the plan, and the weights that are not aligned
static uint8_t arena[5 * 1024];          // first the parsed graph, then the tensors and scratch

static packrt_status load(packrt_model *model, packrt_error *error) {
  packrt_graph graph;
  packrt_params params;
  PACKRT_TRY(packrt_graph_open(&graph, graph_json, sizeof graph_json, error));
  PACKRT_TRY(packrt_graph_read(&graph, arena, sizeof arena, error));
  PACKRT_TRY(packrt_params_open(&params, params_blob, sizeof params_blob, error));
  PACKRT_TRY(packrt_graph_bind_params(&graph, &params, error));
  // Kernels from TVM's `c` target need no more alignment than this.
  packrt_build_options options = {.alignment = 16};
  return packrt_model_build(model, &graph, &options, model_memory, sizeof model_memory, error);
}

static packrt_status classify(int *digit, packrt_error *error) {
  packrt_model model;
  packrt_executor executor;
  packrt_executor_options options = {.functions = &table};
  PACKRT_TRY(load(&model, error));
  // What the tensors leave of the arena is the kernels' scratch.
  PACKRT_TRY(packrt_executor_init(&executor, &model, &options, arena, sizeof arena, error));

  // A vertical stroke, drawn straight into the arena.
  packrt_tensor image;
  PACKRT_TRY(packrt_input_buffer(&executor, 0, &image, error));
  for (int i = 0; i < 64; i++) ((float *)image.data)[i] = i % 8 == 3 || i % 8 == 4 ? 1.0F : 0.0F;

  packrt_tensor output;
  PACKRT_TRY(packrt_run(&executor, error));
  PACKRT_TRY(packrt_get_output(&executor, 0, &output, error));
  const float *scores = output.data;
  *digit = 0;
  for (int i = 1; i < 10; i++) *digit = scores[i] > scores[*digit] ? i : *digit;
  return PACKRT_OK;
}

int main(void) {
  char text[128];
  packrt_error error = packrt_error_init(text, sizeof text);
  int digit;
  if (classify(&digit, &error) != PACKRT_OK) {
    puts(text);
    return 1;
  }
  printf("I see a %d\n", digit);
  return 0;
}
