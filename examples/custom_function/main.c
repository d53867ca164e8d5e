// A C function as a graph's kernel, and called by name.
//   cc main.c $(pkg-config --cflags --libs packrt) && ./a.out graph.json
#include <stdio.h>

#include "packrt/host.h"
#include "packrt/stack.h"

// Runs once, at start-up, so that `square` need check nothing.
static packrt_status prepare_square(const packrt_call *call, packrt_needs *needs) {
  (void)needs;
  PACKRT_TRY(packrt_check_args(call, "tt"));
  for (int i = 0; i < 2; i++) {
    const packrt_tensor *tensor = call->args[i].as.tensor;
    if (tensor->dtype.code != PACKRT_FLOAT || tensor->dtype.bits != 32 ||
        packrt_tensor_bytes(tensor) != packrt_tensor_bytes(call->args[0].as.tensor)) {
      return PACKRT_FAIL(call->error, PACKRT_MISMATCH, "needs two float32 tensors of one size");
    }
  }
  return PACKRT_OK;
}

static packrt_status square(packrt_call *call) {
  const float *x = call->args[0].as.tensor->data;
  float *out = call->args[1].as.tensor->data;
  size_t count = packrt_tensor_elements(call->args[0].as.tensor);
  for (size_t i = 0; i < count; i++) out[i] = x[i] * x[i];
  return PACKRT_OK;
}

static const packrt_function functions[] = {
    PACKRT_FUNCTION("square", square, prepare_square, NULL)};
static const packrt_table table = PACKRT_TABLE(functions, NULL);
static float numbers[4] = {1, 2, 3, 4};

static void show(const char *how, const float *out) {
  printf("%s: %g %g %g %g\n", how, out[0], out[1], out[2], out[3]);
}

static packrt_status in_a_graph(packrt_executor *executor, packrt_error *error) {
  packrt_tensor out;
  PACKRT_TRY(packrt_set_input(executor, 0, numbers, sizeof numbers, error));
  PACKRT_TRY(packrt_run(executor, error));
  PACKRT_TRY(packrt_get_output(executor, 0, &out, error));
  show("in a graph", out.data);
  return PACKRT_OK;
}

static packrt_status by_name(packrt_error *error) {
  float squares[4] = {0};
  const int64_t shape[] = {4};
  packrt_tensor x = packrt_tensor_of(numbers, PACKRT_FLOAT, 32, 1, shape);
  packrt_tensor out = packrt_tensor_of(squares, PACKRT_FLOAT, 32, 1, shape);
  packrt_value slots[8];
  packrt_stack stack;
  packrt_stack_init(&stack, slots, PACKRT_COUNT(slots), &table);
  packrt_push_tensor(&stack, &x);
  packrt_push_tensor(&stack, &out);
  PACKRT_TRY(packrt_stack_call(&stack, "square", PACKRT_TYPE_NONE, NULL, error));
  show("by name", squares);
  return PACKRT_OK;
}

int main(int argc, char **argv) {
  if (argc != 2) return 2;
  char text[256];
  packrt_error error = packrt_error_init(text, sizeof text);
  packrt_session *session;
  packrt_session_options options = {.graph = argv[1], .functions = &table};
  bool failed = packrt_session_open(&session, &options, &error) ||
                in_a_graph(packrt_session_executor(session), &error) || by_name(&error);
  if (failed) puts(text);
  packrt_session_close(session);
  return failed;
}
