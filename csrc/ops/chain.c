// A chain of layers, run a band of rows at a time: (inputs..., bytes, shapes, program, outputs...).
//
// The host has made the schedule, so this knows no operator. Each step calls a built-in kernel on
// views of the arguments and of line buffers, which are scratch. attributes.h has the program.
#include "../control/exported.h"
#include "../core/bytes.h"
#include "../core/call.h"
#include "args.h"

// Counted back from the first output.
enum { PROGRAM = 1, SHAPES, BYTES };
enum { MOST_KERNELS = 32, MOST_TIMES = 1 << 16 };

typedef struct frame {
  packrt_value values[PRT_CHAIN_MOST_ARGS];
  packrt_tensor tensors[PRT_CHAIN_MOST_ARGS];
} frame;

// Scratch holds a frame, the kernels and the buffers. A host plans for every size of pointer.
enum { FRAME_BYTES = PRT_CHAIN_MOST_ARGS * 64, POINTER_BYTES = 8 };
_Static_assert(sizeof(frame) <= FRAME_BYTES, "unexpected padding");

typedef struct chain {
  const packrt_value *args;
  const prt_chain_attrs *sizes;
  const int64_t *shapes;
  uint8_t *buffers;                // NULL at start-up
  const packrt_function *watcher;  // if there is one, it sees the arguments after each band
} chain;

static int32_t position_of(const packrt_call *call, int32_t part) {
  return call->count - call->output_count - part;
}

static chain chain_of(const packrt_call *call) {
  return (chain){call->args, prt_data(call, position_of(call, PROGRAM)),
                 prt_data(call, position_of(call, SHAPES)), NULL, NULL};
}

static const int32_t *names_of(const chain *c) { return (const int32_t *)(c->sizes + 1); }

static const prt_chain_pass *passes_of(const chain *c) {
  return (const prt_chain_pass *)(names_of(c) + c->sizes->kernels);
}

static const prt_chain_step *steps_of(const chain *c) {
  return (const prt_chain_step *)(passes_of(c) + c->sizes->passes);
}

static const prt_chain_view *view_of(const chain *c, const prt_chain_step *step, int32_t index) {
  return (const prt_chain_view *)(steps_of(c) + c->sizes->steps) + step->views[index];
}

static size_t buffers_offset(const chain *c) {
  return FRAME_BYTES + (size_t)c->sizes->kernels * POINTER_BYTES;
}

static const char *kernel_name(const packrt_call *call, const chain *c, int32_t kernel) {
  return (const char *)prt_data(call, position_of(call, BYTES)) + names_of(c)[kernel];
}

static void describe(const chain *c, const prt_chain_step *step, int32_t time, frame *f) {
  for (int32_t i = 0; i < step->count; i++) {
    const prt_chain_view *view = view_of(c, step, i);
    uint8_t *base =
        view->source == PRT_CHAIN_BUFFERS ? c->buffers : c->args[view->source].as.tensor->data;
    packrt_tensor *tensor = &f->tensors[i];
    tensor->data = base ? base + (view->offset + time * view->advance) : NULL;
    tensor->rank = view->rank;
    tensor->dtype = (packrt_dtype){(uint8_t)(view->type >> 8), (uint8_t)view->type, 1};
    tensor->shape = c->shapes + view->shape;
  }
}

static void start_frame(frame *f) {
  memset(f, 0, sizeof *f);
  for (int32_t i = 0; i < PRT_CHAIN_MOST_ARGS; i++) {
    f->tensors[i].device.type = PACKRT_DEVICE_CPU;
    f->values[i].type = PACKRT_TYPE_TENSOR;
    f->values[i].as.tensor = &f->tensors[i];
  }
}

// ---- Checking

static bool is_below(int32_t value, int32_t end) { return value >= 0 && value < end; }

static bool has_valid_sizes(const chain *c, int32_t words) {
  const prt_chain_attrs *sizes = c->sizes;
  if (words < (int32_t)(sizeof *sizes / 4) || !is_below(sizes->kernels, MOST_KERNELS + 1) ||
      (sizes->passes | sizes->steps | sizes->views | sizes->buffer_bytes) < 0)
    return false;
  return (uint64_t)words * 4 == sizeof *sizes + (uint64_t)sizes->kernels * sizeof(int32_t) +
                                    (uint64_t)sizes->passes * sizeof(prt_chain_pass) +
                                    (uint64_t)sizes->steps * sizeof(prt_chain_step) +
                                    (uint64_t)sizes->views * sizeof(prt_chain_view);
}

static packrt_status check_kernel(const packrt_call *call, const chain *c, int32_t kernel) {
  const int32_t bytes = prt_elements(call, position_of(call, BYTES));
  const char *text = prt_data(call, position_of(call, BYTES));
  int32_t end = names_of(c)[kernel];
  while (is_below(end, bytes) && text[end]) end++;
  PRT_REQUIRE(call, is_below(end, bytes), "the names of its layers' kernels");
  const char *name = kernel_name(call, c, kernel);
  const packrt_function *function = packrt_table_find(call->table, name);
  if (!function) return PACKRT_FAIL(call->error, PACKRT_NOT_FOUND, "missing functions: '%s'", name);
  PRT_REQUIRE(call, function->prepare && !function->convention && function->run != packrt_op_chain,
              "layers that are built-in kernels");
  return PACKRT_OK;
}

// The bytes from `start` to `end` of an argument, or of the buffers.
typedef struct extent {
  int32_t source, start, end;
} extent;

static bool overlap(extent a, extent b) {
  return a.source == b.source && prt_max(a.start, b.start) < prt_min(a.end, b.end);
}

static bool locate(const packrt_call *call, const chain *c, const prt_chain_view *view,
                   int32_t time, extent *found) {
  const int32_t width = (view->type & 0xFF) / 8;
  const int32_t dims = prt_elements(call, position_of(call, SHAPES));
  if (!width || !is_below(view->rank, PACKRT_MAX_RANK + 1) ||
      !is_below(view->shape, dims - view->rank + 1) ||
      (view->source != PRT_CHAIN_BUFFERS && !is_below(view->source, call->count)))
    return false;
  int64_t bytes = width;
  for (int32_t axis = 0; axis < view->rank; axis++) {
    const int64_t length = c->shapes[view->shape + axis];
    if (length < 0 || length > INT32_MAX || bytes * length > INT32_MAX) return false;
    bytes *= length;
  }
  size_t room = (size_t)c->sizes->buffer_bytes;
  if (view->source != PRT_CHAIN_BUFFERS) room = packrt_tensor_bytes(prt_arg(call, view->source));
  const int64_t start = view->offset + (int64_t)time * view->advance;
  if (view->offset < 0 || start < 0 || room > INT32_MAX || start + bytes > (int64_t)room ||
      (int32_t)start % width)
    return false;
  *found = (extent){view->source, (int32_t)start, (int32_t)(start + bytes)};
  // An argument is aligned only for its own elements.
  return view->source == PRT_CHAIN_BUFFERS || width <= prt_arg(call, view->source)->dtype.bits / 8;
}

static packrt_status check_views(const packrt_call *call, const chain *c,
                                 const prt_chain_step *step, int32_t time) {
  PRT_REQUIRE(call,
              step->count >= 2 && step->count <= PRT_CHAIN_MOST_ARGS &&
                  (step->scratch_offset | step->scratch_bytes) >= 0 &&
                  step->scratch_offset % 8 == 0 &&
                  step->scratch_bytes <= c->sizes->buffer_bytes - step->scratch_offset,
              "valid steps");
  const extent scratch = {PRT_CHAIN_BUFFERS, step->scratch_offset,
                          step->scratch_offset + step->scratch_bytes};
  extent output = {0};
  for (int32_t i = step->count - 1; i >= 0; i--) {
    extent found;
    PRT_REQUIRE(call,
                is_below(step->views[i], c->sizes->views) &&
                    locate(call, c, view_of(c, step, i), time, &found) && !overlap(found, scratch),
                "views within its tensors and buffers");
    bool valid;
    if (i == step->count - 1) {
      output = found;
      valid = output.source == PRT_CHAIN_BUFFERS || output.source >= position_of(call, 0);
    } else if (step->kernel == PRT_CHAIN_MOVE) {
      valid = step->count == 2 && found.end - found.start == output.end - output.start &&
              (!overlap(found, output) || output.start <= found.start);
    } else {
      valid = !overlap(found, output);
    }
    PRT_REQUIRE(call, valid, "steps that write only where they may");
  }
  return PACKRT_OK;
}

static packrt_status check_step(const packrt_call *call, const chain *c, const prt_chain_step *step,
                                int32_t time, frame *f) {
  PACKRT_TRY(check_views(call, c, step, time));
  if (step->kernel == PRT_CHAIN_MOVE) return PACKRT_OK;
  PRT_REQUIRE(call, is_below(step->kernel, c->sizes->kernels), "valid steps");
  describe(c, step, time, f);
  const packrt_call layer = {
      .function = packrt_table_find(call->table, kernel_name(call, c, step->kernel)),
      .args = f->values,
      .count = step->count,
      .output_count = 1,
      .error = call->error,
      .table = call->table};
  packrt_needs needs = {0};
  PACKRT_TRY(layer.function->prepare(&layer, &needs));
  PRT_REQUIRE(call, !needs.has_state && needs.scratch_bytes <= (size_t)step->scratch_bytes,
              "layers without state, and their scratch");
  return PACKRT_OK;
}

static packrt_status check_passes(const packrt_call *call, const chain *c) {
  frame f;
  start_frame(&f);
  int32_t first = 0;
  for (const prt_chain_pass *pass = passes_of(c); pass < passes_of(c) + c->sizes->passes; pass++) {
    PRT_REQUIRE(
        call,
        is_below(pass->steps, c->sizes->steps - first + 1) && is_below(pass->times, MOST_TIMES + 1),
        "valid passes");
    for (int32_t time = 0; time < pass->times; time++) {
      for (int32_t i = 0; i < pass->steps; i++)
        PACKRT_TRY(check_step(call, c, steps_of(c) + first + i, time, &f));
    }
    first += pass->steps;
  }
  return PACKRT_OK;
}

packrt_status packrt_prepare_chain(const packrt_call *call, packrt_needs *needs) {
  PRT_REQUIRE(call, call->output_count > 0 && position_of(call, BYTES) >= 0,
              "a program and an output");
  for (int32_t i = 0; i < call->count; i++)
    PACKRT_TRY(prt_check_tensor(call, i, PRT_ANY_TYPE & ~PRT_OTHER_TYPE));
  PACKRT_TRY(prt_check_tensor(call, position_of(call, PROGRAM), PRT_ATTRS));
  PACKRT_TRY(prt_check_tensor(call, position_of(call, SHAPES), PRT_INT64 | PRT_CONSTANT));
  PACKRT_TRY(prt_check_tensor(call, position_of(call, BYTES), PRT_INT8 | PRT_CONSTANT));
  const chain c = chain_of(call);
  PRT_REQUIRE(call, has_valid_sizes(&c, prt_elements(call, position_of(call, PROGRAM))),
              "a whole program");
  for (int32_t i = 0; i < c.sizes->kernels; i++) PACKRT_TRY(check_kernel(call, &c, i));
  needs->scratch_bytes = buffers_offset(&c) + (size_t)c.sizes->buffer_bytes;
  return check_passes(call, &c);
}

// ---- Running

// A chain runs whole or by bands, and a program that does only one should not pay for the other.
#define IN_EACH_CALLER static inline __attribute__((always_inline))

// A small C library's memmove takes a byte at a time.
IN_EACH_CALLER void move_down(uint8_t *to, const uint8_t *from, size_t bytes) {
  if (!to || !from) __builtin_unreachable();
  for (; bytes >= 8; bytes -= 8, from += 8, to += 8) {
    uint32_t low;
    uint32_t high;
    memcpy(&low, from, 4);
    memcpy(&high, from + 4, 4);
    memcpy(to, &low, 4);
    memcpy(to + 4, &high, 4);
  }
  while (bytes--) *to++ = *from++;
}

// The layer borrows the chain's own call and allocator, which keeps copies off the stack.
IN_EACH_CALLER packrt_status run_step(packrt_call *call, const chain *c, const prt_chain_step *step,
                                      frame *f) {
  if (step->kernel == PRT_CHAIN_MOVE) {
    move_down(f->tensors[1].data, f->tensors[0].data, packrt_tensor_bytes(&f->tensors[0]));
    return PACKRT_OK;
  }
  call->function = ((const packrt_function **)((uint8_t *)f + FRAME_BYTES))[step->kernel];
  call->count = step->count;
  call->scratch->base = c->buffers + step->scratch_offset;
  call->scratch->size = (size_t)step->scratch_bytes;
  call->scratch->used = 0;
  PACKRT_TRY(call->function->run(call));
  if (!c->watcher || step->layer < 0) return PACKRT_OK;
  call->function = c->watcher;
  return c->watcher->run(call);
}

static packrt_status run_passes(packrt_call *call, const chain *c, frame *f) {
  const prt_chain_step *first = steps_of(c);
  for (const prt_chain_pass *pass = passes_of(c); pass < passes_of(c) + c->sizes->passes; pass++) {
    for (int32_t time = 0; time < pass->times; time++) {
      for (const prt_chain_step *step = first; step < first + pass->steps; step++) {
        describe(c, step, time, f);
        PACKRT_TRY(run_step(call, c, step, f));
      }
    }
    first += pass->steps;
  }
  return PACKRT_OK;
}

// Runs one step, and moves `steps` on to the next, or back to the start after the last.
static packrt_status run_next_band(packrt_call *call, const chain *c, frame *f,
                                   packrt_steps *steps) {
  if (!c->sizes->passes) return PACKRT_OK;
  const prt_chain_pass *pass = passes_of(c);
  const prt_chain_step *first = steps_of(c);
  for (; pass < passes_of(c) + steps->pass; pass++) first += pass->steps;
  if (pass->steps && pass->times) {
    describe(c, first + steps->step, steps->time, f);
    PACKRT_TRY(run_step(call, c, first + steps->step, f));
    if (++steps->step < pass->steps) return PACKRT_OK;
  }
  steps->step = 0;
  if (++steps->time < pass->times) return PACKRT_OK;
  steps->time = 0;
  if (++steps->pass == c->sizes->passes) steps->pass = 0;
  return PACKRT_OK;
}

// All in scratch lasts from band to band, since the plan fixes the place of a node's scratch.
IN_EACH_CALLER packrt_status run_chain(packrt_call *call, packrt_steps *by_bands) {
  chain c = chain_of(call);
  uint8_t *memory = packrt_scratch_alloc(call, buffers_offset(&c) + (size_t)c.sizes->buffer_bytes);
  if (!memory) return PACKRT_NO_MEMORY;
  c.buffers = memory + buffers_offset(&c);
  c.watcher = by_bands ? NULL : packrt_table_find(call->table, "packrt.watch_band");
  if (c.watcher && c.watcher->convention) c.watcher = NULL;
  frame *f = (frame *)memory;
  if (!by_bands || !prt_is_inside_chain(by_bands)) {
    start_frame(f);
    for (int32_t i = 0; i < c.sizes->kernels; i++) {
      ((const packrt_function **)(memory + FRAME_BYTES))[i] =
          packrt_table_find(call->table, kernel_name(call, &c, i));
    }
  }
  uint8_t *const base = call->scratch->base;
  const size_t size = call->scratch->size;
  call->args = f->values;
  call->output_count = 1;
  const packrt_status status =
      by_bands ? run_next_band(call, &c, f, by_bands) : run_passes(call, &c, f);
  call->args = c.args;
  call->scratch->base = base;
  call->scratch->size = size;
  packrt_scratch_free(call, memory);
  return status;
}

packrt_status packrt_op_chain(packrt_call *call) { return run_chain(call, NULL); }

packrt_status prt_run_chain_band(packrt_call *call) {
  packrt_steps *steps = call->function->context;
  if (!steps) __builtin_unreachable();
  return run_chain(call, steps);
}
