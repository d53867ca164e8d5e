// The functions that the agent serves, and the loop that calls them.
#include "../../core/bytes.h"
#include "wire.h"

enum { PROTOCOL_VERSION = 1, SLOTS = 16, MESSAGE_BYTES = 128, DATA_BYTES = 1024 };

typedef struct agent {
  packrt_table table;  // first, so that a function finds the agent through `call->table`
  prt_wire wire;
  packrt_model stage;
  packrt_executor executor;
  bool stopped;
  // The stage's kernels, after a function that chains of layers call if the table counts it.
  packrt_function watcher;
  packrt_table kernels;
  // The run in progress.
  bool checksums;
  uint64_t first_shown;
  uint64_t shown_count;
  uint32_t next_node;
  uint64_t resumed_at;
  uint64_t clock_cost;
} agent;

static agent *agent_of(const packrt_call *call) { return (agent *)call->table; }

static uint64_t number(const packrt_call *call, int index) {
  return (uint64_t)call->args[index].as.integer;
}

// An index past 32 bits becomes one that no list has.
static uint32_t index_in(const packrt_call *call) {
  return number(call, 0) < PRT_NONE ? (uint32_t)number(call, 0) : PRT_NONE;
}

// Where a board has no counter, the host finds these two by name in an emulator's trace.
__attribute__((noinline)) static void prt_resume_clock(agent *self) {
  const packrt_agent_config *config = self->wire.config;
  self->resumed_at = config->counter ? config->counter() : 0;
}

__attribute__((noinline)) static uint64_t prt_pause_clock(const agent *self) {
  const packrt_agent_config *config = self->wire.config;
  return config->counter ? config->counter() - self->resumed_at : 0;
}

static uint32_t stage_count(const packrt_agent_config *config) {
  return config->bundle ? config->bundle->stage_count : config->model != NULL;
}

static void greet(prt_wire *wire) {
  const packrt_agent_config *config = wire->config;
  prt_wire_begin(wire, PRT_FRAME_HELLO);
  prt_wire_put_int(wire, PROTOCOL_VERSION);
  prt_wire_put_int(wire, sizeof wire->frame);
  prt_wire_put_int(wire, config->bundle ? packrt_bundle_id(config->bundle) : UINT64_MAX);
  prt_wire_put_int(wire, config->arena_bytes);
  prt_wire_put_int(wire, config->counter != NULL);
  prt_wire_end(wire);
}

static packrt_status hello(packrt_call *call) {
  greet(&agent_of(call)->wire);
  return PACKRT_OK;
}

static packrt_status verify(packrt_call *call) {
  const packrt_bundle *bundle = agent_of(call)->wire.config->bundle;
  return bundle ? packrt_bundle_verify(bundle, call->error) : PACKRT_OK;
}

static packrt_status select_stage(packrt_call *call) {
  PACKRT_TRY(packrt_check_args(call, "i"));
  agent *self = agent_of(call);
  const packrt_agent_config *config = self->wire.config;
  uint32_t stage = index_in(call);
  if (stage >= stage_count(config)) {
    return PACKRT_FAIL(call->error, PACKRT_NOT_FOUND, "there is no stage %u", (unsigned)stage);
  }
  memset(&self->executor, 0, sizeof self->executor);
  if (config->bundle)
    PACKRT_TRY(packrt_bundle_load(config->bundle, stage, &self->stage, call->error));
  self->kernels = (packrt_table){&self->watcher, 0, config->tables ? config->tables[stage] : NULL};
  packrt_executor_options options = {.functions = &self->kernels};
  return packrt_executor_init(&self->executor, config->bundle ? &self->stage : config->model,
                              &options, config->arena, config->arena_bytes, call->error);
}

static packrt_status check_range(const packrt_call *call, const packrt_tensor *tensor,
                                 uint64_t size) {
  if (tensor->device.type != PACKRT_DEVICE_CPU) {
    return PACKRT_FAIL(call->error, PACKRT_UNSUPPORTED, "the tensor is not on the CPU");
  }
  if (prt_within(prt_size(number(call, 1)), prt_size(size), packrt_tensor_bytes(tensor)))
    return PACKRT_OK;
  return PACKRT_FAIL(call->error, PACKRT_MISMATCH, "the range is outside the tensor");
}

static packrt_status write_input(packrt_call *call) {
  PACKRT_TRY(packrt_check_args(call, "iiy"));
  packrt_tensor input;
  packrt_bytes data = *call->args[2].as.bytes;
  PACKRT_TRY(packrt_input_buffer(&agent_of(call)->executor, index_in(call), &input, call->error));
  PACKRT_TRY(check_range(call, &input, data.size));
  prt_wire_store(&input, (size_t)number(call, 1), data);
  return PACKRT_OK;
}

static void send_data(prt_wire *wire, const packrt_tensor *tensor, size_t offset, size_t size) {
  while (size) {
    size_t piece = size < DATA_BYTES ? size : DATA_BYTES;
    prt_wire_begin(wire, PRT_FRAME_DATA);
    prt_wire_put_data(wire, tensor, offset, piece);
    prt_wire_end(wire);
    offset += piece;
    size -= piece;
  }
}

static packrt_status read_output(packrt_call *call) {
  PACKRT_TRY(packrt_check_args(call, "iii"));
  agent *self = agent_of(call);
  packrt_tensor output;
  PACKRT_TRY(packrt_get_output(&self->executor, index_in(call), &output, call->error));
  PACKRT_TRY(check_range(call, &output, number(call, 2)));
  send_data(&self->wire, &output, (size_t)number(call, 1), (size_t)number(call, 2));
  return PACKRT_OK;
}

static bool is_shown(const agent *self, uint32_t node) {
  return node >= self->first_shown && node - self->first_shown < self->shown_count;
}

static packrt_status send_band(packrt_call *call) {
  agent *self = call->function->context;
  const packrt_tensor *band = call->args[call->count - 1].as.tensor;
  if (is_shown(self, self->next_node)) send_data(&self->wire, band, 0, packrt_tensor_bytes(band));
  return PACKRT_OK;
}

// While this is on, a chain that is shown sends each band before its outputs.
static packrt_status watch(packrt_call *call) {
  PACKRT_TRY(packrt_check_args(call, "b"));
  agent *self = agent_of(call);
  self->watcher = (packrt_function)PACKRT_FUNCTION("packrt.watch_band", send_band, NULL, self);
  self->kernels.count = number(call, 0) != 0;
  return PACKRT_OK;
}

// Sends the node's outputs if the host asked for them, and returns their checksum.
static uint32_t inspect_outputs(agent *self, uint32_t node) {
  const packrt_model *model = packrt_executor_model(&self->executor);
  bool shown = is_shown(self, node);
  packrt_node_info info;
  uint32_t checksum = 0;
  if (!(shown || self->checksums) || !packrt_model_node(model, node, &info)) return 0;
  for (uint32_t i = 0; i < info.output_count; i++) {
    packrt_tensor output;
    uint32_t index = packrt_model_argument(model, node, info.input_count + i);
    if (packrt_get_tensor(&self->executor, index, &output, NULL) != PACKRT_OK) continue;
    if (output.device.type != PACKRT_DEVICE_CPU) continue;
    if (self->checksums) checksum = prt_wire_checksum(checksum, &output);
    if (shown) send_data(&self->wire, &output, 0, packrt_tensor_bytes(&output));
  }
  return checksum;
}

static packrt_status after_node(void *context, const packrt_executor *executor, uint32_t node,
                                size_t scratch_bytes) {
  agent *self = context;
  uint64_t count = prt_pause_clock(self);
  (void)executor;
  (void)scratch_bytes;
  uint32_t checksum = inspect_outputs(self, node);
  self->next_node = node + 1;
  prt_wire_begin(&self->wire, PRT_FRAME_NODE);
  prt_wire_put_int(&self->wire, count > self->clock_cost ? count - self->clock_cost : 0);
  prt_wire_put_int(&self->wire, checksum);
  prt_wire_end(&self->wire);
  prt_resume_clock(self);
  return PACKRT_OK;
}

static packrt_status run(packrt_call *call) {
  PACKRT_TRY(packrt_check_args(call, "bii"));
  agent *self = agent_of(call);
  self->checksums = number(call, 0) != 0;
  self->first_shown = number(call, 1);
  self->shown_count = number(call, 2);
  self->next_node = 0;
  packrt_set_hook(&self->executor, after_node, self);
  prt_resume_clock(self);
  self->clock_cost = prt_pause_clock(self);
  prt_resume_clock(self);
  return packrt_run(&self->executor, call->error);
}

static packrt_status stack_use(packrt_call *call) {
  size_t (*measure)(void) = agent_of(call)->wire.config->stack_bytes;
  if (measure)
    call->result = (packrt_value){.type = PACKRT_TYPE_INT, .as.integer = (int64_t)measure()};
  return PACKRT_OK;
}

static packrt_status has(packrt_call *call) {
  PACKRT_TRY(packrt_check_args(call, "s"));
  bool found = packrt_table_find(call->table, call->args[0].as.string) != NULL;
  call->result = (packrt_value){.type = PACKRT_TYPE_BOOL, .as.integer = found};
  return PACKRT_OK;
}

static packrt_status stop(packrt_call *call) {
  agent_of(call)->stopped = true;
  return PACKRT_OK;
}

// Kernels are not among them: some trust their arguments, and the wire cannot be trusted.
static const packrt_function own_functions[] = {
    PACKRT_FUNCTION("agent.hello", hello, NULL, NULL),
    PACKRT_FUNCTION("agent.verify", verify, NULL, NULL),
    PACKRT_FUNCTION("agent.select", select_stage, NULL, NULL),
    PACKRT_FUNCTION("agent.write", write_input, NULL, NULL),
    PACKRT_FUNCTION("agent.run", run, NULL, NULL),
    PACKRT_FUNCTION("agent.read", read_output, NULL, NULL),
    PACKRT_FUNCTION("agent.watch", watch, NULL, NULL),
    PACKRT_FUNCTION("agent.stack", stack_use, NULL, NULL),
    PACKRT_FUNCTION("agent.has", has, NULL, NULL),
    PACKRT_FUNCTION("agent.stop", stop, NULL, NULL),
};

// Sends the result, and then each tensor argument as the function left it.
static packrt_status serve_call(agent *self, packrt_error *error) {
  prt_wire *wire = &self->wire;
  packrt_value slots[SLOTS];
  packrt_stack stack;
  packrt_stack_init(&stack, slots, SLOTS, &self->table);
  prt_argument argument;
  bool valid = prt_wire_take(wire, &argument) && argument.value.type == PACKRT_TYPE_STRING;
  const char *name = valid ? argument.value.as.string : NULL;
  size_t count = 0;
  for (; valid && wire->at < wire->size; count++) {
    valid = prt_wire_take(wire, &argument);
    if (valid) packrt_push_value(&stack, &argument.value);
  }
  if (!valid) return PACKRT_FAIL(error, PACKRT_MALFORMED, "the call is malformed");
  packrt_value result;
  PACKRT_TRY(packrt_stack_call(&stack, name, PACKRT_TYPE_ANY, &result, error));
  if (!prt_wire_can_put(&result)) {
    return PACKRT_FAIL(error, PACKRT_UNSUPPORTED, "the result cannot be sent to the host");
  }
  prt_wire_begin(wire, PRT_FRAME_RESULT);
  prt_wire_put(wire, &result);
  for (size_t i = 0; i < count; i++) {
    if (slots[i].type == PACKRT_TYPE_TENSOR) prt_wire_put(wire, &slots[i]);
  }
  prt_wire_end(wire);
  return PACKRT_OK;
}

static void send_error(prt_wire *wire, packrt_status status, const packrt_error *error) {
  prt_wire_begin(wire, PRT_FRAME_ERROR);
  prt_wire_put_int(wire, (uint64_t)status);
  prt_wire_put_int(wire, (uint64_t)(int64_t)error->node);
  prt_wire_put_int(wire, error->expected);
  prt_wire_put_int(wire, error->found);
  prt_wire_put(wire, &(packrt_value){.type = PACKRT_TYPE_STRING, .as.string = error->message});
  prt_wire_end(wire);
}

void packrt_agent_serve(const packrt_agent_config *config) {
  agent self = {.table = PACKRT_TABLE(own_functions, config->functions), .wire.config = config};
  greet(&self.wire);
  while (!self.stopped && prt_wire_receive(&self.wire)) {
    char message[MESSAGE_BYTES] = "";
    packrt_error error = packrt_error_init(message, sizeof message);
    packrt_status status = serve_call(&self, &error);
    if (status != PACKRT_OK) send_error(&self.wire, status, &error);
  }
}
