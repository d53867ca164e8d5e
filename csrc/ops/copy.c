// Copying elements of any type along a walk.
#include "copy.h"

#include "../loops/wide.h"

static inline void copy_each(uint8_t *to, const uint8_t *from, prt_walk_loop loop,
                             ptrdiff_t width) {
  for (ptrdiff_t i = 0; i < loop.length; i++)
    memmove(to + i * loop.strides[1] * width, from + i * loop.strides[0] * width, (size_t)width);
}

static void copy_run(uint8_t *to, const uint8_t *from, prt_walk_loop loop, ptrdiff_t width) {
  if (loop.strides[0] == 1 && loop.strides[1] == 1) {
    if (to != from) memmove(to, from, (size_t)(loop.length * width));
  } else if (width == 1 && loop.strides[0] == 0 && loop.strides[1] == 1) {
    memset(to, *from, (size_t)loop.length);
  } else if (width == 1) {
    // A constant width lets the compiler use plain loads and stores.
    copy_each(to, from, loop, 1);
  } else if (width == 4) {
    copy_each(to, from, loop, 4);
  } else {
    copy_each(to, from, loop, width);
  }
}

#ifdef PACKRT_HOSTED
// A host takes the two innermost loops, a plane, at once. That costs more code than firmware
// spares.

// A short row is two moves of a constant size, which may overlap.
static inline void move_ends(uint8_t *to, ptrdiff_t to_step, const uint8_t *from,
                             ptrdiff_t from_step, ptrdiff_t rows, ptrdiff_t bytes, size_t size) {
  const ptrdiff_t last = bytes - (ptrdiff_t)size;
  for (ptrdiff_t y = 0; y < rows; y++) {
    uint8_t ends[2][16];
    memcpy(ends[0], from + y * from_step, size);
    memcpy(ends[1], from + y * from_step + last, size);
    memcpy(to + y * to_step, ends[0], size);
    if (last) memcpy(to + y * to_step + last, ends[1], size);
  }
}

void prt_copy_rows(uint8_t *to, ptrdiff_t to_step, const uint8_t *from, ptrdiff_t from_step,
                   ptrdiff_t rows, ptrdiff_t bytes) {
  if (bytes > 32) {
    for (ptrdiff_t y = 0; y < rows; y++)
      memmove(to + y * to_step, from + y * from_step, (size_t)bytes);
  } else if (bytes >= 16) {
    move_ends(to, to_step, from, from_step, rows, bytes, 16);
  } else if (bytes >= 8) {
    move_ends(to, to_step, from, from_step, rows, bytes, 8);
  } else if (bytes >= 4) {
    move_ends(to, to_step, from, from_step, rows, bytes, 4);
  } else if (bytes >= 2) {
    move_ends(to, to_step, from, from_step, rows, bytes, 2);
  } else if (bytes) {
    move_ends(to, to_step, from, from_step, rows, 1, 1);
  }
}

typedef uint32_t __attribute__((may_alias)) word;

// Takes a word from each of several lines in turn, as from the planes of a picture.
static inline void weave(word *to, const word *from, ptrdiff_t count, ptrdiff_t apart, int ways) {
  for (ptrdiff_t i = 0; i < count; i++) {
    for (int way = 0; way < ways; way++) to[i * ways + way] = from[way * apart + i];
  }
}

static void interleave(word *to, const word *from, ptrdiff_t count, ptrdiff_t apart, int ways) {
  if (ways == 2) weave(to, from, count, apart, 2);
  if (ways == 3) weave(to, from, count, apart, 3);
}
PRT_DEFINE_WIDE(interleave,
                (word * to, const word *from, ptrdiff_t count, ptrdiff_t apart, int ways),
                (to, from, count, apart, ways))

// Takes every second or third word, as for the reverse of that.
static inline void take_every(word *to, const word *from, prt_walk_loop rows, ptrdiff_t count,
                              int step) {
  for (ptrdiff_t y = 0; y < rows.length; y++) {
    for (ptrdiff_t i = 0; i < count; i++)
      to[y * rows.strides[1] + i] = from[y * rows.strides[0] + step * i];
  }
}

static void thin_out(word *to, const word *from, prt_walk_loop rows, prt_walk_loop columns) {
  if (columns.strides[0] == 2) take_every(to, from, rows, columns.length, 2);
  if (columns.strides[0] == 3) take_every(to, from, rows, columns.length, 3);
}
PRT_DEFINE_WIDE(thin_out, (word * to, const word *from, prt_walk_loop rows, prt_walk_loop columns),
                (to, from, rows, columns))

// The side of a square that is transposed in registers, and how many columns share a pass.
enum { SQUARE = 4, STRIP = 32 };

static inline void transpose_square(uint8_t *to, const uint8_t *from, ptrdiff_t to_row,
                                    ptrdiff_t from_column) {
  uint32_t columns[SQUARE][SQUARE];
  for (int i = 0; i < SQUARE; i++) memcpy(columns[i], from + i * from_column, sizeof columns[i]);
  for (int i = 0; i < SQUARE; i++) {
    const uint32_t row[SQUARE] = {columns[0][i], columns[1][i], columns[2][i], columns[3][i]};
    memcpy(to + i * to_row, row, sizeof row);
  }
}

// For words whose columns are contiguous in `from` and whose rows are in `to`. Where the squares do
// not divide the plane, the last ones overlap those before them.
static void transpose_words(uint8_t *to, const uint8_t *from, prt_walk_loop rows,
                            prt_walk_loop columns) {
  ptrdiff_t to_row = (ptrdiff_t)rows.strides[1] * 4;
  ptrdiff_t from_column = (ptrdiff_t)columns.strides[0] * 4;
#if PRT_HAS_AVX2
  if (columns.length >= 2 * SQUARE && prt_cpu_has_avx2()) {
    prt_avx2_transpose_words(to, to_row, from, from_column, rows.length, columns.length);
    return;
  }
#endif
  for (ptrdiff_t strip = 0; strip < columns.length; strip += STRIP) {
    for (ptrdiff_t row = 0; row < rows.length; row += SQUARE) {
      ptrdiff_t y = prt_min((int32_t)row, rows.length - SQUARE);
      for (ptrdiff_t column = strip; column < strip + STRIP && column < columns.length;
           column += SQUARE) {
        ptrdiff_t x = prt_min((int32_t)column, columns.length - SQUARE);
        transpose_square(to + y * to_row + x * 4, from + x * from_column + y * 4, to_row,
                         from_column);
      }
    }
  }
}

// In strips, so that what a pass down the rows reads or writes stays in the cache.
static inline void copy_strips(uint8_t *to, const uint8_t *from, prt_walk_loop rows,
                               prt_walk_loop columns, ptrdiff_t width) {
  prt_walk_loop strip = columns;
  for (ptrdiff_t x = 0; x < columns.length; x += strip.length) {
    strip.length = prt_min(4 * STRIP, columns.length - (int32_t)x);
    for (ptrdiff_t y = 0; y < rows.length; y++) {
      copy_each(to + (y * rows.strides[1] + x * columns.strides[1]) * width,
                from + (y * rows.strides[0] + x * columns.strides[0]) * width, strip, width);
    }
  }
}

static void copy_plane(uint8_t *to, const uint8_t *from, prt_walk_loop rows, prt_walk_loop columns,
                       ptrdiff_t width) {
  // Not every type of four bytes is aligned as a word is.
  const bool words = width == 4 && ((uintptr_t)to | (uintptr_t)from) % 4 == 0;
  if (columns.strides[0] == 1 && columns.strides[1] == 1) {
    prt_copy_rows(to, rows.strides[1] * width, from, rows.strides[0] * width, rows.length,
                  columns.length * width);
    return;
  }
  if (words && (columns.length == 2 || columns.length == 3) && columns.strides[1] == 1 &&
      rows.strides[0] == 1 && rows.strides[1] == columns.length) {
    wide_interleave((word *)to, (const word *)from, rows.length, columns.strides[0],
                    columns.length);
    return;
  }
  if (words && columns.length >= 8 && (columns.strides[0] == 2 || columns.strides[0] == 3) &&
      columns.strides[1] == 1) {
    wide_thin_out((word *)to, (const word *)from, rows, columns);
    return;
  }
  if (columns.length < SQUARE && rows.length > columns.length) {
    prt_walk_loop longer = rows;
    rows = columns;
    columns = longer;
  }
  bool whole_runs =
      columns.strides[1] == 1 && (columns.strides[0] == 1 || (!columns.strides[0] && width == 1));
  if (width == 4 && rows.strides[0] == 1 && columns.strides[1] == 1 && rows.length >= SQUARE &&
      columns.length >= SQUARE) {
    transpose_words(to, from, rows, columns);
  } else if (whole_runs || width > 4 || width == 3) {
    for (ptrdiff_t y = 0; y < rows.length; y++)
      copy_run(to + y * rows.strides[1] * width, from + y * rows.strides[0] * width, columns,
               width);
  } else if (width == 1) {
    copy_strips(to, from, rows, columns, 1);
  } else if (width == 2) {
    copy_strips(to, from, rows, columns, 2);
  } else {
    copy_strips(to, from, rows, columns, 4);
  }
}

void prt_copy_along(uint8_t *to, const uint8_t *from, prt_walk walk, ptrdiff_t width) {
  const prt_walk_loop rows = prt_take_rows(&walk);
  while (prt_next_run(&walk)) {
    copy_plane(to + walk.offsets[1] * width, from + walk.offsets[0] * width, rows, walk.inner,
               width);
  }
}
#else
void prt_copy_along(uint8_t *to, const uint8_t *from, prt_walk walk, ptrdiff_t width) {
  while (prt_next_run(&walk))
    copy_run(to + walk.offsets[1] * width, from + walk.offsets[0] * width, walk.inner, width);
}
#endif

// (input, a walk over the input and the output, a value to fill the output with first or none,
// output)
enum { COPY_INPUT, COPY_WALK, COPY_FILL, COPY_OUTPUT };

packrt_status packrt_prepare_copy(const packrt_call *call, packrt_needs *needs) {
  PRT_SIGNATURE(types, PRT_ANY_TYPE, PRT_ATTRS, PRT_ANY_TYPE, PRT_ANY_TYPE);
  PACKRT_TRY(prt_check_tensors(call, types));
  PRT_REQUIRE(
      call,
      prt_same_type(call, COPY_INPUT, COPY_OUTPUT) && prt_same_type(call, COPY_FILL, COPY_OUTPUT),
      "tensors of one type");
  int32_t size = prt_elements(call, COPY_OUTPUT);
  int32_t steps = prt_check_walk(call, COPY_WALK, prt_elements(call, COPY_INPUT), size);
  PRT_REQUIRE(call, steps >= 0 && (prt_elements(call, COPY_FILL) ? steps <= size : steps == size),
              "a walk that fits its tensors");
  prt_walk walk = prt_start_walk(call, COPY_WALK);
  if (!prt_elements(call, COPY_FILL) && walk.runs == 1 && walk.inner.strides[0] == 1 &&
      walk.inner.strides[1] == 1 && prt_next_run(&walk)) {
    packrt_allow_in_place(needs, COPY_INPUT);
    needs->is_part = true;
    needs->part_offset = (size_t)(walk.offsets[0] * prt_width_of(call, COPY_INPUT));
  }
  return PACKRT_OK;
}

packrt_status packrt_op_copy(packrt_call *call) {
  const uint8_t *input = prt_data(call, COPY_INPUT);
  uint8_t *output = prt_data(call, COPY_OUTPUT);
  ptrdiff_t width = prt_width_of(call, COPY_INPUT);
  if (prt_elements(call, COPY_FILL))
    copy_run(output, prt_data(call, COPY_FILL),
             (prt_walk_loop){prt_elements(call, COPY_OUTPUT), {0, 1}}, width);
  prt_copy_along(output, input, prt_start_walk(call, COPY_WALK), width);
  return PACKRT_OK;
}
