#include "fixture.h"

static void field_graph_dialects(void) {
  static const char *const edits[][2] = {
      {"{", "\xEF\xBB\xBF{"},
      {"\n", "\r\n\t           "},
      {"{'op':'null','name':'x','inputs':[]}", "{'inputs':[],'name':'x','op':'null'}"},
      {"{'nodes'", "{'new':[{'a':[null,true,-1.5e+3,'}\\'']},{}],'nodes'"},
      {"'shape'", "'count':['size_t',5],'storage_scope':['list_str',['','global']],'shape'"},
      {"'shape'", "'device_index':['list_int',[1,1,1,1,1,1]],'shape'"},
      {"[0,1,2,3,3,0]", "[0,-1,2,3,3,0]"},
      {"'name':'w'", "'n\\u0061me':'\\u0077'"},
      {"'attrs':{'func_name'", "'attr':{'num_inputs':'2','hash':'x','func_name'"},
      {"[[0,0,0],[1,0,0]]", "[[0,0],[1,0]]"},
      {",'node_row_ptr':[0,1,2,3,4,5,6]", ""},
  };
  for (size_t i = 0; i < PACKRT_COUNT(edits); i++) {
    json_set(sample);
    json_replace(edits[i][0], edits[i][1]);
    OK(load(&kernels));
    OK(set_sample_inputs());
    OK(packrt_run(&executor, &error));
    CHECK(output_is(0, 22, 26));
  }
}

static void escapes_become_utf8(void) {
  json_set(sample);
  json_replace("'x'", "'\\u00e9\\u20ac\\ud83d\\ude00\\n'");
  OK(read_graph());
  CHECK(!strcmp(packrt_graph_argument(&graph, 0), "\xC3\xA9\xE2\x82\xAC\xF0\x9F\x98\x80\n"));
  CHECK(!packrt_graph_argument(&graph, 2));
  CHECK(!strcmp(packrt_graph_function(&graph, 0), "add") && !packrt_graph_function(&graph, 1));
}

static void field_graph_syntax_error(void) {
  json_set("{'nodes':[],\n '\xC3\xA9' 1}");
  FAILS(read_graph(), PACKRT_MALFORMED, "line 2, column 6 (byte 19)");
  CHECK(error.offset == 19);
  FAILS(packrt_graph_read(&graph, work, sizeof work, &error), PACKRT_NOT_READY, "did not open");
  FAILS(build_model(NULL), PACKRT_NOT_READY, "not been read");
  CHECK(packrt_model_count(&model, PACKRT_NODES) == 0);
}

static void faults_are_named(void) {
  static const struct {
    const char *old_text, *new_text;
    packrt_status status;
    const char *message;
  } faults[] = {
      {"[[0,0,0],[1", "[[2,0,0],[1", PACKRT_MALFORMED, "no earlier node 2"},
      {"[[0,0,0],[1", "[[0,1,0],[1", PACKRT_MALFORMED, "an output 1"},
      {"[[0,0,0],[1", "[[0],[1", PACKRT_MALFORMED, "a reference"},
      {"'heads':[[3", "'heads':[[6", PACKRT_MALFORMED, "'heads'"},
      {"[0,1],", "[0,0],", PACKRT_MALFORMED, "'arg_nodes'"},
      {"[0,1],", "[0,9],", PACKRT_MALFORMED, "'arg_nodes'"},
      {"[[2],", "[", PACKRT_MALFORMED, "'shape' has 5"},
      {"[[2],", "[[-2],", PACKRT_MALFORMED, "negative"},
      {"[[2],", "[[2.5],", PACKRT_MALFORMED, "integer"},
      {"[[2],", "[[4294967296,4294967296],", PACKRT_TOO_LARGE, "1 TiB"},
      {"[[2],", "[[99999999999999999999],", PACKRT_TOO_LARGE, "too large"},
      {"[1,2],", "[1,3],", PACKRT_MALFORMED, "'__nop'"},
      {"4,5,6]", "4,5,7]", PACKRT_MALFORMED, "'node_row_ptr'"},
      {"5,6]}", "5,6]}x", PACKRT_MALFORMED, "text follows"},
      {"'x'", "'\\q'", PACKRT_MALFORMED, "escape"},
      {"'x'", "'\\u12g4'", PACKRT_MALFORMED, "hexadecimal"},
      {"'x'", "'x','name':'y'", PACKRT_MALFORMED, "repeated key"},
      {"'func_name'", "'other'", PACKRT_MALFORMED, "func_name"},
      {"'add'", "'add','num_inputs':'3'", PACKRT_MALFORMED, "num_inputs"},
      {"'int32'", "'quux'", PACKRT_UNSUPPORTED, "quux"},
      {"'shape'", "'storage_scope':['',['global.texture']],'shape'", PACKRT_UNSUPPORTED, "texture"},
  };
  for (size_t i = 0; i < PACKRT_COUNT(faults); i++) {
    json_set(sample);
    json_replace(faults[i].old_text, faults[i].new_text);
    FAILS(read_graph(), faults[i].status, faults[i].message);
  }
  json_set("{'deep':");
  for (int i = 0; i < 100; i++) json_add("[");
  FAILS(read_graph(), PACKRT_TOO_LARGE, "nested");
}

// Each prefix ends where the buffer does, so that a sanitizer sees a read past it.
static void every_truncation(void) {
  json_set(sample);
  for (size_t size = 1; size < strlen(json); size++) {
    const void *prefix = memcpy(work + sizeof work - size, json, size);
    FAILS(packrt_graph_open(&graph, prefix, size, &error), PACKRT_TRUNCATED, "truncated");
    CHECK(error.offset == size);
  }
}

static void field_wrong_file(void) {
  static const char *const files[][2] = {
      {"version https://git-lfs.github.com/spec/v1\n", "Git LFS"},
      {"<!DOCTYPE html>", "HTML"},
      {"PK\x03\x04", ".npz"},
      {"model/graph.json", "a path"},
      {"", "empty"},
      {"{'nodes':[{'op':'Convolution'}]}", "MXNet"},
      {"{'nodes':[{'op':'conv2d'}]}", "uncompiled"},
      {"{'0':'cat'}", "no 'nodes'"},
  };
  for (size_t i = 0; i < PACKRT_COUNT(files); i++) {
    json_set(files[i][0]);
    FAILS(read_graph(), PACKRT_WRONG_FILE, files[i][1]);
  }
  packrt_params params;
  make_params(2);
  FAILS(packrt_graph_open(&graph, blob, blob_size, &error), PACKRT_WRONG_FILE, "TVM params");
  FAILS(packrt_params_open(&params, json, strlen(json), &error), PACKRT_WRONG_FILE, "JSON");
  FAILS(packrt_params_open(&params, "\x12\1\0\0\0\0\0", 8, &error), PACKRT_WRONG_FILE, "MXNet");
  CHECK(strstr(packrt_identify("\177ELF", 4), "ELF"));
}

static void field_graph_long_name_rank_8_and_40_arguments(void) {
  json_set("{'nodes':[{'op':'null','name':'x'},{'op':'tvm_op','attrs':{'func_name':'");
  for (int i = 0; i < 100; i++) json_add("0123456789");
  json_add("'},'inputs':[[0,0]");
  for (int i = 1; i < 39; i++) json_add(",[0,0]");
  json_add("]}],'arg_nodes':[0],'heads':[[1,0]],'attrs':{'dltype':['',['int32','int32']],");
  json_add("'shape':['',[[2],[1,1,1,1,1,1,1,2]]]}}");
  OK(read_graph());
  OK(build_model(NULL));
  packrt_function_info info;
  CHECK(packrt_model_function(&model, 0, &info) && strlen(info.name) == 1000);
  packrt_function function = PACKRT_FUNCTION(info.name, add, NULL, NULL);
  packrt_table table = {&function, 1, NULL};
  OK(start_executor(&table));
  OK(packrt_set_input(&executor, 0, (int32_t[]){1, 2}, 8, &error));
  OK(packrt_run(&executor, &error));
  CHECK(output_is(0, 39, 78));
}

static void field_graph_outputs_share_a_name(void) {
  json_set(
      "{'heads':[[0,0],[0,1],[0,2]],'arg_nodes':[],'attrs':{'shape':['',[[2],[3],[4]]],"
      "'dltype':['',['int32','int32','int32']]},'nodes':[{'op':'tvm_op','name':'split',"
      "'attrs':{'func_name':'add','num_outputs':'3'}}]}");
  OK(load(&kernels));
  OK(packrt_run(&executor, &error));
  packrt_tensor_info info;
  for (int32_t i = 0; i < 3; i++) {
    CHECK(packrt_model_tensor(&model, PACKRT_OUTPUTS, (uint32_t)i, &info));
    CHECK(!strcmp(info.name, "split") && packrt_tensor_dim(&info, 0) == i + 2);
    CHECK(packrt_tensor_dim(&info, 1) == -1 && output_is((uint32_t)i, i, i));
  }
  CHECK(!packrt_model_tensor(&model, PACKRT_OUTPUTS, 3, &info));
}

static void stated_memory_is_enough_and_needed(void) {
  json_set(sample);
  OK(packrt_graph_open(&graph, json, strlen(json), &error));
  for (size_t base = 0; base < 8; base++) {
    memset(work, 0xAA, sizeof work);
    memset(plan, 0xAA, sizeof plan);
    size_t need = packrt_graph_bytes(&graph);
    FAILS(packrt_graph_read(&graph, work, need - 1, &error), PACKRT_NO_MEMORY, "needed");
    OK(packrt_graph_read(&graph, work + base, need, &error));
    size_t model_need = packrt_model_bytes(&graph, NULL);
    CHECK(packrt_model_build(&model, &graph, NULL, plan, model_need - 1, NULL) == PACKRT_NO_MEMORY);
    OK(packrt_model_build(&model, &graph, NULL, plan + base, model_need, &error));
    CHECK(work[base + need] == 0xAA && plan[base + model_need] == 0xAA);
  }
  FAILS(build_model(&(packrt_build_options){.alignment = 24}), PACKRT_MISMATCH, "power of two");
}

int main(void) {
  RUN(field_graph_dialects);
  RUN(escapes_become_utf8);
  RUN(field_graph_syntax_error);
  RUN(faults_are_named);
  RUN(every_truncation);
  RUN(field_wrong_file);
  RUN(field_graph_long_name_rank_8_and_40_arguments);
  RUN(field_graph_outputs_share_a_name);
  RUN(stated_memory_is_enough_and_needed);
  return failures != 0;
}
