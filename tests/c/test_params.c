#include "fixture.h"

enum { FIRST_HEADER = 54, FIRST_DATA = FIRST_HEADER + 48 };

static packrt_params params;
static packrt_param found[2];

static packrt_status open_blob(void) {
  return packrt_params_open(&params, blob, blob_size, &error);
}

static packrt_status bind_blob(void) {
  json_set(sample);
  PACKRT_TRY(read_graph());
  PACKRT_TRY(open_blob());
  return packrt_graph_bind_params(&graph, &params, &error);
}

static void field_params_truncated(void) {
  make_params(2);
  for (size_t size = 0; size < blob_size; size++) {
    const void *prefix = memcpy(work + sizeof work - size, blob, size);
    FAILS(packrt_params_open(&params, prefix, size, &error), PACKRT_TRUNCATED, "truncated");
    CHECK(error.found == size && error.expected > size && error.expected <= blob_size);
  }
  CHECK(error.tensor == 1 && says("'extra'"));
  FAILS(packrt_params_open(&params, blob, strlen((char *)blob), &error), PACKRT_TRUNCATED,
        "C string");
}

static void damaged_fields_are_located(void) {
  static const size_t fields[] = {46, FIRST_HEADER, FIRST_HEADER + 24, FIRST_HEADER + 40};
  for (size_t i = 0; i < PACKRT_COUNT(fields); i++) {
    make_params(2);
    blob[fields[i]] = 99;
    FAILS(open_blob(), PACKRT_MALFORMED, "at byte");
    CHECK(error.offset == fields[i]);
  }
}

static void field_params_unused_tensors_and_never_written(void) {
  make_params(2);
  memcpy(json + 1024, blob, blob_size);
  OK(bind_blob());
  OK(build_model(NULL));
  OK(start_executor(&kernels));
  CHECK(packrt_model_count(&model, PACKRT_INPUTS) == 1);
  OK(packrt_set_input(&executor, 0, (int32_t[]){1, 2}, 8, &error));
  OK(packrt_run(&executor, &error));
  CHECK(output_is(0, 22, 26) && !memcmp(json + 1024, blob, blob_size));
  CHECK(packrt_params_next(&params, found) && packrt_params_next(&params, found));
  CHECK(!memcmp(found->name, "extra", 5) && !packrt_params_next(&params, found));
}

static void field_params_zero_tensors_and_weight_never_set(void) {
  make_params(2);
  blob_size = 16;
  put(0, 8);
  put(0, 8);
  OK(bind_blob());
  OK(build_model(NULL));
  OK(start_executor(&kernels));
  OK(packrt_set_input(&executor, 0, (int32_t[]){1, 2}, 8, &error));
  FAILS(packrt_run(&executor, &error), PACKRT_NOT_READY, "'w' is not set");
}

static void field_params_wrong_shape_or_dtype(void) {
  make_params(3);
  FAILS(bind_blob(), PACKRT_MISMATCH, "'w' as int32[2], but it is int32[3]");
  make_params(2);
  blob[FIRST_HEADER + 28] = PACKRT_FLOAT;
  FAILS(bind_blob(), PACKRT_MISMATCH, "float32[2]");
}

static _Alignas(64) const int32_t constant[] = {10, 11};

static void field_params_aligned_weights_are_borrowed(void) {
  int64_t shape = 2;
  packrt_tensor value = packrt_tensor_of((void *)constant, PACKRT_INT, 32, 1, &shape);
  json_set(sample);
  OK(read_graph());
  FAILS(packrt_graph_bind_weight(&graph, "v", &value, &error), PACKRT_NOT_FOUND, "'v'");
  OK(packrt_graph_bind_weight(&graph, "w", &value, &error));
  for (int copy = 0; copy < 2; copy++) {
    packrt_tensor_info info;
    OK(build_model(&(packrt_build_options){.copy_weights = copy}));
    CHECK(packrt_model_tensor(&model, PACKRT_WEIGHTS, 0, &info));
    CHECK((info.weight != constant) == copy && !memcmp(info.weight, constant, 8));
  }
}

static packrt_status lookup(packrt_call *call) {
  if (call->args[0].as.integer == 1) {
    call->result = (packrt_value){.type = PACKRT_TYPE_HANDLE, .as.handle = (void *)constant};
  }
  return PACKRT_OK;
}

static void linked_params(void) {
  packrt_function function = PACKRT_FUNCTION("_lookup_linked_param", lookup, NULL, NULL);
  json_set(sample);
  OK(read_graph());
  OK(packrt_graph_bind_linked(&graph, &(packrt_table){&function, 1, NULL}, &error));
  OK(build_model(NULL));
  OK(start_executor(&kernels));
  OK(packrt_set_input(&executor, 0, (int32_t[]){1, 2}, 8, &error));
  OK(packrt_run(&executor, &error));
  CHECK(output_is(0, 22, 26));
}

static bool read_below(void *limit, size_t offset, void *buffer, size_t size) {
  if (offset + size > *(size_t *)limit) return false;
  memcpy(buffer, blob + offset, size);
  return true;
}

static void source_reader(void) {
  make_params(2);
  size_t limit = blob_size;
  packrt_source source = {read_below, &limit};
  char text[4];
  OK(packrt_params_open_source(&params, source, blob_size, &error));
  CHECK(packrt_params_next(&params, found) && !found->data && found->data_offset == FIRST_DATA);
  FAILS(packrt_params_read_name(&params, found, text, 1, &error), PACKRT_NO_MEMORY, "2 bytes");
  OK(packrt_params_read_name(&params, found, text, 2, &error));
  CHECK(!strcmp(text, "w"));
  OK(packrt_params_read_data(&params, found, 4, text, 4, &error));
  CHECK(!memcmp(text, "\x0B\0\0\0", 4));
  FAILS(packrt_params_read_data(&params, found, 5, text, 4, &error), PACKRT_MISMATCH, "outside");
  limit = FIRST_HEADER;
  FAILS(packrt_params_open_source(&params, source, blob_size, &error), PACKRT_SYSTEM_ERROR,
        "source");
}

// Takes only the bytes of `blob`, in order.
static bool match_blob(void *context, const void *data, size_t size) {
  size_t *at = context;
  if (*at + size > blob_size || memcmp(blob + *at, data, size) != 0) return false;
  *at += size;
  return true;
}

static void writer(void) {
  size_t at = 0;
  packrt_sink sink = {match_blob, &at};
  make_params(2);
  OK(open_blob());
  CHECK(packrt_params_next(&params, &found[0]) && packrt_params_next(&params, &found[1]));
  OK(packrt_params_write(sink, found, 2, &error));
  CHECK(at == blob_size);
  FAILS(packrt_params_write(sink, found, 2, &error), PACKRT_SYSTEM_ERROR, "sink");
  at = 0;
  OK(packrt_params_write_names(sink, found, 2, 0, &error));
  OK(packrt_params_write_header(sink, found, &error));
  CHECK(at == FIRST_DATA);
  at = 0;
  found[1] = found[0];
  FAILS(packrt_params_write(sink, found, 2, &error), PACKRT_MISMATCH, "duplicate name 'w'");
  CHECK(at == 0);
}

static void make_module(const char *key) {
  blob_size = 8;
  put(2, 8);
  put_string("_lib");
  put_string(key);
  put_string("{}");
  put(1, 8);
  put(1, 8);
  put_string("w");
  put_tensor(2, 10);
  put_string("default");
  memset(blob, 0, 8);
  blob[0] = (uint8_t)(blob_size - 8);
}

static void embedded_model(void) {
  packrt_bytes text;
  make_module("GraphExecutorFactory");
  OK(packrt_tvm_blob_open(blob, blob_size, &text, &params, &error));
  CHECK(text.size == 2 && !memcmp(text.data, "{}", 2));
  CHECK(packrt_params_next(&params, found) && found->name[0] == 'w' && found->bytes == 8);
  for (size_t size = 0; size < blob_size; size++) {
    FAILS(packrt_tvm_blob_open(blob, size, &text, &params, &error), PACKRT_TRUNCATED, "truncated");
  }
  make_module("VMExecutable");
  FAILS(packrt_tvm_blob_open(blob, blob_size, &text, &params, &error), PACKRT_UNSUPPORTED,
        "Relay VM");
}

int main(void) {
  RUN(field_params_truncated);
  RUN(damaged_fields_are_located);
  RUN(field_params_unused_tensors_and_never_written);
  RUN(field_params_zero_tensors_and_weight_never_set);
  RUN(field_params_wrong_shape_or_dtype);
  RUN(field_params_aligned_weights_are_borrowed);
  RUN(linked_params);
  RUN(source_reader);
  RUN(writer);
  RUN(embedded_model);
  return failures != 0;
}
