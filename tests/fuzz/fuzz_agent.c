// The agent, serving a small graph. A stream is served as it is, and again with its checksums
// mended, so that mutations reach the calls.
#include "../../csrc/boards/agent/agent.c"  // NOLINT(bugprone-suspicious-include)
#include "../../csrc/boards/agent/wire.c"   // NOLINT(bugprone-suspicious-include)
#include "fuzz.h"

static const char graph_json[] =
    "{\"nodes\":[{\"op\":\"null\",\"name\":\"x\",\"inputs\":[]},{\"op\":\"tvm_op\",\"name\":\"y\","
    "\"inputs\":[[0,0,0]],\"attrs\":{\"func_name\":\"echo\",\"num_inputs\":\"1\",\"num_outputs\":"
    "\"1\","
    "\"flatten_data\":\"0\"}}],\"arg_nodes\":[0],\"heads\":[[1,0,0]],\"node_row_ptr\":[0,1,2],"
    "\"attrs\":{\"dltype\":[\"list_str\",[\"int32\",\"int32\"]],\"storage_id\":[\"list_int\",[0,1]]"
    ","
    "\"shape\":[\"list_shape\",[[300],[300]]]}}";

static const uint8_t *next_byte;
static size_t bytes_left;

static int read_byte(void) {
  if (!bytes_left) return -1;
  bytes_left--;
  return *next_byte++;
}

static void write_byte(uint8_t byte) { (void)byte; }

static packrt_status echo(packrt_call *call) {
  for (int32_t i = 0; i < call->count; i++) {
    const packrt_value *value = &call->args[i];
    if (value->type == PACKRT_TYPE_TENSOR) {
      memset(value->as.tensor->data, 1, packrt_tensor_bytes(value->as.tensor));
    }
    if (!call->output_count) call->result = *value;
  }
  return PACKRT_OK;
}

static const packrt_function functions[] = {PACKRT_FUNCTION("echo", echo, NULL, NULL)};
static const packrt_table table = PACKRT_TABLE(functions, NULL);

static const packrt_model *served_model(void) {
  static packrt_model model;
  static uint64_t graph_memory[512];
  static uint64_t model_memory[512];
  if (packrt_model_count(&model, PACKRT_NODES)) return &model;
  packrt_graph graph;
  packrt_build_options options = {.alignment = 8};
  fuzz_require(packrt_graph_open(&graph, graph_json, sizeof graph_json - 1, NULL) == PACKRT_OK &&
               packrt_graph_read(&graph, graph_memory, sizeof graph_memory, NULL) == PACKRT_OK &&
               packrt_model_build(&model, &graph, &options, model_memory, sizeof model_memory,
                                  NULL) == PACKRT_OK);
  return &model;
}

static void serve(const uint8_t *data, size_t size) {
  const packrt_table *tables[] = {&table};
  packrt_agent_config config = {.model = served_model(),
                                .tables = tables,
                                .functions = &table,
                                .read_byte = read_byte,
                                .write_byte = write_byte};
  config.arena_bytes = packrt_executor_bytes(config.model, &(packrt_executor_options){0});
  config.arena = malloc(config.arena_bytes);
  next_byte = data;
  bytes_left = size;
  packrt_agent_serve(&config);
  free(config.arena);
}

static uint8_t *mended_end;

static void append(uint8_t byte) { *mended_end++ = byte; }

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  serve(data, size);

  uint8_t *mended = mended_end = malloc(2 * size + 16);
  packrt_agent_config config = {.read_byte = read_byte, .write_byte = append};
  prt_wire wire = {.config = &config};
  next_byte = data;
  bytes_left = size;
  for (size_t length; read_frame(&wire, &length);) {
    if (length < CHECKSUM_BYTES || length > sizeof wire.frame) continue;
    wire.checksum = 0;
    for (size_t i = 0; i < length - CHECKSUM_BYTES; i++) put_byte(&wire, wire.frame.bytes[i]);
    prt_wire_end(&wire);
  }
  serve(mended, (size_t)(mended_end - mended));
  free(mended);
  return 0;
}
