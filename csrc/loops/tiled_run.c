// Running a tiled convolution.
#include "../core/bytes.h"
#include "tiled_plan.h"

#if PRT_HAS_TILINGS

// Cores are seldom equally quick, so each thread's share is cut into pieces, and a thread that has
// done its own takes the last pieces of the others. The first piece is large, since a cut costs.
enum { PIECES = 3, SIXTEENTHS = 16, MOST_HELPERS = 16 };
static const uint8_t piece_starts[PIECES + 1] = {0, 10, 13, SIXTEENTHS};

typedef struct job {
  const prt_tiled *plan;
  const uint8_t *input;
  uint8_t *output;
  struct {
    _Alignas(64) uint8_t pieces[PIECES];
  } taken[MOST_HELPERS];
} job;

// Padding is the input's zero point, which the bias allows for.
static void fill(const prt_tiled *plan, uint8_t *to, ptrdiff_t pixels) {
  ptrdiff_t count = pixels * plan->staged_channels;
  int32_t value = plan->conv.input_zero_point + plan->tiling->input_offset;
  if (plan->tiling->input_bytes == 2) {
    for (ptrdiff_t i = 0; i < count; i++) ((int16_t *)to)[i] = (int16_t)value;
  } else if (count) {
    memset(to, value, (size_t)(count * plan->tiling->input_bytes));
  }
}

static inline void repeat_each(uint8_t *restrict to, const uint8_t *restrict from, ptrdiff_t count,
                               ptrdiff_t repeats, ptrdiff_t bytes) {
  for (ptrdiff_t i = 0; i < count; i++) {
    int16_t wide = (int16_t)(int8_t)from[i];
    for (ptrdiff_t copy = 0; copy < repeats; copy++) {
      memcpy(to + (i * repeats + copy) * bytes, bytes == 2 ? (const void *)&wide : from + i * bytes,
             (size_t)bytes);
    }
  }
}

// For a depth multiplier. Constant arguments let the compiler vectorise the usual one.
static inline void repeat(uint8_t *to, const uint8_t *from, ptrdiff_t count, ptrdiff_t repeats,
                          ptrdiff_t bytes) {
  if (repeats == 2) {
    repeat_each(to, from, count, 2, bytes);
  } else {
    repeat_each(to, from, count, repeats, bytes);
  }
}

static void convert(const prt_tiled *plan, uint8_t *to, const uint8_t *from, ptrdiff_t pixels) {
  const prt_tiling *tiling = plan->tiling;
  ptrdiff_t count = pixels * plan->conv.input_channels;
  if (plan->staged_channels != plan->conv.input_channels) {
    int32_t repeats = plan->staged_channels / plan->conv.input_channels;
    if (tiling->input_bytes == 1) repeat(to, from, count, repeats, 1);
    if (tiling->input_bytes == 2) repeat(to, from, count, repeats, 2);
    if (tiling->input_bytes == 4) repeat(to, from, count, repeats, 4);
  } else if (tiling->stage) {
    tiling->stage(to, from, (size_t)count);
  } else {
    memcpy(to, from, (size_t)(count * plan->element_bytes));
  }
}

// Stages the input rows from `top` on. One row's trailing padding is filled with the next one's
// leading.
static void stage_band(const prt_tiled *plan, const prt_tiled_phase *phase, const uint8_t *image,
                       int32_t top, int32_t rows, uint8_t *band) {
  const prt_axis *x = &phase->x.window;
  const ptrdiff_t pixel_bytes = (ptrdiff_t)plan->staged_channels * plan->tiling->input_bytes;
  const ptrdiff_t input_pixel = (ptrdiff_t)plan->conv.input_channels * plan->element_bytes;
  int32_t left = prt_min(prt_max(x->padding, 0), phase->width);
  int32_t skipped = prt_max(-x->padding, 0);
  ptrdiff_t inside = prt_min(phase->width - left, x->input - skipped);
  int32_t end = inside > 0 ? prt_min(top + rows, phase->y.window.input) : 0;
  ptrdiff_t done = 0;
  for (int32_t row = prt_max(top, 0); row < end; row++) {
    ptrdiff_t start = (ptrdiff_t)(row - top) * phase->width + left;
    bool contiguous = inside == phase->width && inside == x->input;
    ptrdiff_t pixels = contiguous ? inside * (end - row) : inside;
    fill(plan, band + done * pixel_bytes, start - done);
    convert(plan, band + start * pixel_bytes,
            image + ((ptrdiff_t)row * x->input + skipped) * input_pixel, pixels);
    done = start + pixels;
    if (contiguous) break;
  }
  fill(plan, band + done * pixel_bytes, (ptrdiff_t)rows * phase->width - done);
}

typedef struct share {
  int32_t first;
  int32_t end;
} share;

// `part` counts sixteenths of a thread's share.
static share share_of(int32_t total, share part, int threads) {
  int32_t whole = threads * SIXTEENTHS;
  return (share){(int32_t)(((int64_t)total * part.first + whole / 2) / whole),
                 (int32_t)(((int64_t)total * part.end + whole / 2) / whole)};
}

static void run_phase(const job *work, const prt_tiled_phase *phase, int32_t batch, share rows,
                      share blocks, uint8_t *band) {
  const prt_tiled *plan = work->plan;
  const prt_conv *conv = &plan->conv;
  const prt_axis *y = &phase->y.window;
  const ptrdiff_t input_row = (ptrdiff_t)conv->x.input * conv->input_channels * plan->element_bytes;
  const ptrdiff_t output_pixel = (ptrdiff_t)conv->output_channels * plan->element_bytes;
  const uint8_t *image = work->input + (ptrdiff_t)batch * y->input * input_row;
  prt_tile tile = {.input_offsets = phase->input_offsets,
                   .output_offsets = phase->output_offsets,
                   .run_offsets = phase->run_offsets,
                   .runs = phase->runs,
                   .steps = phase->steps,
                   .run_length = phase->run_length,
                   .range = conv->range,
                   .bounds = conv->bounds};
  for (int32_t row = rows.first; row < rows.end; row += phase->band_rows) {
    int32_t count = prt_min(phase->band_rows, rows.end - row);
    int32_t top = row * y->stride - y->padding;
    const bool staged = band && phase->staged;
    if (staged) stage_band(plan, phase, image, top, prt_input_span(y, count), band);
    const uint8_t *input = staged ? band : image + top * input_row;
    ptrdiff_t output_row = (ptrdiff_t)batch * conv->y.output + phase->y.first_output +
                           (ptrdiff_t)row * phase->y.output_step;
    uint8_t *output =
        work->output + (output_row * conv->x.output + phase->x.first_output) * output_pixel;
    tile.pixels = count * phase->row_pixels;
    for (const prt_tiled_block *block = phase->blocks + blocks.first;
         block < phase->blocks + blocks.end; block++) {
      tile.input = input + (ptrdiff_t)block->input_channel * plan->tiling->input_bytes;
      tile.output = output + (ptrdiff_t)block->output_channel * plan->element_bytes;
      tile.channels = block->channels;
      tile.block = block->data;
      plan->tiling->run(&tile);
    }
  }
}

static void run_part(const job *work, share part, int threads, uint8_t *band) {
  const prt_tiled *plan = work->plan;
  share blocks = plan->split_blocks ? share_of(plan->block_count, part, threads)
                                    : (share){0, plan->block_count};
  for (int32_t batch = 0; batch < plan->conv.batches && blocks.first < blocks.end; batch++) {
    for (const prt_tiled_phase *phase = plan->phases; phase < plan->phases + plan->phase_count;
         phase++) {
      int32_t height = phase->y.window.output;
      run_phase(work, phase, batch,
                plan->split_blocks ? (share){0, height} : share_of(height, part, threads), blocks,
                band);
    }
  }
}

// False if another thread has it.
static bool run_piece(job *work, int owner, int piece, int threads, uint8_t *band) {
  if (piece && __atomic_exchange_n(&work->taken[owner].pieces[piece], 1, __ATOMIC_RELAXED))
    return false;
  int32_t start = owner * SIXTEENTHS;
  run_part(work, (share){start + piece_starts[piece], start + piece_starts[piece + 1]}, threads,
           band);
  return true;
}

static void run_and_help(job *work, int index, int count, uint8_t *band) {
  for (int piece = 0; piece < PIECES && run_piece(work, index, piece, count, band);) piece++;
  for (int other = (index + 1) % count; other != index; other = (other + 1) % count) {
    for (int piece = PIECES - 1; piece && run_piece(work, other, piece, count, band);) piece--;
  }
}

static packrt_status run_share(packrt_call *call, int index, int count, void *closure) {
  job *work = closure;
  const prt_tiled *plan = work->plan;
  uint8_t *memory = plan->stage_bytes
                        ? packrt_scratch_alloc(call, plan->stage_bytes + PRT_STAGE_SLACK + 63)
                        : NULL;
  if (plan->stage_bytes && !memory) return PACKRT_NO_MEMORY;
  uint8_t *band = memory ? prt_align_pointer(memory, 64) : NULL;
  if (plan->worth_helping && count > 1 && count <= MOST_HELPERS) {
    run_and_help(work, index, count, band);
  } else {
    run_part(work, (share){index * SIXTEENTHS, (index + 1) * SIXTEENTHS}, count, band);
  }
  packrt_scratch_free(call, memory);
  return PACKRT_OK;
}

packrt_status prt_tiled_run(packrt_call *call, const void *packed, const void *input,
                            void *output) {
  job work;
  work.plan = packed;
  work.input = input;
  work.output = output;
  if (!call->pool || !work.plan->worth_threads) return run_share(call, 0, 1, &work);
  if (work.plan->worth_helping)
    memset(work.taken, 0, (size_t)prt_min(call->pool->threads, MOST_HELPERS) * sizeof *work.taken);
  return packrt_parallel(call, run_share, &work, 0);
}

#endif
