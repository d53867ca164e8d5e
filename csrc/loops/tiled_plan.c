// Planning a tiled convolution: its bands, blocks and offsets.
#include "tiled_plan.h"

#include "../core/bytes.h"

#if PRT_HAS_TILINGS

enum {
  BAND_BYTES = 20 * 1024,  // leaves room in a 32 KiB cache for a block's weights
  LEAST_BAND_PIXELS = 48,  // so that fetching a block pays
  MOST_BAND_BYTES = 1 << 28,
  MOST_PHASES = 256,
  WORK_FOR_THREADS = 200 * 1000,  // about 3 microseconds
  WORK_FOR_HELPING = 3000 * 1000,
  OUTPUT_WORK = 32,  // finishing an output costs about as much as so many products
};

static bool is_depthwise(const prt_tiled *plan) { return plan->conv.kind == PRT_CONV_DEPTHWISE; }
static int32_t divide_up(int32_t value, int32_t divisor) {
  return value / divisor + (value % divisor != 0);
}

static void *carve_lines(prt_carver *carver, size_t bytes) {
  carver->used = prt_align(carver->used, 64);
  return prt_carve(carver, bytes, 1);
}

static prt_tiled describe(const prt_tiling *tiling, const prt_conv *given) {
  prt_tiled plan = {.tiling = tiling,
                    .conv = *given,
                    .element_bytes = given->quantized ? 1 : 4,
                    .merged_pixels = 1};
  prt_conv *conv = &plan.conv;
  int32_t pixels = conv->batches * conv->y.output * conv->x.output;
  // One long column can be cut anywhere.
  if (prt_is_pointwise(&conv->y) && prt_is_pointwise(&conv->x) && !is_depthwise(&plan)) {
    conv->y = (prt_axis){pixels, pixels, 1, 1, 1, 0};
    conv->x = (prt_axis){1, 1, 1, 1, 1, 0};
    conv->batches = 1;
  }
  int32_t channels = conv->output_channels;
  plan.staged_channels = is_depthwise(&plan) ? channels : conv->input_channels;
  int32_t groups = is_depthwise(&plan) ? 1 : conv->groups;
  plan.block_count = groups * divide_up(channels / groups, tiling->lanes);
  if (is_depthwise(&plan)) plan.merged_pixels = prt_merged_pixels(conv, tiling->lanes);
  int64_t taps = (int64_t)conv->y.taps * conv->x.taps;
  int64_t depth = is_depthwise(&plan) ? 2 * taps : taps * (conv->input_channels / conv->groups);
  int64_t work = (int64_t)pixels * channels *
                 (depth * plan.element_bytes / (conv->quantized ? 1 : 2) + OUTPUT_WORK);
  plan.worth_threads = work >= WORK_FOR_THREADS;
  plan.worth_helping = work >= WORK_FOR_HELPING;
  // Depthwise blocks may overlap, so two threads cannot share them.
  plan.split_blocks =
      !is_depthwise(&plan) &&
      (conv->y.output < 2 ||
       (plan.block_count >= 4 &&
        channels * depth > 8 * (int64_t)pixels * (conv->input_channels + channels)));
  return plan;
}

static bool reads_only_image(const prt_axis *axis) {
  return axis->padding == 0 && prt_input_span(axis, axis->output) <= axis->input;
}

// False if a band would be out of all proportion, as with enormous strides or padding.
static bool shape_phase(prt_tiled *plan, prt_tiled_phase *phase) {
  const prt_tiling *tiling = plan->tiling;
  const prt_conv *conv = &plan->conv;
  const prt_axis *y = &phase->y.window;
  const prt_axis *x = &phase->x.window;
  phase->staged = tiling->stage || (conv->quantized && tiling->group > 1) || !reads_only_image(y) ||
                  !reads_only_image(x) ||
                  (is_depthwise(plan) && (conv->input_channels != conv->output_channels ||
                                          conv->output_channels < tiling->lanes));
  phase->width = phase->staged ? prt_input_span(x, x->output) : x->input;
  phase->row_pixels = x->output / plan->merged_pixels;
  size_t row_bytes = prt_multiply((size_t)phase->width,
                                  (size_t)plan->staged_channels * (size_t)tiling->input_bytes);
  int32_t fitting = ((int32_t)(BAND_BYTES / row_bytes) - prt_input_span(y, 1)) / y->stride + 1;
  int32_t rows = prt_max(fitting, divide_up(LEAST_BAND_PIXELS, phase->row_pixels));
  for (int32_t more = 0; more < tiling->rows && rows < y->output; more++) {
    if ((int64_t)(rows + more) * phase->row_pixels % tiling->rows) continue;
    rows += more;
    break;
  }
  phase->band_rows = prt_min(rows, y->output);
  size_t band_bytes = prt_multiply(row_bytes, (size_t)prt_input_span(y, phase->band_rows));
  size_t output_bytes =
      (size_t)conv->x.output * (size_t)conv->output_channels * (size_t)plan->element_bytes;
  size_t image_bytes = ((size_t)y->input + 8) * ((size_t)x->input + 8) *
                       (size_t)plan->staged_channels * (size_t)tiling->input_bytes;
  if (phase->staged && band_bytes > plan->stage_bytes) plan->stage_bytes = band_bytes;

  // The taps along a row form one run if nothing lies between their inputs.
  bool joined = !is_depthwise(plan) && conv->groups == 1 && x->dilation == 1 && x->taps;
  int32_t depth = conv->input_channels / conv->groups;
  phase->joined = joined;
  phase->runs = joined ? y->taps : y->taps * x->taps;
  phase->run_length = joined ? x->taps * depth : depth;
  phase->steps = divide_up(phase->run_length, tiling->group);
  if (is_depthwise(plan)) phase->runs = divide_up(phase->runs, tiling->group) * tiling->group;
  return band_bytes < MOST_BAND_BYTES && band_bytes < 16 * (size_t)BAND_BYTES + 16 * image_bytes &&
         prt_multiply(output_bytes, (size_t)phase->band_rows * (size_t)phase->y.output_step) <
             INT32_MAX;
}

static void write_offsets(const prt_tiled *plan, prt_tiled_phase *phase, prt_carver *carver) {
  size_t pixels = (size_t)phase->band_rows * (size_t)phase->row_pixels;
  int32_t *inputs = prt_carve(carver, pixels, sizeof(int32_t));
  int32_t *outputs = prt_carve(carver, pixels, sizeof(int32_t));
  int32_t *runs = prt_carve(carver, (size_t)phase->runs, sizeof(int32_t));
  phase->input_offsets = inputs;
  phase->output_offsets = outputs;
  phase->run_offsets = runs;
  if (!carver->base) return;
  const prt_axis *y = &phase->y.window;
  const prt_axis *x = &phase->x.window;
  int32_t input_pixel = plan->staged_channels * plan->tiling->input_bytes;
  int32_t output_pixel = plan->conv.output_channels * plan->element_bytes;
  for (int32_t row = 0; row < phase->band_rows; row++) {
    for (int32_t column = 0; column < x->output; column += plan->merged_pixels) {
      *inputs++ = (row * y->stride * phase->width + column * x->stride) * input_pixel;
      *outputs++ =
          (row * phase->y.output_step * plan->conv.x.output + column * phase->x.output_step) *
          output_pixel;
    }
  }
  int32_t runs_in_row = phase->joined ? 1 : x->taps;
  for (int32_t run = 0; run < phase->runs; run++) {
    bool real = run < y->taps * runs_in_row;
    runs[run] =
        real ? (run / runs_in_row * y->dilation * phase->width + run % runs_in_row * x->dilation) *
                   input_pixel
             : 0;
  }
}

static prt_tiled_block block_at(const prt_tiled *plan, int32_t index) {
  const prt_conv *conv = &plan->conv;
  int32_t lanes = plan->tiling->lanes;
  if (is_depthwise(plan)) {
    // The last block overlaps the one before, so that it too is whole.
    int32_t first = prt_max(prt_min(index * lanes, conv->output_channels - lanes), 0);
    return (prt_tiled_block){NULL, first, first,
                             prt_min(lanes, conv->output_channels * plan->merged_pixels)};
  }
  int32_t blocks_in_group = plan->block_count / conv->groups;
  int32_t group = index / blocks_in_group;
  int32_t first = index % blocks_in_group * lanes;
  int32_t channels = conv->output_channels / conv->groups;
  return (prt_tiled_block){NULL, group * (conv->input_channels / conv->groups),
                           group * channels + first, prt_min(lanes, channels - first)};
}

static void write_blocks(const prt_tiled *plan, prt_tiled_phase *phase, prt_carver *carver) {
  const prt_tiling *tiling = plan->tiling;
  prt_tiled_block *blocks = prt_carve(carver, (size_t)plan->block_count, sizeof *blocks);
  phase->blocks = blocks;
  size_t weights =
      (size_t)phase->runs * (is_depthwise(plan) ? 1 : (size_t)phase->steps * (size_t)tiling->group);
  for (int32_t index = 0; index < plan->block_count; index++) {
    prt_tiled_block block = block_at(plan, index);
    int32_t lanes = block.channels <= tiling->narrow_lanes ? tiling->narrow_lanes : tiling->lanes;
    size_t bytes = (size_t)tiling->header_bytes + weights * (size_t)(lanes * tiling->weight_bytes);
    uint8_t *data = carve_lines(carver, bytes);
    if (!data) continue;
    prt_pack_block(plan, phase, &block, lanes, memset(data, 0, bytes));
    block.data = data;
    blocks[index] = block;
  }
}

static size_t lay_out(const prt_tiling *tiling, const prt_conv *conv, void *memory) {
  prt_carver carver = {memory, 0};
  prt_tiled plan = describe(tiling, conv);
  int32_t across = prt_phase_count(&plan.conv, &plan.conv.x);
  plan.phase_count = prt_phase_count(&plan.conv, &plan.conv.y) * across;
  if (plan.phase_count > MOST_PHASES) return 0;
  prt_carve(&carver, 1, sizeof plan);
  prt_tiled_phase *phases = prt_carve(&carver, (size_t)plan.phase_count, sizeof *phases);
  plan.phases = phases;
  for (int32_t index = 0; index < plan.phase_count; index++) {
    prt_tiled_phase phase = {.y = prt_phase_of(&plan.conv, &plan.conv.y, index / across),
                             .x = prt_phase_of(&plan.conv, &plan.conv.x, index % across)};
    if (!shape_phase(&plan, &phase)) return 0;
    write_offsets(&plan, &phase, &carver);
    write_blocks(&plan, &phase, &carver);
    if (phases) phases[index] = phase;
  }
  if (memory) memcpy(memory, &plan, sizeof plan);
  return carver.used;
}

size_t prt_tiled_bytes(const prt_tiling *tiling, const prt_conv *conv) {
  int32_t pixels = conv->batches * conv->y.output * conv->x.output;
  bool empty = !pixels || !conv->output_channels || !conv->input_channels || !conv->y.input ||
               !conv->x.input;
  bool suits = (!conv->quantized || conv->scales) &&
               (tiling->weight_bytes > 1 || !conv->weight_zero_point) && pixels < 1 << 29;
  return !empty && suits ? lay_out(tiling, conv, NULL) : 0;
}

const void *prt_tiled_pack(const prt_tiling *tiling, const prt_conv *conv, void *memory) {
  lay_out(tiling, conv, memory);
  return memory;
}

#endif
