// Planning with outputs over inputs. Parts of a joined or split tensor go where they need no copy.
// Moving an input takes time, so only those nodes work in place that would otherwise set the
// arena's size.
#include "../core/error.h"
#include "asking.h"
#include "pieces.h"

enum { MOST_STEPS = 2048 };  // placing is quadratic

typedef struct prt_overlap {
  const packrt_table *functions;
  packrt_needs *promises;  // by step
  size_t *live_bytes;      // by step, with all tensors apart
  prt_piece *pieces;       // each entry's, then each step's scratch
  uint32_t *order;
  // While planning.
  packrt_model *model;
  const prt_graph *graph;
  uint32_t steps;
  uint32_t placed_parts;
} planner;

// What one plan tries.
typedef struct attempt {
  size_t limit;  // a node works in place if it would otherwise need more
  bool places_parts;
} attempt;

// How a node would work in place.
typedef struct overwrite {
  size_t both;    // the larger of the two tensors
  size_t excess;  // what the moved input takes of the scratch
  size_t saving;  // 0 if it cannot
} overwrite;

static uint32_t input_count(const planner *p, uint32_t step) {
  return prt_le16(prt_node_at(p->model, step)->input_count);
}

static uint32_t root_of(const planner *p, uint32_t step, uint32_t position) {
  return p->graph->entries[prt_arg_index(p->model, prt_node_at(p->model, step), position)].root;
}

static uint32_t output_of(const planner *p, uint32_t step) {
  return root_of(p, step, input_count(p, step));
}

static const prt_block *block_of(const planner *p, uint32_t root) {
  return p->graph->entries[root].block;
}

static size_t own_scratch(const planner *p, uint32_t step) {
  const uint64_t bytes = prt_le64(prt_node_at(p->model, step)->scratch_bytes);
  return bytes == UINT64_MAX ? 0 : prt_align((size_t)bytes, p->model->alignment);
}

// Keeps only promises that start-up will be able to check, about outputs with memory of their own.
static packrt_status collect_promises(planner *p, packrt_error *error) {
  const prt_graph *graph = p->graph;
  const prt_node *node = graph->nodes;
  for (uint32_t step = 0; step < p->steps; step++, node++) {
    while (!node->is_call) node++;
    const packrt_function *function =
        node->function < PRT_COPY ? graph->functions[node->function].found : NULL;
    const prt_entry *output = &graph->entries[node->first_entry];
    if (!function || !function->prepare || !output->block) continue;
    packrt_needs needs = {0};
    PACKRT_TRY(prt_ask_node(p->model, graph, node, p->functions, &needs, error));
    if (needs.start_state) p->promises[step] = needs;
  }
  return PACKRT_OK;
}

static bool is_promised(const packrt_needs *needs, uint32_t position) {
  return needs->in_place[0] == position + 1 || needs->also_in_place == position + 1;
}

static overwrite find_overwrite(const planner *p, uint32_t step, uint32_t position) {
  const packrt_needs *needs = &p->promises[step];
  const uint32_t root = root_of(p, step, position);
  const prt_block *input = block_of(p, root);
  const overwrite none = {0};
  if (!is_promised(needs, position) || needs->is_part || needs->joined_inputs || !input ||
      input->last != step)
    return none;
  for (uint32_t i = 0; i < prt_arg_count(prt_node_at(p->model, step)); i++) {
    if (root_of(p, step, i) == root && !is_promised(needs, i)) return none;
  }
  const size_t lead = needs->lead_bytes;
  const size_t output_bytes = block_of(p, output_of(p, step))->bytes;
  const size_t moved = prt_add(input->bytes, prt_align(lead, p->model->alignment));
  if (moved >= input->bytes + output_bytes) return none;
  const size_t both = input->bytes > output_bytes ? input->bytes : output_bytes;
  const size_t excess = moved > both ? moved - both : 0;
  return (overwrite){both, excess, input->bytes + output_bytes - both - excess};
}

static void tie_in_place(planner *p, uint32_t step) {
  const uint32_t scratch = p->graph->entry_count + step;
  const bool slides = p->promises[step].lead_bytes != 0;
  for (uint32_t i = 0; i < input_count(p, step); i++) {
    const overwrite way = find_overwrite(p, step, i);
    const uint32_t input = root_of(p, step, i);
    if (!way.saving || !prt_can_tie(p->pieces, output_of(p, step), input, 0)) continue;
    prt_piece *room = &p->pieces[scratch];
    room->bytes += way.excess;
    if (!slides || prt_can_tie(p->pieces, scratch, input, way.both)) {
      prt_tie(p->pieces, output_of(p, step), input, 0);
      if (slides) prt_tie(p->pieces, scratch, input, way.both);
      return;
    }
    room->bytes -= way.excess;
  }
}

static void tie_part(planner *p, uint32_t part, uint32_t whole, size_t offset) {
  const prt_entry *entries = p->graph->entries;
  if (!block_of(p, part) || !block_of(p, whole) || offset % p->model->alignment) return;
  // A loop overwrites what it carries, and setting an input must not change an output.
  if (entries[part].is_carried || entries[whole].is_carried ||
      (block_of(p, part)->last == p->steps && block_of(p, whole)->last == p->steps))
    return;
  if (!prt_can_tie(p->pieces, part, whole, offset)) return;
  prt_tie(p->pieces, part, whole, offset);
  p->placed_parts++;
}

static bool is_repeated(const planner *p, uint32_t step, uint32_t position) {
  for (uint32_t i = 0; i < input_count(p, step); i++) {
    if (i != position && root_of(p, step, i) == root_of(p, step, position)) return true;
  }
  return false;
}

static void tie_parts(planner *p, uint32_t step) {
  const packrt_needs *needs = &p->promises[step];
  if (needs->is_part && !is_repeated(p, step, 0))
    tie_part(p, output_of(p, step), root_of(p, step, 0), needs->part_offset);
  size_t offset = 0;
  for (uint32_t i = 0; i < needs->joined_inputs; i++) {
    const uint32_t part = root_of(p, step, i);
    if (!is_repeated(p, step, i)) tie_part(p, part, output_of(p, step), offset);
    offset += p->graph->entries[part].bytes;
  }
}

// The most that the node could save, as far as it alone can tell.
static size_t most_saved(const planner *p, uint32_t step) {
  const packrt_needs *needs = &p->promises[step];
  if (needs->is_part || needs->joined_inputs) return block_of(p, output_of(p, step))->bytes;
  size_t most = 0;
  for (uint32_t i = 0; i < input_count(p, step); i++) {
    const size_t saving = find_overwrite(p, step, i).saving;
    if (saving > most) most = saving;
  }
  return most;
}

// Returns the size of arena to aim for.
static size_t count_live_bytes(planner *p) {
  size_t *live = p->live_bytes;
  for (uint32_t i = 0; i < p->graph->entry_count; i++) {
    const prt_block *block = block_of(p, i);
    if (!block) continue;
    for (uint32_t step = block->first; step <= block->last; step++) live[step] += block->bytes;
  }
  size_t goal = live[p->steps];
  for (uint32_t step = 0; step < p->steps; step++) {
    live[step] += own_scratch(p, step);
    const size_t least = live[step] - most_saved(p, step);
    if (least > goal) goal = least;
  }
  return goal;
}

static prt_piece lone_piece(uint32_t index, size_t bytes, uint32_t first, uint32_t last) {
  return (prt_piece){
      .bytes = bytes, .first = first, .last = last, .leader = index, .next = PRT_NONE};
}

static size_t place(planner *p, attempt tried, size_t goal) {
  const uint32_t entries = p->graph->entry_count;
  for (uint32_t i = 0; i < entries; i++) {
    const prt_block *block = block_of(p, i);
    p->pieces[i] =
        block ? lone_piece(i, block->bytes, block->first, block->last) : lone_piece(i, 0, 0, 0);
  }
  p->placed_parts = 0;
  for (uint32_t step = 0; step < p->steps; step++) {
    p->pieces[entries + step] = lone_piece(entries + step, own_scratch(p, step), step, step);
    if (tried.places_parts) tie_parts(p, step);
    if (p->live_bytes[step] > tried.limit) tie_in_place(p, step);
  }
  return prt_place_pieces(p->pieces, entries + p->steps, p->order, goal);
}

static void write_places(const planner *p, size_t height) {
  packrt_model *model = p->model;
  const uint32_t entries = p->graph->entry_count;
  for (uint32_t i = 0; i < entries; i++) {
    if (block_of(p, i))
      ((prt_plan_tensor *)prt_tensor_at(model, i))->offset = prt_le64(p->pieces[i].offset);
  }
  for (uint32_t step = 0; step < p->steps; step++) {
    const prt_piece *scratch = &p->pieces[entries + step];
    prt_plan_node *node = (prt_plan_node *)prt_node_at(model, step);
    node->scratch_offset = prt_le64(scratch->offset);
    if (scratch->leader != entries + step) node->scratch_bytes = prt_le64(scratch->bytes);
  }
  ((prt_plan_arena *)prt_arena_at(model, 0))->bytes = prt_le64(height);
  model->flags |= PRT_PLAN_OVERLAPS;
  ((prt_plan_header *)model->plan)->flags = prt_le32(model->flags);
}

static bool has_promises(const planner *p) {
  for (uint32_t step = 0; step < p->steps; step++) {
    if (p->promises[step].in_place[0]) return true;
  }
  return false;
}

// Leaves the plan as it is, unless another is smaller, or as small with fewer copies.
static void search(planner *p, size_t apart) {
  const size_t goal = count_live_bytes(p);
  // If gaps keep a plan from the goal, more nodes in place may close them, or fewer.
  const attempt attempts[] = {{goal, true},  {goal / 4 * 3, true},  {0, true},
                              {goal, false}, {goal / 4 * 3, false}, {0, false}};
  attempt chosen = {SIZE_MAX, true};
  size_t best = apart;
  for (size_t i = 0; i < PACKRT_COUNT(attempts) && best > goal; i++) {
    const size_t height = place(p, attempts[i], goal);
    if (height < best - best / 128) {
      best = height;
      chosen = attempts[i];
    }
    // Without parts to place, the attempts that leave them alone are the same.
    if (!attempts[i].limit && !p->placed_parts) break;
  }
  // What is in place only for a goal that was out of reach need not be.
  size_t height = place(p, (attempt){best, true}, best);
  if (height > best) height = place(p, chosen, goal);
  if (height <= best && (best < apart || p->placed_parts)) write_places(p, height);
}

static packrt_status plan_again(packrt_model *model, prt_graph *graph, packrt_error *error) {
  planner *p = graph->overlap;
  graph->overlap = NULL;
  graph->finish_plan = graph->place_variables;
  p->model = model;
  p->graph = graph;
  p->steps = model->counts[PACKRT_NODES];
  const size_t apart = (size_t)prt_le64(prt_arena_at(model, 0)->bytes);
  // The last test keeps every sum of sizes in range.
  if (graph->device_count == 1 && p->steps <= MOST_STEPS &&
      apart <= SIZE_MAX / 4 / (graph->entry_count + p->steps + 1)) {
    PACKRT_TRY(collect_promises(p, error));
    if (has_promises(p)) search(p, apart);
  }
  return graph->place_variables ? graph->place_variables(model, graph, error) : PACKRT_OK;
}

static planner *lay_out(const packrt_graph *graph, prt_carver *carver) {
  const size_t steps = graph->counts[PRT_COUNT_CALLS];
  const size_t pieces = graph->parsed->entry_count + steps;
  planner *p = prt_carve(carver, 1, sizeof *p);
  planner parts = {0};
  parts.promises = prt_carve(carver, steps, sizeof *parts.promises);
  parts.live_bytes = prt_carve(carver, steps + 1, sizeof *parts.live_bytes);
  parts.pieces = prt_carve(carver, pieces, sizeof *parts.pieces);
  parts.order = prt_carve(carver, pieces, sizeof *parts.order);
  if (p) *p = parts;
  return p;
}

size_t packrt_overlap_bytes(const packrt_graph *graph) {
  if (!graph->parsed) return 0;
  prt_carver carver = {0};
  lay_out(graph, &carver);
  return prt_add(carver.used, 7);
}

packrt_status packrt_graph_allow_overlap(packrt_graph *graph, const packrt_table *functions,
                                         void *memory, size_t size, packrt_error *error) {
  PACKRT_TRY(prt_graph_check_read(graph, error));
  const size_t need = packrt_overlap_bytes(graph);
  PACKRT_TRY(prt_check_memory(memory, size, need, error));
  prt_carver carver = {prt_align_pointer(memset(memory, 0, need), 8), 0};
  planner *p = lay_out(graph, &carver);
  p->functions = functions;
  graph->parsed->overlap = p;
  graph->parsed->finish_plan = plan_again;
  return PACKRT_OK;
}
