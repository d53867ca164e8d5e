#include "fixture.h"

char json[2048 * TEST_ROOM];
_Alignas(64) uint8_t work[4608 * TEST_ROOM];
uint8_t plan[2048 * TEST_ROOM];
_Alignas(8) uint8_t blob[256];
size_t blob_size;
packrt_graph graph;
packrt_model model;
packrt_executor executor;

const char sample[] =
    "{'nodes':[{'op':'null','name':'x','inputs':[]},{'op':'null','name':'w','inputs':[]},\n"
    "{'op':'tvm_op','name':'sum','inputs':[[0,0,0],[1,0,0]],'attrs':{'func_name':'add'}},\n"
    "{'op':'tvm_op','name':'twice','inputs':[[2,0,0],[2,0,0]],'attrs':{'func_name':'add'}},\n"
    "{'op':'tvm_op','name':'row','inputs':[[3,0,0]],'attrs':{'func_name':'__nop'}},\n"
    "{'op':'tvm_op','name':'column','inputs':[[0,0,0]],'attrs':{'func_name':'__nop'}}],\n"
    "'arg_nodes':[0,1],'heads':[[3,0,0],[4,0,0],[5,0,0],[0,0,0]],\n"
    "'attrs':{'shape':['list_shape',[[2],[2],[2],[2],[1,2],[2,1]]],\n"
    "'dltype':['list_str',['int32','int32','int32','int32','int32','int32']],\n"
    "'storage_id':['list_int',[0,1,2,3,3,0]]},'node_row_ptr':[0,1,2,3,4,5,6]}";

packrt_status add(packrt_call *call) {
  int32_t inputs = call->count - call->output_count;
  for (int32_t output = inputs; output < call->count; output++) {
    const packrt_tensor *result = call->args[output].as.tensor;
    for (size_t i = 0; i < packrt_tensor_elements(result); i++) {
      int32_t sum = output - inputs;
      for (int32_t k = 0; k < inputs; k++) sum += ((int32_t *)call->args[k].as.tensor->data)[i];
      ((int32_t *)result->data)[i] = sum;
    }
  }
  return PACKRT_OK;
}

static const packrt_function functions[] = {PACKRT_FUNCTION("add", add, NULL, NULL)};
const packrt_table kernels = PACKRT_TABLE(functions, NULL);

static void insert(char *at, size_t removed, const char *text) {
  size_t length = strlen(text);
  CHECK(strlen(json) - removed + length < sizeof json);
  memmove(at + length, at + removed, strlen(at + removed) + 1);
  for (size_t i = 0; i < length; i++) at[i] = text[i] == '\'' ? '"' : text[i];
}

void json_add(const char *text) { insert(json + strlen(json), 0, text); }

void json_set(const char *text) {
  json[0] = '\0';
  json_add(text);
}

void json_add_number(size_t number) {
  char text[24];
  packrt_error out = packrt_error_init(text, sizeof text);
  packrt_error_append(&out, "%zu", number);
  json_add(text);
}

void json_replace(const char *old_text, const char *new_text) {
  char *at = json;
  for (; *at; at++) {
    size_t i = 0;
    while (old_text[i] && at[i] == (old_text[i] == '\'' ? '"' : old_text[i])) i++;
    if (!old_text[i]) break;
  }
  CHECK(*at);
  insert(at, strlen(old_text), new_text);
}

packrt_status read_graph(void) {
  PACKRT_TRY(packrt_graph_open(&graph, json, strlen(json), &error));
  return packrt_graph_read(&graph, work, sizeof work, &error);
}

packrt_status build_model(const packrt_build_options *options) {
  return packrt_model_build(&model, &graph, options, plan, sizeof plan, &error);
}

packrt_status start_executor(const packrt_table *table) {
  packrt_executor_options options = {.functions = table};
  memset(work, 0xAA, sizeof work);
  return packrt_executor_init(&executor, &model, &options, work, sizeof work, &error);
}

packrt_status load(const packrt_table *table) {
  PACKRT_TRY(read_graph());
  PACKRT_TRY(build_model(&(packrt_build_options){.functions = table}));
  return start_executor(table);
}

void put(uint64_t value, size_t bytes) {
  CHECK(blob_size + bytes <= sizeof blob);
  for (; bytes; bytes--, value >>= 8) blob[blob_size++] = (uint8_t)value;
}

void put_string(const char *text) {
  put(strlen(text), 8);
  for (; *text; text++) put((uint8_t)*text, 1);
}

void put_tensor(uint32_t length, uint32_t first) {
  put(0xDD5E40F096B4A13F, 8);
  put(0, 8);
  put(1, 8);           // CPU number 0
  put(1, 4);           // rank
  put(0x00012000, 4);  // int, 32 bits, one lane
  put(length, 8);
  put(4ULL * length, 8);
  for (uint32_t i = 0; i < length; i++) put(first + i, 4);
}

void make_params(uint32_t length) {
  blob_size = 0;
  put(0xF7E58D4F05049CB7, 8);
  put(0, 8);
  put(2, 8);
  put_string("w");
  put_string("extra");
  put(2, 8);
  put_tensor(length, 10);
  put_tensor(1, 7);
}

packrt_status set_sample_inputs(void) {
  PACKRT_TRY(packrt_set_input(&executor, 0, (int32_t[]){1, 2}, 8, &error));
  return packrt_set_input_named(&executor, "w", (int32_t[]){10, 11}, 8, &error);
}

bool output_is(uint32_t index, int32_t first, int32_t second) {
  packrt_tensor output;
  return packrt_get_output(&executor, index, &output, &error) == PACKRT_OK &&
         memcmp(output.data, (int32_t[]){first, second}, 8) == 0;
}
