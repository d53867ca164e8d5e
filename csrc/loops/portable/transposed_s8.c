// A transposed int8 convolution as a plain one for each phase, so that no tap is wasted and the
// CPU's best plain loop does the work. A phase's taps are scattered through the weights, and its
// pixels through the output, so both pass through buffers. The scratch holds the plain loop's own,
// then the weights of as many channels as fit.
#include "../columns.h"
#include "../phases.h"
#include "../tables.h"
#include "narrow.h"
#include "portable.h"

enum { MOST_CHANNELS = 16, RESULT_BYTES = 256 };

typedef struct phase_job {
  const prt_conv *conv;
  prt_phase_axis y;
  prt_phase_axis x;
  int32_t first_channel;
  prt_conv plain;  // one row of some channels of the phase
  void *scratch;
  int8_t *results;  // RESULT_BYTES of them
} phase_job;

// Not inlined: Clang would copy around the changed bytes with the C library's unaligned memcpy.
PRT_NEVER_INLINE void start_plain(prt_conv *plain, const prt_conv *conv, prt_axis y, prt_axis x) {
  *plain = *conv;
  plain->kind = PRT_CONV_PLAIN;
  plain->overlapped = false;
  plain->batches = 1;
  plain->y = y;
  plain->x = x;
}

// The plain loop's share of the scratch, whatever the row's length.
static size_t column_bytes_of(const prt_conv *plain) {
  prt_conv doubled;
  start_plain(&doubled, plain, plain->y, plain->x);
  doubled.batches = 2;
  return prt_conv_scratch_bytes(&doubled);
}

static int32_t channels_that_fit(const prt_conv *conv, const prt_conv *plain) {
  const size_t room = prt_conv_scratch_bytes(conv) - column_bytes_of(plain);
  const int32_t count = prt_min((int32_t)room / prt_column_length(plain), MOST_CHANNELS);
  return count >= conv->output_channels || count < 4 ? count : count & ~3;
}

// Copies `count` pieces of `bytes` each, which are so short that calls of memcpy would cost more.
PRT_NEVER_INLINE void copy_pieces(int8_t *to, ptrdiff_t to_step, const int8_t *from,
                                  ptrdiff_t from_step, ptrdiff_t bytes, ptrdiff_t count) {
  ptrdiff_t at = 0;
  for (; at + 8 <= bytes; at += 8) {
    for (ptrdiff_t i = 0; i < count; i++)
      memcpy(to + at + i * to_step, from + at + i * from_step, 8);
  }
  for (; at < bytes; at++) {
    for (ptrdiff_t i = 0; i < count; i++) to[at + i * to_step] = from[at + i * from_step];
  }
}

static void gather_phase_weights(const phase_job *job, int8_t *to) {
  const prt_conv *conv = job->conv;
  const ptrdiff_t depth = conv->input_channels;
  const ptrdiff_t step = job->x.tap_step * depth;
  const int32_t taps = job->x.window.taps;
  for (int32_t i = 0; i < job->plain.output_channels; i++) {
    for (int32_t row = 0; row < job->y.window.taps; row++, to += taps * depth) {
      const int32_t line =
          (job->first_channel + i) * conv->y.taps + job->y.first_tap + row * job->y.tap_step;
      const int8_t *from =
          (const int8_t *)conv->weights + (line * conv->x.taps + job->x.first_tap) * depth;
      copy_pieces(to, depth, from, step, depth, taps);
    }
  }
}

// `row` counts the rows of the phase.
static void run_phase_row(phase_job *job, int32_t batch, int32_t row) {
  const prt_conv *conv = job->conv;
  prt_conv *plain = &job->plain;
  const int32_t channels = plain->output_channels;
  const int32_t line = batch * conv->y.output + job->y.first_output + row * job->y.output_step;
  plain->input =
      (const int8_t *)conv->input + batch * conv->y.input * conv->x.input * conv->input_channels;
  plain->output = job->results;
  plain->y.output = 1;
  plain->y.padding = job->y.window.padding - row;
  for (int32_t first = 0; first < job->x.window.output; first += plain->x.output) {
    plain->x.output = prt_min(job->x.window.output - first, RESULT_BYTES / channels & ~3);
    plain->x.padding = job->x.window.padding - first;
    prt_choose_conv(prt_conv_s8_loops, plain, true)->run(plain, job->scratch);
    const int32_t x = job->x.first_output + first * job->x.output_step;
    const int32_t at = (line * conv->x.output + x) * conv->output_channels + job->first_channel;
    copy_pieces((int8_t *)conv->output + at, (ptrdiff_t)job->x.output_step * conv->output_channels,
                job->results, channels, channels, plain->x.output);
  }
}

static void run_phase_rows(phase_job *job, int32_t batch, int32_t first_row, int32_t rows) {
  const prt_conv *conv = job->conv;
  prt_conv *plain = &job->plain;
  start_plain(plain, conv, job->y.window, job->x.window);
  const int32_t most = channels_that_fit(conv, plain);
  int8_t *weights = (int8_t *)job->scratch + column_bytes_of(plain);
  plain->weights = weights;
  for (int32_t first = 0; first < conv->output_channels; first += most) {
    job->first_channel = first;
    plain->output_channels = prt_min(most, conv->output_channels - first);
    plain->scales = conv->scales + first * conv->scale_step;
    plain->bias = conv->bias ? (const int32_t *)conv->bias + first : NULL;
    gather_phase_weights(job, weights);
    for (int32_t row = first_row; row < first_row + rows; row++) run_phase_row(job, batch, row);
  }
}

bool prt_takes_phases(const prt_conv *conv, bool has_scratch) {
  if (!has_scratch || conv->kind != PRT_CONV_TRANSPOSED || conv->groups != 1 || !conv->scales ||
      conv->weight_zero_point || conv->y.taps < conv->y.stride || conv->x.taps < conv->x.stride)
    return false;
  prt_conv largest;
  start_plain(&largest, conv, conv->y, conv->x);
  largest.y.taps = (conv->y.taps + conv->y.stride - 1) / conv->y.stride;
  largest.x.taps = (conv->x.taps + conv->x.stride - 1) / conv->x.stride;
  return channels_that_fit(conv, &largest) >= prt_min(conv->output_channels, 2);
}

void prt_transposed_s8_by_phases(const prt_conv *conv, void *scratch) {
  _Alignas(8) int8_t results[RESULT_BYTES];
  phase_job job = {.conv = conv, .scratch = scratch, .results = results};
  const int32_t y_phases = prt_phase_count(conv, &conv->y);
  // An output that runs into its input is written row by row, as lead.h asks. Otherwise a phase
  // takes all of its rows at once, and gathers its weights only once.
  const int32_t turns = conv->overlapped ? conv->y.output : y_phases;
  for (int32_t batch = 0; batch < conv->batches; batch++) {
    for (int32_t turn = 0; turn < turns; turn++) {
      job.y = prt_phase_of(conv, &conv->y, turn % y_phases);
      for (int32_t x = 0; x < prt_phase_count(conv, &conv->x); x++) {
        job.x = prt_phase_of(conv, &conv->x, x);
        run_phase_rows(&job, batch, turn / y_phases, conv->overlapped ? 1 : job.y.window.output);
      }
    }
  }
}
