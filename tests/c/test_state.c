// Variables and loops.
#include "../../csrc/core/plan.h"
#include "fixture.h"

// total = variable(start), and then `count` times: total += x. All are int32[2]. The outputs are
// the total as it was and as it will be.
static const char accumulator[] =
    "{'nodes':[{'op':'null','name':'x'},{'op':'null','name':'start'},{'op':'null','name':'count'},"
    "{'op':'tvm_op','name':'total','attrs':{'func_name':'packrt.variable'},'inputs':[[1,0]]},"
    "{'op':'tvm_op','name':'sum','attrs':{'func_name':'packrt.carried'},'inputs':[[3,0]]},"
    "{'op':'tvm_op','name':'more','attrs':{'func_name':'add'},'inputs':[[4,0],[0,0]]},"
    "{'op':'tvm_op','name':'next','attrs':{'func_name':'__copy'},'inputs':[[5,0]]},"
    "{'op':'tvm_op','name':'end','attrs':{'func_name':'packrt.repeat'},'inputs':[[4,0],[2,0]]},"
    "{'op':'tvm_op','name':'old','attrs':{'func_name':'__copy'},'inputs':[[3,0]]},"
    "{'op':'tvm_op','name':'new','attrs':{'func_name':'__copy'},'inputs':[[4,0]]}],"
    "'arg_nodes':[0,1,2],'heads':[[8,0],[9,0]],'attrs':{"
    "'dltype':['',['int32','int32','int32','int32','int32','int32','int32','int8','int32','int32']]"
    ","
    "'shape':['',[[2],[1],[1],[2],[2],[2],[2],[0],[2],[2]]],"
    "'storage_id':['',[0,1,2,3,4,5,4,7,8,3]]}}";
enum { TOTAL = 3, SUM = 4, MORE = 5, OLD = 8 };

static const packrt_function state_kernels[] = {PACKRT_OP(variable), PACKRT_OP(carried),
                                                PACKRT_OP(repeat)};
static const packrt_table table = PACKRT_TABLE(state_kernels, &kernels);
static const packrt_build_options tight = {.alignment = 8, .reuse_inputs = true};
static _Alignas(8) int32_t start = 100;
static _Alignas(8) int32_t count;

static packrt_status read_and_bind(int32_t steps) {
  static int64_t one = 1;
  count = steps;
  PACKRT_TRY(read_graph());
  packrt_tensor weight = packrt_tensor_of(&start, PACKRT_INT, 32, 1, &one);
  PACKRT_TRY(packrt_graph_bind_weight(&graph, "start", &weight, &error));
  weight.data = &count;
  return packrt_graph_bind_weight(&graph, "count", &weight, &error);
}

static packrt_status build(int32_t steps) {
  PACKRT_TRY(read_and_bind(steps));
  PACKRT_TRY(packrt_graph_bind_state(&graph, &error));
  return build_model(&tight);
}

static packrt_status run(void) {
  PACKRT_TRY(packrt_set_input(&executor, 0, (int32_t[]){1, 2}, 8, &error));
  return packrt_run(&executor, &error);
}

static packrt_status start_exactly(const packrt_executor_options *options) {
  memset(work, 0xAA, sizeof work);
  return packrt_executor_init(&executor, &model, options, work + 1,
                              packrt_executor_bytes(&model, options), &error);
}

static void variables_last_until_a_reset(void) {
  json_set(accumulator);
  OK(build(3));
  packrt_tensor_info info;
  CHECK(packrt_model_variable(&model, 0, &info) && !strcmp(info.name, "total"));
  CHECK(!packrt_model_variable(&model, 1, &info) && packrt_variable_bytes(&model) == 8);
  for (int cached = 0; cached < 2; cached++) {
    packrt_executor_options options = {.functions = &table, .cache_calls = cached};
    OK(start_exactly(&options));
    OK(run());
    OK(run());
    CHECK(output_is(0, 103, 106) && output_is(1, 106, 112));
    OK(packrt_reset(&executor, &error));
    OK(run());
    CHECK(output_is(0, 100, 100) && output_is(1, 103, 106));
    CHECK(work[0] == 0xAA && work[1 + packrt_executor_bytes(&model, &options)] == 0xAA);
  }
}

static void states_that_share_an_arena_stay_apart(void) {
  static _Alignas(8) int32_t states[2][2];
  json_set(accumulator);
  OK(build(1));
  packrt_executor_options options = {.functions = &table, .variable_bytes = sizeof states[0]};
  for (int turn = 0; turn < 5; turn++) {
    options.variables = states[turn % 2];
    OK(start_exactly(&options));
    if (turn < 2) OK(packrt_reset(&executor, &error));
    OK(run());
  }
  CHECK(output_is(1, 103, 106) && states[0][1] == 106 && states[1][1] == 104);
  CHECK(packrt_executor_bytes(&model, &options) + 8 == packrt_executor_bytes(&model, NULL));
  options.variables = &states[0][1];
  FAILS(start_exactly(&options), PACKRT_MISMATCH, "aligned to 8");
  options.variable_bytes = 7;
  FAILS(start_exactly(&options), PACKRT_NO_MEMORY, "need 8 bytes");
  FAILS(packrt_reset(&executor, &error), PACKRT_NOT_READY, "did not start");
}

static void a_bound_output_is_a_copy_of_its_variable(void) {
  static _Alignas(8) int32_t ports[3][2] = {{1, 2}};
  json_set(accumulator);
  OK(build(2));
  OK(start_executor(&table));
  OK(packrt_bind_input(&executor, 0, ports[0], 8, &error));
  for (uint32_t i = 0; i < 2; i++) OK(packrt_bind_output(&executor, i, ports[1 + i], 8, &error));
  for (int i = 0; i < 2; i++) {
    OK(packrt_run(&executor, &error));
    CHECK(ports[0][1] == 2 && ports[1][1] == 100 + 4 * i && ports[2][1] == 104 + 4 * i);
    ports[2][1] = -1;
  }
}

static packrt_status count_visit(void *visits, const packrt_executor *running, uint32_t node,
                                 size_t scratch_bytes) {
  (void)running, (void)scratch_bytes;
  return ++((uint8_t *)visits)[node] == 6 ? PACKRT_CALL_FAILED : PACKRT_OK;
}

static void the_hook_sees_each_step_and_can_end_a_loop(void) {
  uint8_t visits[7] = {0};
  json_set(accumulator);
  OK(build(4));
  OK(start_executor(&table));
  packrt_set_hook(&executor, count_visit, visits);
  OK(run());
  CHECK(!memcmp(visits, (uint8_t[]){1, 1, 4, 4, 4, 1, 1}, sizeof visits));
  FAILS(run(), PACKRT_CALL_FAILED, "'more'");
  packrt_set_hook(&executor, NULL, NULL);
  OK(run());
  CHECK(output_is(1, 108, 116));
}

static void steps_are_limited(void) {
  static const int32_t refused[] = {0, -1, (1 << 20) + 1};
  json_set(accumulator);
  for (size_t i = 0; i < PACKRT_COUNT(refused); i++) {
    OK(build(refused[i]));
    FAILS(start_executor(&table), PACKRT_TOO_LARGE, "from 1 to 1048576 steps");
  }
  OK(build(1 << 20));
  OK(start_executor(&table));
}

static void a_graph_does_not_run_without_its_state(void) {
  json_set(accumulator);
  OK(read_and_bind(1));
  OK(build_model(&tight));
  FAILS(start_executor(&table), PACKRT_NOT_READY, "packrt_graph_bind_state");
  json_replace("[[4,0],[2,0]]", "[[5,0],[2,0]]");
  FAILS(build(1), PACKRT_MALFORMED, "needs carried values");
  json_set(accumulator);
  json_replace("4,7,8,3]", "4,3,8,3]");
  FAILS(build(1), PACKRT_MALFORMED, "differs in size");
}

static prt_plan_tensor *tensor(uint32_t index) {
  return (prt_plan_tensor *)prt_tensor_at(&model, index);
}

static void damaged_plans_do_not_start(void) {
  json_set(accumulator);
  OK(build(1));
  tensor(MORE)->offset = tensor(SUM)->offset;
  FAILS(start_executor(&table), PACKRT_MALFORMED, "'more' overlaps 'sum'");
  OK(build(1));
  tensor(MORE)->offset = tensor(TOTAL)->offset;
  FAILS(start_executor(&table), PACKRT_MALFORMED, "memory of their own");
  OK(build(1));
  model.variable_bytes = 0;
  FAILS(start_executor(&table), PACKRT_MALFORMED, "memory of their own");
  OK(build(1));
  // The loop would start after its own end.
  uint32_t first_arg = prt_le32(prt_node_at(&model, 4)->first_arg);
  ((prt_plan_index *)model.sections[PRT_ARGS])[first_arg] = prt_le32(OLD);
  FAILS(start_executor(&table), PACKRT_MALFORMED, "has no start");
}

static void every_output_of_a_node_is_checked(void) {
  json_set(
      "{'nodes':[{'op':'null','name':'x'},"
      "{'op':'tvm_op','attrs':{'func_name':'add','num_outputs':3},'inputs':[[0,0]]}],"
      "'arg_nodes':[0],'heads':[[1,2]],'attrs':{"
      "'dltype':['',['int32','int32','int32','int32']],'shape':['',[[2],[2],[2],[2]]]}}");
  // The first output on the input, and then the second on the first.
  for (uint32_t output = 1; output <= 2; output++) {
    OK(read_graph());
    OK(build_model(&tight));
    size_t size;
    const void *stored = packrt_model_plan(&model, &size);
    CHECK(!prt_plan_open(&model, stored, size));
    tensor(output)->offset = tensor(output - 1)->offset;
    CHECK(prt_plan_open(&model, stored, size) == prt_node_at(&model, 0));
  }
}

int main(void) {
  RUN(variables_last_until_a_reset);
  RUN(states_that_share_an_arena_stay_apart);
  RUN(a_bound_output_is_a_copy_of_its_variable);
  RUN(the_hook_sees_each_step_and_can_end_a_loop);
  RUN(steps_are_limited);
  RUN(a_graph_does_not_run_without_its_state);
  RUN(damaged_plans_do_not_start);
  RUN(every_output_of_a_node_is_checked);
  return failures != 0;
}
