#include "select.h"

#include "../core/call.h"
#include "avx2/avx2.h"
#include "dsp/dsp.h"
#include "mve/mve.h"
#include "neon/neon.h"
#include "scalar/scalar.h"

static void conv_s8_reference(const prt_conv *conv, void *scratch) {
  (void)scratch;
  prt_conv_s8_reference(conv);
}

static void conv_f32_reference(const prt_conv *conv, void *scratch) {
  (void)scratch;
  prt_conv_f32_reference(conv);
}

// clang-format off
const prt_conv_loop prt_conv_s8_loops[] = {
#if PRT_HAS_MVE
    {{"mve", NULL}, NULL, prt_mve_takes_conv, prt_mve_conv_s8},
#endif
#if PRT_HAS_AVX2
    {{"avx2 dense", prt_cpu_has_avx2}, NULL, prt_avx2_takes_dense, prt_avx2_dense_s8},
    {{"avx2", prt_cpu_has_avx2}, &prt_avx2_conv_s8, NULL, NULL},
#endif
#if PRT_HAS_NEON
    {{"neon dot dense", prt_cpu_has_dot_product}, NULL, prt_neon_takes_dense, prt_neon_dot_dense_s8},
    {{"neon dense", NULL}, NULL, prt_neon_takes_dense, prt_neon_dense_s8},
    {{"neon dot", prt_cpu_has_dot_product}, &prt_neon_dot_conv_s8, NULL, NULL},
    {{"neon", NULL}, &prt_neon_conv_s8, NULL, NULL},
#endif
#if PRT_HAS_DSP
    {{"dsp dense", NULL}, NULL, prt_dsp_takes_dense, prt_dsp_dense_s8},
    {{"dsp", NULL}, NULL, prt_dsp_takes_conv, prt_dsp_conv_s8},
#else
    {{"portable", NULL}, NULL, prt_takes_columns, prt_conv_s8_portable},
#endif
    {{"portable direct", NULL}, NULL, NULL, prt_direct_s8_portable},
    {{"reference", NULL}, NULL, NULL, conv_s8_reference},
    {{NULL, NULL}, NULL, NULL, NULL},
};

const prt_conv_loop prt_depthwise_s8_loops[] = {
#if PRT_HAS_MVE
    {{"mve", NULL}, NULL, prt_mve_takes_depthwise, prt_mve_depthwise_s8},
#endif
#if PRT_HAS_AVX2
    {{"avx2", prt_cpu_has_avx2}, &prt_avx2_depthwise_s8, NULL, NULL},
#endif
#if PRT_HAS_NEON
    {{"neon", NULL}, &prt_neon_depthwise_s8, NULL, NULL},
#endif
#if PRT_HAS_DSP
    {{"dsp", NULL}, NULL, prt_takes_depthwise, prt_dsp_depthwise_s8},
#else
    {{"portable", NULL}, NULL, prt_takes_depthwise, prt_depthwise_s8_portable},
#endif
    {{"reference", NULL}, NULL, NULL, conv_s8_reference},
    {{NULL, NULL}, NULL, NULL, NULL},
};

const prt_conv_loop prt_conv_f32_loops[] = {
#if PRT_HAS_AVX2
    {{"avx2 dense", prt_cpu_has_avx2}, NULL, prt_avx2_takes_dense, prt_avx2_dense_f32},
    {{"avx2", prt_cpu_has_avx2}, &prt_avx2_conv_f32, NULL, NULL},
#endif
#if PRT_HAS_NEON
    {{"neon dense", NULL}, NULL, prt_neon_takes_dense, prt_neon_dense_f32},
    {{"neon", NULL}, &prt_neon_conv_f32, NULL, NULL},
#endif
    {{"portable", NULL}, NULL, NULL, prt_conv_f32_portable},
    {{"reference", NULL}, NULL, NULL, conv_f32_reference},
    {{NULL, NULL}, NULL, NULL, NULL},
};

const prt_conv_loop prt_depthwise_f32_loops[] = {
#if PRT_HAS_AVX2
    {{"avx2", prt_cpu_has_avx2}, &prt_avx2_depthwise_f32, NULL, NULL},
#endif
#if PRT_HAS_NEON
    {{"neon", NULL}, &prt_neon_depthwise_f32, NULL, NULL},
#endif
    {{"portable", NULL}, NULL, NULL, prt_conv_f32_portable},
    {{"reference", NULL}, NULL, NULL, conv_f32_reference},
    {{NULL, NULL}, NULL, NULL, NULL},
};

const prt_pool_loop prt_pool_s8_loops[] = {
#if PRT_HAS_MVE
    {{"mve", NULL}, prt_mve_pool_s8},
#endif
    {{"portable", NULL}, prt_pool_s8_portable},
    {{"reference", NULL}, prt_pool_s8_reference},
    {{NULL, NULL}, NULL},
};

const prt_pool_loop prt_pool_f32_loops[] = {
    {{"portable", NULL}, prt_pool_f32_portable},
    {{"reference", NULL}, prt_pool_f32_reference},
    {{NULL, NULL}, NULL},
};

const prt_add_loop prt_add_s8_loops[] = {
#if PRT_HAS_MVE
    {{"mve", NULL}, prt_mve_add_s8},
#endif
#if PRT_HAS_AVX2
    {{"avx2", prt_cpu_has_avx2}, prt_avx2_add_s8},
#endif
#if PRT_HAS_NEON
    {{"neon", NULL}, prt_neon_add_s8},
#endif
    {{"portable", NULL}, prt_add_s8_portable},
    {{"reference", NULL}, prt_add_s8_reference},
    {{NULL, NULL}, NULL},
};
// clang-format on

size_t prt_conv_scratch_bytes(const prt_conv *conv) {
  // Two int16 columns or four int8 ones, each rounded up to 16 values.
  enum { LONGEST_COLUMN = 8192 };
  if (!conv->quantized || conv->kind == PRT_CONV_DEPTHWISE || prt_is_one_row(conv)) return 0;
  int64_t length = (int64_t)conv->y.taps * conv->x.taps * (conv->input_channels / conv->groups);
  return length > LONGEST_COLUMN ? 0 : 4 * (((size_t)length + 15) & ~(size_t)15);
}

void prt_conv_prepare(const packrt_call *call, const prt_conv_loop *loops, const prt_conv *conv,
                      bool constant_weights, packrt_needs *needs) {
  needs->useful_scratch_bytes = prt_conv_scratch_bytes(conv);
  if (!PRT_HAS_TILINGS || !constant_weights || !call->keeper) return;
  for (const prt_conv_loop *loop = loops; !needs->state && !prt_runs_in_place(loop, conv, true);
       loop++) {
    size_t bytes = loop->tiling && prt_usable(&loop->id) ? prt_tiled_bytes(loop->tiling, conv) : 0;
    void *memory = packrt_keep(call, bytes);
    if (memory) needs->state = prt_tiled_pack(loop->tiling, conv, memory);
  }
}

typedef struct dense_job {
  const prt_conv_loop *loop;
  const prt_conv *conv;
} dense_job;

static packrt_status run_some_channels(packrt_call *call, int index, int count, void *closure) {
  (void)call;
  const dense_job *job = closure;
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

static bool is_large_dense(const prt_conv *conv) {
  enum { LEAST_WEIGHT_BYTES = 192 * 1024 };
  return prt_is_one_row(conv) && (!conv->quantized || conv->scales) &&
         conv->input_channels * conv->output_channels >=
             LEAST_WEIGHT_BYTES / (conv->quantized ? 1 : 4);
}

packrt_status prt_conv_run(packrt_call *call, const prt_conv_loop *loops, const prt_conv *conv) {
  // A plan from an earlier release may have reserved less.
  size_t bytes = prt_conv_scratch_bytes(conv);
  bool available =
      bytes && (call->scratch->heap || (!call->scratch->used && bytes <= call->scratch->size));
  const prt_conv_loop *loop = loops;
  while (!prt_runs_in_place(loop, conv, available)) loop++;
  if (PRT_HAS_TILINGS && call->pool && is_large_dense(conv) &&
      conv->output_channels >= 8 * call->pool->threads && prt_runs_in_place(loop, conv, false)) {
    return packrt_parallel(call, run_some_channels, &(dense_job){loop, conv}, 0);
  }
  void *scratch = available ? packrt_scratch_alloc(call, bytes) : NULL;
  if (available && !scratch) return PACKRT_NO_MEMORY;
  loop->run(conv, scratch);
  packrt_scratch_free(call, scratch);
  return PACKRT_OK;
}
