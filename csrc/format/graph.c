// Opening a graph, and the memory that it is read into.
#include "graph.h"

#include "../core/error.h"
#include "json.h"
#include "packrt/identify.h"

enum { MAX_JSON_BYTES = 1 << 30 };

_Static_assert(PRT_COUNTS <= PACKRT_COUNT(((packrt_graph *)0)->counts), "counts do not fit");

packrt_status packrt_graph_open(packrt_graph *graph, const void *json, size_t size,
                                packrt_error *error) {
  *graph = (packrt_graph){.json = json ? json : "", .json_bytes = json ? size : 0};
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

// Returns how much of the block is to start zeroed in `*zeroed`.
static size_t lay_out(const uint32_t *counts, prt_graph *parsed, uint8_t *base, size_t *zeroed) {
  uint32_t entries = counts[PRT_COUNT_ENTRIES] + counts[PRT_COUNT_FLATTENED];
  uint32_t calls = counts[PRT_COUNT_CALLS];
  uint32_t slots = 2;
  while (slots < 2 * calls || slots < 2 * counts[PRT_COUNT_ARG_NODES]) slots *= 2;
  parsed->slot_mask = slots - 1;
  prt_carver carver = {base, 0};
  prt_carve(&carver, 1, sizeof *parsed);
  parsed->entries = prt_carve(&carver, entries, sizeof(prt_entry));
  parsed->argument_slots = prt_carve(&carver, slots, sizeof(uint32_t));
  parsed->function_slots = prt_carve(&carver, slots, sizeof(uint32_t));
  *zeroed = carver.used;
  parsed->strings = prt_carve(&carver, counts[PRT_COUNT_STRINGS], 1);
  parsed->nodes = prt_carve(&carver, counts[PRT_COUNT_NODES], sizeof(prt_node));
  parsed->refs = prt_carve(&carver, counts[PRT_COUNT_REFS], sizeof(prt_ref));
  parsed->heads = prt_carve(&carver, counts[PRT_COUNT_HEADS], sizeof(prt_ref));
  parsed->arg_nodes = prt_carve(&carver, counts[PRT_COUNT_ARG_NODES], sizeof(uint32_t));
  parsed->row_ptr = prt_carve(&carver, counts[PRT_COUNT_NODES] + 1, sizeof(uint32_t));
  parsed->dims =
      prt_carve(&carver, counts[PRT_COUNT_DIMS] + counts[PRT_COUNT_FLATTENED], sizeof(int64_t));
  parsed->functions = prt_carve(&carver, calls, sizeof(prt_function));
  parsed->blocks = prt_carve(&carver, counts[PRT_COUNT_ENTRIES] + calls, sizeof(prt_block));
  parsed->live_bytes = prt_carve(&carver, calls + 2, sizeof(size_t));
  parsed->values = prt_carve(&carver, counts[PRT_COUNT_WIDEST], sizeof(packrt_value));
  parsed->tensors = prt_carve(&carver, counts[PRT_COUNT_WIDEST], sizeof(packrt_tensor));
  return prt_add(carver.used, 7);
}

size_t packrt_graph_bytes(const packrt_graph *graph) {
  prt_graph parsed;
  size_t zeroed;
  return lay_out(graph->counts, &parsed, NULL, &zeroed);
}

packrt_status packrt_graph_read(packrt_graph *graph, void *memory, size_t size,
                                packrt_error *error) {
  graph->parsed = NULL;
  if (!graph->json) return PACKRT_FAIL(error, PACKRT_NOT_READY, "the graph did not open");
  PACKRT_TRY(prt_check_memory(memory, size, packrt_graph_bytes(graph), error));
  uint8_t *base = prt_align_pointer(memory, 8);
  prt_graph *parsed = memset(base, 0, sizeof *parsed);
  size_t zeroed;
  lay_out(graph->counts, parsed, base, &zeroed);
  memset(parsed + 1, 0, zeroed - sizeof *parsed);
  parsed->strings[0] = '\0';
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
