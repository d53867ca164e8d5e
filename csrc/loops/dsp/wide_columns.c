#include "dsp.h"

#if PRT_HAS_DSP
#include "../portable/window.h"
#include "registers.h"
#include "wide_columns.h"

typedef struct column_writer {
  prt_pair *next;
  uint32_t waiting;  // how many values do not yet fill a group
  uint32_t values;   // those, in its top bytes
  uint32_t offsets;
  uint32_t padding;  // four values of it
} column_writer;

PRT_ALWAYS_INLINE prt_pair *put_group(prt_pair *to, uint32_t word, uint32_t offsets) {
  uint32_t even;
  // A compiler would join the stores into one that takes a cycle longer.
  __asm__ volatile(
      "sxtab16 %[even], %[offsets], %[word]\n"
      "sxtab16 %[word], %[offsets], %[word], ror #8\n"
      "str %[word], [%[to], #4]\n"
      "str %[even], [%[to]], #16"
      : [to] "+r"(to), [word] "+r"(word), [even] "=&r"(even)
      : [offsets] "r"(offsets)
      : "memory");
  return to;
}

// Appends `rows` runs of `count` values, each `line` after the last. `count` is at least 4.
PRT_NEVER_INLINE void append_rows(column_writer *writer, const int8_t *from, uint32_t count,
                                  int32_t rows, ptrdiff_t line) {
  prt_pair *to = writer->next;
  const uint32_t offsets = writer->offsets;
  uint32_t waiting = writer->waiting;
  uint32_t values = writer->values;
  for (;; from += line) {
    const int8_t *at = from;
    uint32_t left = count;
    if (waiting) {
      values = values >> (32 - 8 * waiting) | prt_load_four(at) << 8 * waiting;
      to = put_group(to, values, offsets);
      at += 4 - waiting;
      left -= 4 - waiting;
    }
    for (; left >= 8; left -= 8, at += 8) {
      const uint32_t second = prt_load_four(at + 4);
      to = put_group(put_group(to, prt_load_four(at), offsets), second, offsets);
    }
    values = prt_load_four(at + left - 4);
    if (left >= 4) to = put_group(to, prt_load_four(at), offsets);
    waiting = left % 4;
    if (!--rows) break;
  }
  writer->next = to;
  writer->waiting = waiting;
  writer->values = values;
}

PRT_ALWAYS_INLINE void append_value(column_writer *writer, uint32_t value) {
  writer->values = writer->values >> 8 | value << 24;
  writer->waiting = (writer->waiting + 1) % 4;
  if (!writer->waiting) writer->next = put_group(writer->next, writer->values, writer->offsets);
}

// Appends padding, and then a few values.
PRT_NEVER_INLINE void append_padding(column_writer *writer, int32_t padding, const int8_t *from,
                                     int32_t count) {
  column_writer w = *writer;
  while (padding || count) {
    if (!w.waiting && padding >= 4) {
      for (; padding >= 4; padding -= 4) w.next = put_group(w.next, w.padding, w.offsets);
    } else if (padding) {
      padding--;
      append_value(&w, w.padding);
    } else {
      count--;
      append_value(&w, (uint8_t)*from++);
    }
  }
  writer->next = w.next;
  writer->waiting = w.waiting;
  writer->values = w.values;
}

// One copy of the code serves both axes.
PRT_NEVER_INLINE void find_span(const prt_axis *axis, int32_t output, prt_span *span) {
  *span = prt_span_of(axis, output);
}

// For a window that is dilated, tiny, or partly outside the image.
PRT_NEVER_INLINE void append_any_window(column_writer *writer, const prt_widener *w) {
  enum { SHORT_COLUMN = 48 };
  const prt_conv *conv = w->conv;
  const int32_t depth = conv->input_channels;
  const int32_t length = w->count * w->rows;
  prt_window window = prt_start_window(conv, depth);
  prt_span y, x;
  find_span(&conv->y, w->at.y, &y);
  find_span(&conv->x, w->at.x, &x);
  prt_place_window(conv, w->at.batch, y, x, depth, &window);
  const int32_t run = conv->x.dilation == 1 ? window.columns : 1;
  const int32_t count = run * depth;
  // The runs of a first layer are so short that it is quicker to put them together first.
  const bool together = length <= SHORT_COLUMN;
  prt_pair column[SHORT_COLUMN / 4];
#pragma GCC unroll 12
  for (int i = 0; i < SHORT_COLUMN / 4; i++) column[i] = writer->padding;
  ptrdiff_t done = 0;
  for (int32_t row = 0; row < window.rows; row++) {
    for (int32_t tap = 0; tap < window.columns; tap += run) {
      const int8_t *from = (const int8_t *)conv->input + window.input +
                           row * window.input_row_step + tap * window.input_step;
      const ptrdiff_t at = window.weights + row * window.weights_row_step + tap * depth;
      if (together) {
        volatile int8_t *to = (int8_t *)column + at;  // or the compiler calls memcpy
        for (const int8_t *end = from + count; from != end;) *to++ = *from++;
        continue;
      }
      if (at != done || count < 4) append_padding(writer, at - done, from, count < 4 ? count : 0);
      if (count >= 4) append_rows(writer, from, (uint32_t)count, 1, 0);
      done = at + count;
    }
  }
  if (together) {
    append_rows(writer, (const int8_t *)column, (uint32_t)length, 1, 0);
  } else if (done != length) {
    append_padding(writer, length - done, NULL, 0);
  }
}

// Starts a run at the cursor, if its window lies inside the image.
static void find_run(prt_widener *w) {
  const prt_conv *conv = w->conv;
  const int32_t top = w->at.y * conv->y.stride - conv->y.padding;
  const int32_t left = w->at.x * conv->x.stride - conv->x.padding;
  const int32_t below = conv->y.input - conv->y.taps - top;
  const int32_t beside = conv->x.input - conv->x.taps - left;
  if ((top | left | below | beside | (w->count - 4)) < 0 ||
      (conv->y.dilation | conv->x.dilation) != 1)
    return;
  w->inside = prt_min(beside / conv->x.stride + 1, conv->x.output - w->at.x);
  w->next = (const int8_t *)conv->input + (w->at.batch * conv->y.input + top) * w->line +
            left * conv->input_channels;
  w->at.x += w->inside - 1;
  prt_advance(conv, &w->at);
}

PRT_SELDOM void prt_start_widening(prt_widener *widener, const prt_conv *conv, prt_pair *columns) {
  const int32_t depth = conv->input_channels;
  *widener = (prt_widener){columns,
                           conv->input,
                           prt_min(conv->x.stride, conv->x.input) * depth,
                           conv->x.taps * depth,
                           conv->y.taps,
                           conv->x.input * depth,
                           prt_pair_of(prt_input_offset(conv)),
                           prt_is_matrix_product(conv) ? prt_output_pixels(conv) : 0,
                           {0, 0, 0},
                           conv};
}

void prt_widen_one(prt_widener *widener, int32_t which) {
  const uint32_t padding = prt_four_of(widener->conv->input_zero_point);
  column_writer writer = {widener->columns + which * PRT_SECOND_COLUMN,
                          (uint32_t)-(widener->count * widener->rows) % 4, padding,
                          widener->offsets, padding};
  if (!widener->inside) find_run(widener);
  if (widener->inside) {
    append_rows(&writer, widener->next, (uint32_t)widener->count, widener->rows, widener->line);
    if (--widener->inside) widener->next += widener->step;
  } else {
    append_any_window(&writer, widener);
    prt_advance(widener->conv, &widener->at);
  }
}

// r1 walks the columns, and r2 and r3 the two windows' rows, which have r4 values and end at r11
// in the first. There are r5 rows, r6 apart once they are read, and r7 has the offsets.
// clang-format off
#define WIDEN_WORD(word, at)                                                   \
  "sxtab16 r0, r7, " word "\n sxtab16 " word ", r7, " word ", ror #8\n"        \
  "str r0, [r1, #" at "]\n str " word ", [r1, #" at " + 4]\n"
#define WIDEN_TWO_GROUPS(at)                                                   \
  "ldr r8, [r2], #4\n ldr r10, [r3], #4\n ldr r12, [r2], #4\n ldr lr, [r3], #4\n" \
  WIDEN_WORD("r8", at) WIDEN_WORD("r10", at " + 8")                            \
  WIDEN_WORD("r12", at " + 16") WIDEN_WORD("lr", at " + 24")
#define WIDEN_BOTH                                                             \
  "ldm r0, {r1-r7}\n add r3, r2\n subs r6, r4\n"                               \
  "1: add r11, r2, r4\n tst r4, #12\n bne 5f\n"                               \
  "2:" WIDEN_TWO_GROUPS("0") "3:" WIDEN_TWO_GROUPS("32") "adds r1, #64\n"      \
  "4: cmp r2, r11\n bne 2b\n"                                                  \
  "add r2, r6\n add r3, r6\n subs r5, #1\n bne 1b\n b 7f\n"                    \
  /* The groups that do not fill a turn come first: one, and then two. */      \
  "5: tst r4, #4\n beq 6f\n ldr r8, [r2], #4\n ldr r10, [r3], #4\n"            \
  WIDEN_WORD("r8", "0") WIDEN_WORD("r10", "8") "adds r1, #16\n"                \
  "tst r4, #8\n beq 4b\n"                                                      \
  "6: subs r1, #32\n b 3b\n 7:\n"
// clang-format on

void prt_widen_two(prt_widener *widener) {
  _Static_assert(offsetof(prt_widener, offsets) == 6 * 4, "the assembly loads seven words");
  PRT_WITH_13_REGISTERS(widener, WIDEN_BOTH, "i"(0));
  widener->inside -= 2;
  if (widener->inside) widener->next += 2 * widener->step;
}
#endif
