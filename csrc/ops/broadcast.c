#include "broadcast.h"

#include "../loops/mve/mve.h"

packrt_status prt_prepare_broadcast(const packrt_call *call, packrt_needs *needs, prt_types inputs,
                                    prt_types output, size_t attribute_bytes) {
  prt_types types[] = {inputs, inputs, PRT_ATTRS, output, PRT_END, PRT_END};
  if (attribute_bytes) {
    types[PRT_ARG_ATTRS] = PRT_ATTRS;
    types[PRT_ARG_ATTRS + 1] = output;
  }
  PACKRT_TRY(prt_check_tensors(call, types));
  int32_t steps = prt_check_walk(call, PRT_ARG_WALK, prt_elements(call, PRT_ARG_A),
                                 prt_elements(call, PRT_ARG_B));
  PRT_REQUIRE(call, steps == prt_elements(call, call->count - 1), "a walk that fits its tensors");
  PRT_REQUIRE(call,
              !attribute_bytes || (size_t)prt_elements(call, PRT_ARG_ATTRS) == attribute_bytes / 4,
              "its attributes");
  // An input of the output's size and type is read in step with it.
  if (inputs == output && prt_elements(call, PRT_ARG_A) == steps)
    packrt_allow_in_place(needs, PRT_ARG_A);
  if (inputs == output && prt_elements(call, PRT_ARG_B) == steps)
    packrt_allow_in_place(needs, PRT_ARG_B);
  return PACKRT_OK;
}

#if defined(PACKRT_HOSTED) || PRT_HAS_MVE
// A CPU with vectors takes the two innermost loops, a plane, at once. Short rows are joined into
// long ones, for which an input that is broadcast is first spread out in a buffer.
#if PRT_HAS_MVE
enum { SPREAD_BYTES = 256, SHORT_REPEATED_BYTES = 128, SHORT_BYTES = 16 };
#else
enum { SPREAD_BYTES = 2048, SHORT_REPEATED_BYTES = 512, SHORT_BYTES = 32 };
#endif

// How one input moves through a plane, in elements.
typedef struct strides {
  ptrdiff_t row;
  ptrdiff_t column;
} strides;

typedef struct plane {
  int32_t rows;
  int32_t columns;
  int32_t rows_at_once;
  ptrdiff_t width;
  strides inputs[2];
} plane;

// Whether its rows already continue each other.
static bool is_even(const plane *p, strides input) {
  return input.row == input.column * p->columns;
}

static int32_t rows_to_join(const plane *p) {
  const ptrdiff_t bytes = p->columns * p->width;
  for (int i = 0; i < 2; i++) {
    const bool spread_once = is_even(p, p->inputs[i]) || !p->inputs[i].row;
    if (!bytes || bytes > (spread_once ? SHORT_REPEATED_BYTES : SHORT_BYTES)) return 1;
  }
  const int32_t rows = (int32_t)(SPREAD_BYTES / bytes);
  // Whole vectors, if it can be.
  return prt_min(rows > 16 ? rows & ~15 : rows, p->rows);
}

static inline void gather(uint8_t *to, const uint8_t *from, strides input, ptrdiff_t rows,
                          ptrdiff_t columns, ptrdiff_t width) {
  for (ptrdiff_t x = 0; x < columns; x++) {
    for (ptrdiff_t y = 0; y < rows; y++) {
      memcpy(to + (y * columns + x) * width, from + (y * input.row + x * input.column) * width,
             (size_t)width);
    }
  }
}

static void spread(uint8_t *to, const uint8_t *from, const plane *p, strides input, int32_t rows) {
  const ptrdiff_t row_bytes = p->columns * p->width;
  int32_t done = input.row ? rows : 1;
  if (done == 1 && input.column == 1) {
    memcpy(to, from, (size_t)row_bytes);
  } else if (p->width == 4) {
    gather(to, from, input, done, p->columns, 4);
  } else if (p->width == 1) {
    gather(to, from, input, done, p->columns, 1);
  } else {
    gather(to, from, input, done, p->columns, p->width);
  }
  for (; done < rows; done *= 2)
    memcpy(to + done * row_bytes, to, (size_t)(prt_min(done, rows - done) * row_bytes));
}

static void run_plane(const plane *p, const uint8_t *const inputs[2], uint8_t *output,
                      ptrdiff_t output_width, prt_row_loop loop, const void *attrs) {
  _Alignas(32) uint8_t buffers[2][SPREAD_BYTES];
  for (int32_t y = 0, rows; y < p->rows; y += rows) {
    rows = prt_min(p->rows_at_once, p->rows - y);
    const uint8_t *starts[2];
    int32_t steps[2];
    for (int i = 0; i < 2; i++) {
      const strides input = p->inputs[i];
      starts[i] = inputs[i] + y * input.row * p->width;
      steps[i] = (int32_t)input.column;
      if (rows == 1 || is_even(p, input)) continue;
      if (!y || input.row) spread(buffers[i], starts[i], p, input, rows);
      starts[i] = buffers[i];
      steps[i] = 1;
    }
    loop(attrs, &(prt_row){starts[0], starts[1], output + output_width * y * p->columns, steps[0],
                           steps[1], rows * p->columns});
  }
}

packrt_status prt_run_rows(const packrt_call *call, prt_row_loop loop) {
  const packrt_tensor *output = prt_arg(call, call->count - 1);
  const ptrdiff_t output_width = output->dtype.bits / 8;
  prt_walk walk = prt_start_walk(call, PRT_ARG_WALK);
  const prt_walk_loop rows = prt_take_rows(&walk);
  plane p = {.rows = rows.length,
             .columns = walk.inner.length,
             .width = prt_arg(call, PRT_ARG_A)->dtype.bits / 8};
  for (int i = 0; i < 2; i++) p.inputs[i] = (strides){rows.strides[i], walk.inner.strides[i]};
  p.rows_at_once = p.rows > 1 ? rows_to_join(&p) : 1;
  while (prt_next_run(&walk)) {
    const uint8_t *const inputs[2] = {
        (const uint8_t *)prt_data(call, PRT_ARG_A) + walk.offsets[0] * p.width,
        (const uint8_t *)prt_data(call, PRT_ARG_B) + walk.offsets[1] * p.width};
    run_plane(&p, inputs, (uint8_t *)output->data + output_width * walk.run * p.rows * p.columns,
              output_width, loop, prt_data(call, PRT_ARG_ATTRS));
  }
  return PACKRT_OK;
}
#else
packrt_status prt_run_rows(const packrt_call *call, prt_row_loop loop) {
  const packrt_tensor *output = prt_arg(call, call->count - 1);
  ptrdiff_t width = prt_arg(call, PRT_ARG_A)->dtype.bits / 8;
  ptrdiff_t output_width = output->dtype.bits / 8;
  for (prt_walk walk = prt_start_walk(call, PRT_ARG_WALK); prt_next_run(&walk);) {
    prt_row row = {(const uint8_t *)prt_data(call, PRT_ARG_A) + walk.offsets[0] * width,
                   (const uint8_t *)prt_data(call, PRT_ARG_B) + walk.offsets[1] * width,
                   (uint8_t *)output->data + output_width * walk.run * walk.inner.length,
                   walk.inner.strides[0],
                   walk.inner.strides[1],
                   walk.inner.length};
    loop(prt_data(call, PRT_ARG_ATTRS), &row);
  }
  return PACKRT_OK;
}
#endif
