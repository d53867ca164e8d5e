// Choosing a convolution's loop from a table, and giving it scratch, packed weights or threads.
#include "../core/bytes.h"
#include "../core/call.h"
#include "tables.h"

bool prt_is_one_row(const prt_conv *conv) {
  return conv->kind != PRT_CONV_DEPTHWISE && conv->groups == 1 && prt_is_pointwise(&conv->y) &&
         prt_is_pointwise(&conv->x) && conv->batches * conv->y.input * conv->x.input == 1;
}

size_t prt_conv_scratch_bytes(const prt_conv *conv) {
  // Two int16 columns or four int8 ones, each rounded up to 16 values.
  enum { LONGEST_COLUMN = 8192 };
  if (!conv->quantized || conv->kind == PRT_CONV_DEPTHWISE || prt_is_one_row(conv)) return 0;
  int64_t length = (int64_t)conv->y.taps * conv->x.taps * (conv->input_channels / conv->groups);
  return length > LONGEST_COLUMN ? 0 : 4 * (((size_t)length + 15) & ~(size_t)15);
}

const prt_conv_loop *prt_choose_conv(const prt_conv_loop *loops, const prt_conv *conv,
                                     bool has_scratch) {
  while (loops->id.name && !prt_runs_on_stored_weights(loops, conv, has_scratch)) loops++;
  return loops;
}

void prt_conv_prepare(const packrt_call *call, const prt_conv_loop *loops, const prt_conv *conv,
                      bool constant_weights, packrt_needs *needs) {
  needs->useful_scratch_bytes = prt_conv_scratch_bytes(conv);
  if (!PRT_HAS_TILINGS || !constant_weights || !call->keeper) return;
  for (const prt_conv_loop *loop = loops;
       loop->id.name && !needs->state && !prt_runs_on_stored_weights(loop, conv, true); loop++) {
    bool suits =
        loop->tiling && prt_usable(&loop->id) && (!loop->accepts || loop->accepts(conv, true));
    size_t bytes = suits ? prt_tiled_bytes(loop->tiling, conv) : 0;
    void *memory = packrt_keep(call, bytes);
    if (memory) needs->state = prt_tiled_pack(loop->tiling, conv, memory);
  }
}

typedef struct shared_job {
  const prt_conv_loop *loop;
  const prt_conv *conv;
} shared_job;

static packrt_status run_some_channels(packrt_call *call, int index, int count, void *closure) {
  (void)call;
  const shared_job *job = closure;
  prt_conv part = *job->conv;
  ptrdiff_t width = part.quantized ? 1 : 4;
  ptrdiff_t first = (ptrdiff_t)((int64_t)part.output_channels * index / count);
  part.output_channels = (int32_t)((int64_t)part.output_channels * (index + 1) / count - first);
  part.weights = (const uint8_t *)part.weights + first * part.input_channels * width;
  part.output = (uint8_t *)part.output + first * width;
  if (part.bias) part.bias = (const int32_t *)part.bias + first;
  if (part.scales) part.scales += first * part.scale_step;
  job->loop->run(&part, NULL);
  return PACKRT_OK;
}

static packrt_status run_some_rows(packrt_call *call, int index, int count, void *closure) {
  (void)call;
  const shared_job *job = closure;
  prt_conv part = *job->conv;
  int32_t first = (int32_t)((int64_t)part.y.output * index / count);
  part.y.output = (int32_t)((int64_t)part.y.output * (index + 1) / count) - first;
  part.y.padding -= first * part.y.stride;
  part.output = (float *)part.output + (ptrdiff_t)first * part.x.output * part.output_channels;
  job->loop->run(&part, NULL);
  return PACKRT_OK;
}

static bool is_large_float_depthwise(const prt_conv *conv) {
  enum { LEAST_OUTPUTS = 16 * 1024 };
  return conv->kind == PRT_CONV_DEPTHWISE && !conv->quantized && conv->batches == 1 &&
         conv->y.output * conv->x.output * conv->output_channels >= LEAST_OUTPUTS;
}

static bool is_large_dense(const prt_conv *conv) {
  enum { LEAST_WEIGHT_BYTES = 192 * 1024 };
  return prt_is_one_row(conv) && (!conv->quantized || conv->scales) &&
         conv->input_channels * conv->output_channels >=
             LEAST_WEIGHT_BYTES / (conv->quantized ? 1 : 4);
}

packrt_status prt_conv_run(packrt_call *call, const prt_conv_loop *loops, const prt_conv *conv) {
  // A plan from an earlier release may have reserved less.
  size_t bytes = prt_conv_scratch_bytes(conv);
  bool available = bytes && (call->scratch->heap ||
                             prt_align(call->scratch->used, call->scratch->alignment) + bytes <=
                                 call->scratch->size);
  const prt_conv_loop *loop = prt_choose_conv(loops, conv, available);
  if (!loop->run)
    return PACKRT_FAIL(call->error, PACKRT_UNSUPPORTED,
                       "no linked loop works with so little scratch");
  if (PRT_HAS_TILINGS && call->pool && !conv->overlapped && is_large_dense(conv) &&
      conv->output_channels >= 8 * call->pool->threads &&
      prt_runs_on_stored_weights(loop, conv, false)) {
    return packrt_parallel(call, run_some_channels, &(shared_job){loop, conv}, 0);
  }
  if (PRT_HAS_TILINGS && call->pool && !conv->overlapped && is_large_float_depthwise(conv))
    return packrt_parallel(call, run_some_rows, &(shared_job){loop, conv}, 0);
#if PRT_TWO_PARTS
  // Nothing is read more often, and the planned scratch may be tied to large tensors in slow RAM.
  if (available && bytes <= call->scratch->fast_column_bytes) {
    loop->run(conv, call->scratch->fast_columns);
    return PACKRT_OK;
  }
#endif
  void *scratch = available ? packrt_scratch_alloc(call, bytes) : NULL;
  if (available && !scratch) return PACKRT_NO_MEMORY;
  loop->run(conv, scratch);
  packrt_scratch_free(call, scratch);
  return PACKRT_OK;
}
