// The syntax of graph JSON. The same code runs twice: to count, and then to fill.
#include "../core/error.h"
#include "graph.h"
#include "json.h"

typedef struct parser {
  prt_json json;
  prt_graph *out;            // NULL when counting
  const uint32_t *capacity;  // the first pass's counts, or a guess
  uint32_t counts[PRT_COUNTS];
} parser;

// Each enum follows the order of its keys.
enum { NODES, ARG_NODES, HEADS, ATTRS, ROW_PTR };
static const prt_json_keys graph_keys[] =
    PRT_JSON_KEYS("nodes", "arg_nodes", "heads", "attrs", "node_row_ptr");
enum { OP, NAME, INPUTS, NODE_ATTRS, OLD_NODE_ATTRS };
static const prt_json_keys node_keys[] = PRT_JSON_KEYS("op", "name", "inputs", "attrs", "attr");
enum { FUNC_NAME, COMPILER, NUM_INPUTS, NUM_OUTPUTS, FLATTEN_DATA };
static const prt_json_keys attr_keys[] =
    PRT_JSON_KEYS("func_name", "Compiler", "num_inputs", "num_outputs", "flatten_data");
enum { SHAPE, DLTYPE, STORAGE_ID, DEVICE_INDEX, STORAGE_SCOPE, ENTRY_LISTS };
static const prt_json_keys list_keys[] =
    PRT_JSON_KEYS("shape", "dltype", "storage_id", "device_index", "storage_scope");

// Counts `more` items. True if they are to be stored.
static bool add(parser *p, int count, uint32_t more) {
  bool small_items = count == PRT_COUNT_STRINGS || count == PRT_COUNT_DIMS;
  uint32_t limit = p->out ? p->capacity[count] : small_items ? INT32_MAX : PRT_MAX_ITEMS;
  if (more > limit - p->counts[count]) {
    prt_json_fail(&p->json, PACKRT_TOO_LARGE, "over 4,194,304 nodes, tensors or references", NULL);
    return false;
  }
  p->counts[count] += more;
  return p->out != NULL;
}

static uint32_t read_index(parser *p) { return (uint32_t)prt_json_integer(&p->json, 0, INT32_MAX); }

static uint32_t keep_string(parser *p) {
  uint32_t start = p->counts[PRT_COUNT_STRINGS];
  size_t length = prt_json_string(&p->json, p->out ? p->out->strings + start : NULL,
                                  p->out ? p->capacity[PRT_COUNT_STRINGS] - start : 0);
  if (length > PRT_MAX_NAME_BYTES) {
    prt_json_fail(&p->json, PACKRT_TOO_LARGE, "a name is longer than 65,535 bytes", NULL);
  }
  add(p, PRT_COUNT_STRINGS, (uint32_t)length + 1);
  return start;
}

static uint32_t read_refs(parser *p, int count) {
  uint32_t total;
  PRT_JSON_EACH (&p->json, total) {
    prt_ref ref = {0};
    uint32_t length;
    PRT_JSON_EACH (&p->json, length) {
      uint32_t value = read_index(p);
      if (length == 0) ref.node = value;
      if (length == 1) ref.entry = value;
    }
    if (length < 2 || length > 3) {
      prt_json_fail(&p->json, PACKRT_MALFORMED, "a reference must be [node, output, version]",
                    NULL);
    }
    if (add(p, count, 1)) {
      prt_ref *refs = count == PRT_COUNT_HEADS ? p->out->heads : p->out->refs;
      refs[p->counts[count] - 1] = ref;
    }
  }
  return total;
}

static void read_node_attrs(parser *p, prt_node *node, uint32_t *declared_inputs) {
  uint32_t seen = 0;
  for (int key; (key = prt_json_member(&p->json, attr_keys, &seen)) >= 0;) {
    switch (key) {
      case FUNC_NAME:
        node->function = keep_string(p);
        break;
      case COMPILER:
        node->compiler = keep_string(p);
        break;
      case NUM_INPUTS:
        *declared_inputs = read_index(p);
        break;
      case NUM_OUTPUTS:
        node->output_count = read_index(p);
        break;
      default:  // FLATTEN_DATA
        node->flatten = read_index(p) != 0;
        break;
    }
  }
}

static bool read_op(parser *p) {
  char op[40];
  prt_json_string(&p->json, op, sizeof op);
  bool is_call = strcmp(op, "tvm_op") == 0;
  if (!is_call && strcmp(op, "null") != 0) {
    prt_json_fail(&p->json, PACKRT_WRONG_FILE,
                  "this is an MXNet symbol or an uncompiled graph, where a graph compiled by TVM "
                  "was expected: it has the operator",
                  op);
  }
  return is_call;
}

static void check_node(parser *p, const prt_node *node, bool has_op, uint32_t declared_inputs) {
  prt_json *json = &p->json;
  if (!has_op) {
    prt_json_fail(json, PACKRT_WRONG_FILE, "this is not a graph compiled by TVM: a node has no",
                  "op");
  } else if (!node->is_call) {
    if (node->input_count) prt_json_fail(json, PACKRT_MALFORMED, "a 'null' node has inputs", NULL);
  } else if (!node->function) {
    prt_json_fail(json, PACKRT_MALFORMED, "a 'tvm_op' node has no", "func_name");
  } else if (!node->output_count) {
    prt_json_fail(json, PACKRT_MALFORMED, "a 'tvm_op' node has no output", NULL);
  } else if (declared_inputs != PRT_NONE && declared_inputs != node->input_count) {
    prt_json_fail(json, PACKRT_MALFORMED, "a node's inputs differ in number from its",
                  "num_inputs");
  } else if ((node->input_count | node->output_count) > PRT_MAX_CALL_ARGS) {
    prt_json_fail(json, PACKRT_TOO_LARGE, "a node has over 65,535 inputs or outputs", NULL);
  }
}

static void read_node(parser *p) {
  prt_node node = {.first_ref = p->counts[PRT_COUNT_REFS],
                   .output_count = 1,
                   .first_entry = p->counts[PRT_COUNT_ENTRIES]};
  uint32_t declared_inputs = PRT_NONE;
  uint32_t seen = 0;
  for (int key; (key = prt_json_member(&p->json, node_keys, &seen)) >= 0;) {
    switch (key) {
      case OP:
        node.is_call = read_op(p);
        break;
      case NAME:
        node.name = keep_string(p);
        break;
      case INPUTS:
        node.input_count = read_refs(p, PRT_COUNT_REFS);
        break;
      default:  // NODE_ATTRS or OLD_NODE_ATTRS
        read_node_attrs(p, &node, &declared_inputs);
        break;
    }
  }
  check_node(p, &node, seen >> OP & 1, declared_inputs);
  if (node.is_call) {
    uint32_t width = node.input_count + node.output_count;
    if (width > p->counts[PRT_COUNT_WIDEST])
      add(p, PRT_COUNT_WIDEST, width - p->counts[PRT_COUNT_WIDEST]);
    if (node.flatten) add(p, PRT_COUNT_FLATTENED, width);
    add(p, PRT_COUNT_REFS, node.output_count);
    add(p, PRT_COUNT_CALLS, 1);
  } else {
    node.output_count = 1;
  }
  add(p, PRT_COUNT_ENTRIES, node.output_count);
  if (add(p, PRT_COUNT_NODES, 1)) p->out->nodes[p->counts[PRT_COUNT_NODES] - 1] = node;
}

static void read_entry_value(parser *p, int list, prt_entry *entry) {
  prt_json *json = &p->json;
  char text[PACKRT_DTYPE_NAME_BYTES];
  if (list == SHAPE) {
    entry->first_dim = p->counts[PRT_COUNT_DIMS];
    PRT_JSON_EACH (json, entry->rank) {
      // Linking refuses a dimension that saturates.
      int64_t dim = (int64_t)prt_json_integer(json, 0, SIZE_MAX);
      if (add(p, PRT_COUNT_DIMS, 1)) p->out->dims[p->counts[PRT_COUNT_DIMS] - 1] = dim;
    }
    if (entry->rank > PACKRT_MAX_RANK) {
      prt_json_fail(json, PACKRT_TOO_LARGE, "a shape has over 32 dimensions", NULL);
    }
  } else if (list == STORAGE_ID) {
    entry->storage_id = (uint32_t)prt_json_integer(json, INT32_MAX + 1U, INT32_MAX);
  } else if (list == DEVICE_INDEX) {
    entry->device = read_index(p);
  } else {
    prt_json_string(json, text, sizeof text);
    if (list == DLTYPE && p->out && !packrt_dtype_parse(text, &entry->dtype)) {
      prt_json_fail(json, PACKRT_UNSUPPORTED, "unknown dltype", text);
    }
    if (list == STORAGE_SCOPE && text[0] && strcmp(text, "global") != 0) {
      prt_json_fail(json, PACKRT_UNSUPPORTED, "GPU texture storage is not supported: the scope is",
                    text);
    }
  }
}

static void read_entry_lists(parser *p, uint32_t *lengths, uint32_t *seen) {
  prt_json *json = &p->json;
  for (int list; (list = prt_json_member(json, list_keys, seen)) >= 0;) {
    // The tag, such as "list_int", says nothing that the key does not.
    prt_json_item(json, 0);
    prt_json_string(json, NULL, 0);
    prt_json_item(json, 1);
    uint32_t index;
    PRT_JSON_EACH (json, index) {
      prt_entry unused;
      bool stored = p->out && index < p->capacity[PRT_COUNT_ENTRIES];
      read_entry_value(p, list, stored ? &p->out->entries[index] : &unused);
    }
    lengths[list] = index;
    if (prt_json_item(json, 2))
      prt_json_fail(json, PACKRT_MALFORMED, "expected [tag, values]", NULL);
  }
}

// Reads the value of NODES, ARG_NODES or ROW_PTR, and returns its length.
static uint32_t read_node_list(parser *p, int key) {
  uint32_t index;
  PRT_JSON_EACH (&p->json, index) {
    if (key == NODES) {
      read_node(p);
      continue;
    }
    uint32_t value = read_index(p);
    if (key == ARG_NODES) {
      if (add(p, PRT_COUNT_ARG_NODES, 1)) p->out->arg_nodes[index] = value;
    } else if (p->out && index <= p->capacity[PRT_COUNT_NODES]) {
      p->out->row_ptr[index] = value;
    }
  }
  return index;
}

static packrt_status check_length(const char *key, uint32_t length, uint32_t wanted,
                                  packrt_error *error) {
  if (length == wanted) return PACKRT_OK;
  return PRT_FAIL_SIZES(error, PACKRT_MALFORMED, wanted, length,
                        "graph JSON: '%s' has %u items, but the nodes call for %u", key,
                        (unsigned)length, (unsigned)wanted);
}

packrt_status prt_graph_parse(packrt_graph *graph, prt_graph *parsed, packrt_error *error) {
  // Offset 0 of the strings is the empty one.
  parser p = {.out = parsed, .capacity = graph->counts, .counts[PRT_COUNT_STRINGS] = 1};
  uint32_t lengths[ENTRY_LISTS] = {0};
  uint32_t row_ptr_length = 0;
  uint32_t seen = 0;
  const uint32_t required_lists = 1 << SHAPE | 1 << DLTYPE;
  uint32_t given_lists = 0;
  prt_json_start(&p.json, graph->json, graph->json_bytes, error);
  for (int key; (key = prt_json_member(&p.json, graph_keys, &seen)) >= 0;) {
    if (key == HEADS) {
      read_refs(&p, PRT_COUNT_HEADS);
    } else if (key == ATTRS) {
      read_entry_lists(&p, lengths, &given_lists);
    } else {
      uint32_t length = read_node_list(&p, key);
      if (key == ROW_PTR) row_ptr_length = length;
    }
  }
  prt_json_finish(&p.json);
  PACKRT_TRY(p.json.status);

  uint32_t missing = ~seen & (1 << NODES | 1 << ARG_NODES | 1 << HEADS | 1 << ATTRS);
  if (missing) {
    return PACKRT_FAIL(error, PACKRT_WRONG_FILE,
                       "this JSON is not a graph compiled by TVM: it has no '%s'",
                       prt_json_key(graph_keys, __builtin_ctz(missing)));
  }
  for (int list = SHAPE; list <= DEVICE_INDEX; list++) {
    if (!((required_lists | given_lists) >> list & 1)) continue;
    PACKRT_TRY(check_length(PRT_MESSAGES ? prt_json_key(list_keys, list) : NULL, lengths[list],
                            p.counts[PRT_COUNT_ENTRIES], error));
  }
  if (seen >> ROW_PTR & 1) {
    PACKRT_TRY(check_length("node_row_ptr", row_ptr_length, p.counts[PRT_COUNT_NODES] + 1, error));
    if (parsed) parsed->has_row_ptr = true;
  }
  memcpy(graph->counts, p.counts, sizeof p.counts);
  return PACKRT_OK;
}
