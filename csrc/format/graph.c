// Opening a graph, and the memory that it is read into.
#include "graph.h"

#include "../core/error.h"
#include "json.h"
#include "packrt/identify.h"

enum { MAX_JSON_BYTES = 1 << 30 };

_Static_assert(PRT_COUNTS <= PACKRT_COUNT(((packrt_graph *)0)->counts), "counts do not fit");

packrt_status packrt_graph_open(packrt_graph *graph, const void *json, size_t size,
                                packrt_error *error) {
  memset(graph, 0, sizeof *graph);
  graph->json = json ? json : "";
  if (json) graph->json_bytes = size;
  prt_json reader;
  prt_json_start(&reader, graph->json, graph->json_bytes, NULL);
  bool is_utf16 = graph->json_bytes > 1 && graph->json[1] == 0;
  packrt_status status;
  if (prt_json_peek(&reader) != '{' || is_utf16) {
    status = PACKRT_FAIL(error, PACKRT_WRONG_FILE, "expected graph JSON, but this is %s",
                         packrt_identify(graph->json, graph->json_bytes));
  } else if (size > MAX_JSON_BYTES) {
    status =
        PRT_FAIL_SIZES(error, PACKRT_TOO_LARGE, MAX_JSON_BYTES, size, "graph JSON is over 1 GiB");
  } else {
    status = prt_graph_parse(graph, NULL, error);
  }
  if (status != PACKRT_OK) graph->json = NULL;
  return status;
}

void prt_graph_guess(packrt_graph *graph, const void *json, size_t size) {
  *graph = (packrt_graph){.json = size <= MAX_JSON_BYTES / 4 ? json : NULL, .json_bytes = size};
  uint32_t nodes = graph->json ? (uint32_t)size / 128 + 16 : 0;
  for (int count = 0; count < PRT_COUNTS; count++) graph->counts[count] = nodes;
  graph->counts[PRT_COUNT_REFS] = graph->counts[PRT_COUNT_DIMS] = 4 * nodes;
  graph->counts[PRT_COUNT_STRINGS] = 64 * nodes;
  graph->counts[PRT_COUNT_FLATTENED] = 0;
  graph->counts[PRT_COUNT_WIDEST] = graph->counts[PRT_COUNT_HEADS] = 64;
}

// Lengths that the JSON's counts do not give.
enum { NOTHING = PRT_COUNTS, TWO, HASH_SLOTS, LENGTHS };

// Each array of a prt_graph has as many items as two lengths add up to.
#define ARRAY(field, first, second) \
  {offsetof(prt_graph, field), sizeof *((prt_graph *)0)->field, first, second}
static const struct {
  uint8_t field;
  uint8_t item_bytes;
  uint8_t first;
  uint8_t second;
} arrays[] = {
    ARRAY(entries, PRT_COUNT_ENTRIES, PRT_COUNT_FLATTENED),
    ARRAY(argument_slots, HASH_SLOTS, NOTHING),
    ARRAY(function_slots, HASH_SLOTS, NOTHING),
    // Everything up to the first byte of this one starts zeroed.
    ARRAY(strings, PRT_COUNT_STRINGS, NOTHING),
    ARRAY(nodes, PRT_COUNT_NODES, NOTHING),
    ARRAY(refs, PRT_COUNT_REFS, NOTHING),
    ARRAY(heads, PRT_COUNT_HEADS, NOTHING),
    ARRAY(arg_nodes, PRT_COUNT_ARG_NODES, NOTHING),
    ARRAY(row_ptr, PRT_COUNT_NODES, TWO),
    ARRAY(dims, PRT_COUNT_DIMS, PRT_COUNT_FLATTENED),
    ARRAY(functions, PRT_COUNT_CALLS, NOTHING),
    ARRAY(blocks, PRT_COUNT_ENTRIES, PRT_COUNT_CALLS),
    ARRAY(live_bytes, PRT_COUNT_CALLS, TWO),
    ARRAY(values, PRT_COUNT_WIDEST, NOTHING),
    ARRAY(tensors, PRT_COUNT_WIDEST, NOTHING),
};

// Returns the memory that is needed. Unless `parsed` is NULL, points it at the arrays after it.
static size_t lay_out(const packrt_graph *graph, prt_graph *parsed) {
  uint32_t lengths[LENGTHS];
  memcpy(lengths, graph->counts, PRT_COUNTS * sizeof *lengths);
  uint32_t slots = 2;
  while (slots < 2 * lengths[PRT_COUNT_CALLS] || slots < 2 * lengths[PRT_COUNT_ARG_NODES])
    slots *= 2;
  lengths[NOTHING] = 0;
  lengths[TWO] = 2;
  lengths[HASH_SLOTS] = slots;
  if (parsed) parsed->slot_mask = slots - 1;
  prt_carver carver = {(uint8_t *)parsed, prt_align(sizeof *parsed, 8)};
  for (size_t i = 0; i < PACKRT_COUNT(arrays); i++) {
    void *array = prt_carve(&carver, lengths[arrays[i].first] + lengths[arrays[i].second],
                            arrays[i].item_bytes);
    if (parsed) memcpy((uint8_t *)parsed + arrays[i].field, (const void *)&array, sizeof array);
  }
  return prt_add(carver.used, 7);
}

size_t packrt_graph_bytes(const packrt_graph *graph) { return lay_out(graph, NULL); }

packrt_status packrt_graph_read(packrt_graph *graph, void *memory, size_t size,
                                packrt_error *error) {
  graph->parsed = NULL;
  if (!graph->json) return PACKRT_FAIL(error, PACKRT_NOT_READY, "the graph did not open");
  PACKRT_TRY(prt_check_memory(memory, size, packrt_graph_bytes(graph), error));
  prt_graph *parsed = memset(prt_align_pointer(memory, 8), 0, sizeof *parsed);
  lay_out(graph, parsed);
  memset(parsed->entries, 0, (size_t)(parsed->strings + 1 - (char *)parsed->entries));
  PACKRT_TRY(prt_graph_parse(graph, parsed, error));
  PACKRT_TRY(prt_graph_link(graph, parsed, error));
  graph->parsed = parsed;
  return PACKRT_OK;
}

packrt_status prt_graph_check_read(const packrt_graph *graph, packrt_error *error) {
  if (graph->parsed) return PACKRT_OK;
  return PACKRT_FAIL(error, PACKRT_NOT_READY, "the graph has not been read");
}

const char *packrt_graph_argument(const packrt_graph *graph, uint32_t index) {
  const prt_graph *parsed = graph->parsed;
  if (!parsed || index >= graph->counts[PRT_COUNT_ARG_NODES]) return NULL;
  return parsed->strings + parsed->entries[parsed->arg_nodes[index]].name;
}

const char *packrt_graph_function(const packrt_graph *graph, uint32_t index) {
  const prt_graph *parsed = graph->parsed;
  if (!parsed || index >= parsed->function_count) return NULL;
  return parsed->strings + parsed->functions[index].name;
}

packrt_status packrt_graph_set_scratch(packrt_graph *graph, const char *function, size_t bytes,
                                       packrt_error *error) {
  PACKRT_TRY(prt_graph_check_read(graph, error));
  prt_graph *parsed = graph->parsed;
  if (!function) {
    for (uint32_t i = 0; i < parsed->function_count; i++)
      parsed->functions[i].scratch_bytes = bytes;
    return PACKRT_OK;
  }
  uint32_t slot = *prt_graph_slot(parsed, true, function, strlen(function));
  if (!slot) return PACKRT_FAIL(error, PACKRT_NOT_FOUND, "the graph does not call '%s'", function);
  parsed->functions[slot - 1].scratch_bytes = bytes;
  return PACKRT_OK;
}
