#include "check.h"

static packrt_value slots[12];
static packrt_value result;
static packrt_stack stack;

static packrt_status last(packrt_call *call) {
  call->result = call->args[call->count - 1];
  return PACKRT_OK;
}

static packrt_status each_type(packrt_call *call) {
  PACKRT_TRY(packrt_check_args(call, "ifbshyt"));
  const packrt_value *args = call->args;
  bool intact = args[0].as.integer == INT64_MIN && args[1].as.real == 0.5 &&
                args[2].as.integer == 1 && !strcmp(args[3].as.string, "text") &&
                args[4].as.handle == &stack && args[5].as.bytes->size == 3 &&
                args[6].as.tensor->dtype.bits == 16;
  return intact ? PACKRT_OK : PACKRT_CALL_FAILED;
}

static packrt_status factorial(packrt_call *call) {
  PACKRT_TRY(packrt_check_args(call, "i"));
  int64_t n = call->args[0].as.integer;
  packrt_value slot;
  packrt_stack inner;
  packrt_stack_init_nested(&inner, &slot, 1, call);
  packrt_push_int(&inner, n > 1 ? n - 1 : 1);
  PACKRT_TRY(packrt_stack_call(&inner, n > 1 ? "factorial" : "last", PACKRT_TYPE_INT, &call->result,
                               call->error));
  call->result.as.integer *= n;
  return PACKRT_OK;
}

static packrt_status reenter(packrt_call *call) {
  return packrt_stack_call(&stack, "last", PACKRT_TYPE_ANY, NULL, call->error);
}

static const packrt_function later[] = {PACKRT_FUNCTION("last", reenter, NULL, NULL),
                                        PACKRT_FUNCTION("reenter", reenter, NULL, NULL)};
static const packrt_table later_table = PACKRT_TABLE(later, NULL);
static const packrt_function functions[] = {PACKRT_FUNCTION("last", last, NULL, NULL),
                                            PACKRT_FUNCTION("each_type", each_type, NULL, NULL),
                                            PACKRT_FUNCTION("factorial", factorial, NULL, NULL)};
static const packrt_table table = PACKRT_TABLE(functions, &later_table);

static packrt_status invoke(const char *name, int32_t type) {
  return packrt_stack_call(&stack, name, type, &result, &error);
}

static void field_calls_descriptors_are_copied_and_overflow_is_checked(void) {
  for (size_t capacity = 0; capacity <= PACKRT_COUNT(slots); capacity++) {
    packrt_tensor tensor = packrt_tensor_of(NULL, PACKRT_INT, 16, 0, NULL);
    memset(slots, 0xAA, sizeof slots);
    packrt_stack_init(&stack, slots, capacity, &table);
    packrt_push_int(&stack, INT64_MIN);
    packrt_push_float(&stack, 0.5);
    packrt_push_bool(&stack, true);
    packrt_push_string(&stack, "text");
    packrt_push_handle(&stack, &stack);
    packrt_push_bytes(&stack, "a\0b", 3);
    packrt_push_tensor(&stack, &tensor);
    memset(&tensor, 0, sizeof tensor);
    if (capacity >= 11) {
      OK(invoke("each_type", PACKRT_TYPE_NONE));
    } else {
      FAILS(invoke("each_type", PACKRT_TYPE_NONE), PACKRT_NO_MEMORY, "11 slots");
      CHECK(slots[capacity].zero == 0xAAAAAAAA);
    }
  }
}

static void wrong_types_and_nesting(void) {
  packrt_stack_init(&stack, slots, PACKRT_COUNT(slots), &table);
  CHECK(packrt_stack_size() == sizeof stack && packrt_table_find(&table, "last") == functions);
  FAILS(invoke("factorial", PACKRT_TYPE_INT), PACKRT_MISMATCH, "0 were given");
  packrt_push_float(&stack, 1);
  FAILS(invoke("factorial", PACKRT_TYPE_INT), PACKRT_MISMATCH,
        "must be an integer, but is a float");
  packrt_push_string(&stack, NULL);
  FAILS(invoke("last", PACKRT_TYPE_STRING), PACKRT_MISMATCH, "returned nothing");
  FAILS(invoke("reenter", PACKRT_TYPE_ANY), PACKRT_NOT_READY, "in use");
  packrt_push_int(&stack, 1);
  FAILS(invoke("absent", PACKRT_TYPE_ANY), PACKRT_NOT_FOUND, "'absent'");
  packrt_push_int(&stack, 3);
  OK(invoke("factorial", PACKRT_TYPE_INT));
  CHECK(result.as.integer == 6);
}

static void messages_are_escaped_and_cut(void) {
  char text[24];
  packrt_error small = packrt_error_init(text, sizeof text);
  packrt_error_append(&small, "%d %llx %.*s %zd", -5, 255ULL, 2, "a\033b", (ptrdiff_t)-7);
  CHECK(!strcmp(text, "-5 ff a\\x1b -7"));
  packrt_error_append(&small, "%s", "0123456789");
  CHECK(!strcmp(text, "-5 ff a\\x1b -7012345..."));
  CHECK(packrt_error_set(&small, PACKRT_TRUNCATED) == PACKRT_TRUNCATED && !text[0]);
  CHECK(!strcmp(packrt_status_name(small.status), "truncated"));
}

static void dtypes_and_sizes(void) {
  static const char *const names[][2] = {{"int8x4", "int8x4"},
                                         {"uint1", "bool"},
                                         {"bfloat16", "bfloat16"},
                                         {"e4m3_float8", "float8_e4m3fn"}};
  char name[PACKRT_DTYPE_NAME_BYTES];
  packrt_dtype dtype;
  for (size_t i = 0; i < PACKRT_COUNT(names); i++) {
    CHECK(packrt_dtype_parse(names[i][0], &dtype) &&
          !strcmp(packrt_dtype_name(dtype, name), names[i][1]));
  }
  CHECK(!packrt_dtype_parse("int256", &dtype) && !packrt_dtype_parse("int8x0", &dtype));
  int64_t shape[] = {2, 3};
  packrt_tensor tensor = packrt_tensor_of(NULL, PACKRT_FLOAT, 32, 2, shape);
  tensor.strides = (const int64_t[]){3, 1};
  CHECK(packrt_tensor_bytes(&tensor) == 24 && packrt_tensor_is_compact(&tensor));
  shape[1] = -1;
  CHECK(packrt_tensor_bytes(&tensor) == SIZE_MAX);
}

int main(void) {
  RUN(field_calls_descriptors_are_copied_and_overflow_is_checked);
  RUN(wrong_types_and_nesting);
  RUN(messages_are_escaped_and_cut);
  RUN(dtypes_and_sizes);
  return failures != 0;
}
