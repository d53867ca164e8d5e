#include "check.h"

static _Alignas(128) uint8_t room[128];
static packrt_stack stack;
static const int64_t shape[] = {2, 3};
static const float input[] = {2, -1, 2, __builtin_nanf(""), -3, -4};
static int32_t indices[6];

static void *take(packrt_heap *heap, size_t bytes, size_t alignment) {
  (void)heap, (void)alignment;
  return bytes <= sizeof room ? room : NULL;
}

static void release(packrt_heap *heap, void *block) { (void)heap, (void)block; }

static void push(const void *data, uint8_t code, int32_t rank, const int64_t *dims) {
  packrt_tensor tensor = packrt_tensor_of((void *)data, code, 32, rank, dims);
  packrt_push_tensor(&stack, &tensor);
}

static packrt_status finish(const char *name, int64_t axis, const char *kind, bool ascending) {
  packrt_push_int(&stack, axis);
  if (kind) packrt_push_string(&stack, kind);
  packrt_push_bool(&stack, ascending);
  return packrt_stack_call(&stack, name, PACKRT_TYPE_NONE, NULL, &error);
}

static packrt_status argsort(int64_t axis, bool ascending) {
  push(input, PACKRT_FLOAT, 2, shape);
  push(indices, PACKRT_INT, 2, shape);
  return finish("tvm.contrib.sort.argsort", axis, NULL, ascending);
}

#define SAME(array, type, ...) (memcmp(array, (const type[]){__VA_ARGS__}, sizeof(array)) == 0)

static void argsort_is_stable_on_any_axis(void) {
  OK(argsort(-1, true));
  CHECK(SAME(indices, int32_t, 1, 0, 2, 2, 1, 0));
  OK(argsort(1, false));
  CHECK(SAME(indices, int32_t, 0, 2, 1, 0, 1, 2));
  OK(argsort(0, true));
  CHECK(SAME(indices, int32_t, 0, 1, 1, 1, 0, 0));
  FAILS(argsort(2, true), PACKRT_MISMATCH, "axis 2");
}

static void sort_integers(void) {
  push((const int32_t[]){5, INT32_MIN, 0, -1, 7, -2}, PACKRT_INT, 2, shape);
  push(indices, PACKRT_INT, 2, shape);
  OK(finish("tvm.contrib.sort.sort", 1, NULL, true));
  CHECK(SAME(indices, int32_t, INT32_MIN, 0, 5, -2, -1, 7));
}

static void topk_with_float_indices(void) {
  float values[2];
  float places[2];
  for (int64_t k = 1; k <= 2; k++) {
    push(input, PACKRT_FLOAT, 2, shape);
    push(values, PACKRT_FLOAT, 1, shape);
    push(places, PACKRT_FLOAT, 1, shape);
    packrt_push_int(&stack, k);
    CHECK(finish("tvm.contrib.sort.topk", 1, "both", true) ==
          (k == 1 ? PACKRT_OK : PACKRT_MISMATCH));
    CHECK(values[0] == -1 && values[1] == -4 && places[0] == 1 && places[1] == 2);
  }
}

static void argsort_nms_sorts_the_counted_part(void) {
  push(input, PACKRT_FLOAT, 2, shape);
  push((const int32_t[]){2, 0}, PACKRT_INT, 1, shape);
  push(indices, PACKRT_INT, 2, shape);
  OK(finish("tvm.contrib.sort.argsort_nms", 1, NULL, true));
  CHECK(SAME(indices, int32_t, 1, 0, 2, 0, 1, 2));
}

int main(void) {
  packrt_value slots[16];
  packrt_table table = packrt_sort_table(NULL);
  packrt_heap heap = {take, release, NULL};
  packrt_stack_init(&stack, slots, PACKRT_COUNT(slots), &table);
  stack.heap = &heap;
  RUN(argsort_is_stable_on_any_axis);
  RUN(sort_integers);
  RUN(topk_with_float_indices);
  RUN(argsort_nms_sorts_the_counted_part);
  return failures != 0;
}
