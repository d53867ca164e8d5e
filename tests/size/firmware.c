// Calls what firmware needs to load and run a model, so that the linker keeps exactly that.
#include "packrt/packrt.h"

extern const packrt_table kernels;
extern packrt_bytes stored[2];
extern uint8_t memory[2][1024];

packrt_status run(const packrt_model *model, packrt_error *error) {
  packrt_executor executor;
  packrt_executor_options options = {.functions = &kernels};
  packrt_tensor output;
  PACKRT_TRY(packrt_executor_init(&executor, model, &options, memory[0], sizeof memory[0], error));
  PACKRT_TRY(packrt_set_input(&executor, 0, stored[1].data, stored[1].size, error));
  PACKRT_TRY(packrt_run(&executor, error));
  return packrt_get_output(&executor, 0, &output, error);
}

packrt_status from_bundle(packrt_error *error) {
  packrt_bundle bundle;
  packrt_model model;
  PACKRT_TRY(packrt_bundle_open(&bundle, stored[0].data, stored[0].size, error));
  PACKRT_TRY(packrt_bundle_load(&bundle, 0, &model, error));
  return run(&model, error);
}

packrt_status from_json(packrt_error *error) {
  packrt_graph graph;
  packrt_params params;
  packrt_model model;
  PACKRT_TRY(packrt_graph_open(&graph, stored[0].data, stored[0].size, error));
  PACKRT_TRY(packrt_graph_read(&graph, memory[0], sizeof memory[0], error));
  PACKRT_TRY(packrt_params_open(&params, stored[1].data, stored[1].size, error));
  PACKRT_TRY(packrt_graph_bind_params(&graph, &params, error));
  PACKRT_TRY(packrt_model_build(&model, &graph, NULL, memory[1], sizeof memory[1], error));
  return run(&model, error);
}
