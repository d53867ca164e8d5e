// Lifetimes are worked out here from the edges that were generated, not from the plan.
#include "fixture.h"

enum { MOST_NODES = TEST_ROOM > 1 ? 400 : 10, ALIGNMENT = 16 };

typedef struct span {
  size_t offset, bytes;
  uint32_t first, last;
} span;

static span spans[2 * MOST_NODES];  // each node's tensor, then each node's scratch
static uint32_t roots[MOST_NODES];
static uint32_t state;

static uint32_t random_below(uint32_t limit) {
  state = state * 1103515245U + 12345U;
  return (state >> 12) % limit;
}

static uint32_t refer(uint32_t limit, uint32_t step) {
  uint32_t node = random_below(limit);
  spans[roots[node]].last = step;
  json_add("[");
  json_add_number(node);
  json_add(",0]");
  return roots[node];
}

static void generate(uint32_t count, bool reuse_inputs) {
  json_set("{'nodes':[{'op':'null'}");
  spans[0] = (span){0, 40, 0, 0};
  for (uint32_t i = 1; i < count; i++) {
    json_add(",{'op':'tvm_op','inputs':[");
    uint32_t source = refer(i, i);
    bool view = random_below(5) == 0;
    roots[i] = view ? source : i;
    spans[i] = (span){0, view ? spans[source].bytes : random_below(300), i, i};
    if (!view) {
      json_add(",");
      refer(i, i);
    }
    json_add(view ? "],'attrs':{'func_name':'__nop'}}" : "],'attrs':{'func_name':'f'}}");
  }
  json_add("],'arg_nodes':[0],'heads':[");
  for (uint32_t i = 0; i < count; i += i ? 1 : count / 2) {
    if (i) json_add(",");
    refer(count, count);
    if (i && state % 4 == 0) break;
  }
  if (!reuse_inputs) spans[0].last = count;
  json_add("],'attrs':{'shape':['',[");
  for (uint32_t i = 0; i < count; i++) {
    json_add(i ? ",[" : "[");
    json_add_number(spans[i].bytes);
    json_add("]");
  }
  json_add("]],'dltype':['',['int8'");
  for (uint32_t i = 1; i < count; i++) json_add(",'int8'");
  json_add("]]}}");
}

static void check_plan(uint32_t seed) {
  state = seed;
  uint32_t count = seed % 100 == 0 ? MOST_NODES : 2 + random_below(MOST_NODES > 10 ? 30 : 9);
  size_t scratch = seed % 3 ? 1 + random_below(200) : 0;
  generate(count, seed & 1);
  OK(read_graph());
  if (scratch) OK(packrt_graph_set_scratch(&graph, NULL, scratch, &error));
  OK(build_model(&(packrt_build_options){.alignment = ALIGNMENT, .reuse_inputs = seed & 1}));
  packrt_arena_info arena;
  CHECK(packrt_model_arena(&model, 0, &arena) && arena.alignment == ALIGNMENT);
  for (uint32_t i = 0; i < count; i++) {
    packrt_tensor_info tensor;
    packrt_node_info node = {0};
    CHECK(packrt_model_tensor(&model, PACKRT_TENSORS, i, &tensor));
    CHECK(!i || packrt_model_node(&model, i - 1, &node));
    CHECK(node.scratch_bytes == (i && roots[i] == i ? scratch : 0));
    spans[i].offset = tensor.offset;
    CHECK(tensor.offset == spans[roots[i]].offset);
    if (roots[i] != i) spans[i].bytes = 0;
    spans[count + i] = (span){node.scratch_offset, node.scratch_bytes, i, i};
  }
  for (const span *a = spans; a < spans + 2 * (size_t)count; a++) {
    CHECK(a->offset % ALIGNMENT == 0 && a->offset + a->bytes <= arena.bytes);
    for (const span *b = spans; b < a; b++) {
      if (!a->bytes || !b->bytes || a->last < b->first || b->last < a->first) continue;
      CHECK(a->offset + a->bytes <= b->offset || b->offset + b->bytes <= a->offset);
    }
  }
}

static void live_blocks_never_overlap(void) {
  for (uint32_t seed = 1; seed <= 200 && !failures; seed++) check_plan(seed);
}

static void dead_inputs_are_reused(void) {
  packrt_arena_info arena;
  json_set(sample);
  OK(read_graph());
  OK(build_model(&(packrt_build_options){.reuse_inputs = true}));
  // "twice" takes the place of "w".
  CHECK(packrt_model_arena(&model, 0, &arena) && arena.bytes == 192);
  OK(start_executor(&kernels));
  OK(set_sample_inputs());
  OK(packrt_run(&executor, &error));
  CHECK(output_is(0, 22, 26) && output_is(3, 1, 2));
  FAILS(packrt_run(&executor, &error), PACKRT_NOT_READY, "not set");
}

int main(void) {
  RUN(live_blocks_never_overlap);
  RUN(dead_inputs_are_reused);
  return failures != 0;
}
