// A plain convolution as a matrix product, two pixels by two channels at a time.
#include "dsp.h"

#if PRT_HAS_DSP
#include "registers.h"
#include "wide_columns.h"

// An even number of channels of two pixels. The assembly copies the first ten words to its stack,
// and loads several at once, so their order is fixed.
typedef struct product {
  const prt_scale *scales;  // one for each channel
  int8_t *output;
  ptrdiff_t second_pixel;  // how far its output is from the first's
  int32_t nudge;
  const int32_t *bias;
  const int8_t *weights_end;
  uintptr_t columns;  // less 8 bytes, which lets the loads advance it
  int32_t length;
  uint32_t skipped;  // the bytes of unrolled code that the first turn leaves out
  uintptr_t last_group;
  const int8_t *weights;
  int32_t shares[2];   // what the weights' zero point adds to each pixel's sums
  int32_t sums[2][2];  // left by the last two channels, for each pixel
} product;

enum { UNROLLED_GROUPS = 8, GROUP_CODE_BYTES = 64, REPEATED_CHANNELS = 16 };

// r3 walks the columns, and r7 the first channel's weights, with the second's r8 further on. The
// first pixel's sums are r10 and r11, and the second's r12 and lr. Loads are kept together, where
// each saves a cycle.
// clang-format off
#define LOAD_WEIGHTS "ldr.w r6, [r7, r8]\n ldr.w r4, [r7], #4\n"
#define LOAD_FIRST_PIXEL "ldr.n r0, [r3, #8]\n ldr.n r1, [r3, #12]\n"
#define MULTIPLY_GROUP                                         \
  "sxtb16 r2, r4\n sxtb16 r4, r4, ror #8\n"                    \
  "sxtb16 r5, r6\n sxtb16 r6, r6, ror #8\n"                    \
  "smlad r10, r0, r2, r10\n smlad r10, r1, r4, r10\n"          \
  "smlad r11, r0, r5, r11\n smlad r11, r1, r6, r11\n"          \
  "ldrd r0, r1, [r3, #16]!\n"                                  \
  "smlad r12, r0, r2, r12\n smlad r12, r1, r4, r12\n"          \
  "smlad lr, r0, r5, lr\n smlad lr, r1, r6, lr\n"
#define WHOLE_GROUP LOAD_WEIGHTS LOAD_FIRST_PIXEL MULTIPLY_GROUP
// r1 is the output, r2 the second pixel's place and r3 the nudge. Flags stay.
#define STORE_CHANNEL(first_sum, second_sum, multiplier, shift)                \
  "lsl " multiplier ", #1\n mvn " shift ", " shift "\n"                        \
  PRT_NARROW("r0", second_sum, multiplier, shift, "r3") "strb r0, [r1, r2]\n"  \
  PRT_NARROW("r0", first_sum, multiplier, shift, "r3") "strb r0, [r1], #1\n"
// Above the ten words, the stack has the job's address, and where the unrolled code is entered.
#define MULTIPLY_CHANNELS(start_sums)                                                      \
  "ldr r2, [r0, #32]\n adr.w r3, 2f\n add r2, r3\n push {r0, r2}\n"                        \
  "ldm r0!, {r1-r8, r10, r11}\n ldr r10, [sp, #4]\n tst r8, #3\n it ne\n adrne.w r10, 1f\n" \
  "push {r1-r8, r10, r11}\n ldr r7, [r0]\n sub r7, r8\n subs r6, r8\n str r6, [sp, #20]\n" \
  "cmp r7, r6\n b 3f\n"                                                                    \
  /* A short first group: its weights move up, to meet the padding with zeros. */          \
  "1: and r2, r8, #3\n ldr r4, [r7]\n ldr r6, [r7, r8]\n" LOAD_FIRST_PIXEL                 \
  "add r7, r2\n rsb r2, r2, #4\n lsls r2, #3\n lsls r4, r2\n lsls r6, r2\n"                \
  MULTIPLY_GROUP "ldr r0, [sp, #44]\n mov pc, r0\n"                                        \
  "2:" WHOLE_GROUP WHOLE_GROUP WHOLE_GROUP WHOLE_GROUP WHOLE_GROUP WHOLE_GROUP WHOLE_GROUP \
  "ldr r2, [sp, #36]\n" LOAD_WEIGHTS LOAD_FIRST_PIXEL "cmp r3, r2\n" MULTIPLY_GROUP        \
  "bne 2b\n"                                                                               \
  /* The comparison's flags last until the next two channels, if there are any. */         \
  "ldr r0, [sp]\n ldr r4, [sp, #20]\n ldr r1, [sp, #4]\n ldr r2, [sp, #8]\n"               \
  "ldr r3, [sp, #12]\n ldr r8, [r0, #12]\n ldr r6, [r0, #8]\n ldr r5, [r0, #4]\n"          \
  "cmp r7, r4\n ldr r4, [r0], #16\n str r0, [sp]\n"                                        \
  STORE_CHANNEL("r10", "r12", "r4", "r5") STORE_CHANNEL("r11", "lr", "r6", "r8")           \
  "str r1, [sp, #4]\n"                                                                     \
  "3: beq 4f\n ldr r0, [sp, #16]\n ldr r3, [sp, #24]\n ldr r8, [sp, #28]\n"                \
  "ldr r5, [sp, #32]\n ldr r11, [r0, #4]\n ldr r10, [r0], #8\n str r0, [sp, #16]\n"        \
  start_sums "add r7, r8\n mov pc, r5\n"                                                   \
  "4: add sp, #40\n pop {r0, r1}\n adds r0, %[sums]\n stm r0, {r10-r12, lr}\n"
#define START_ALIKE "mov r12, r10\n mov lr, r11\n"
#define START_WITH_SHARES                                      \
  "ldr r0, [sp, #40]\n ldrd r0, r1, [r0, %[shares]]\n"         \
  "add r12, r10, r1\n add lr, r11, r1\n add r10, r0\n add r11, r0\n"
// clang-format on

typedef void (*multiplier)(product *p);

PRT_NEVER_INLINE void multiply_symmetric(product *p) {
  PRT_WITH_13_REGISTERS(p, MULTIPLY_CHANNELS(START_ALIKE), [sums] "i"(offsetof(product, sums)));
}

PRT_NEVER_INLINE void multiply_with_shares(product *p) {
  PRT_WITH_13_REGISTERS(p,
                        MULTIPLY_CHANNELS(START_WITH_SHARES), [sums] "i"(offsetof(product, sums)),
                        [shares] "i"(offsetof(product, shares)));
}

// A layer's parameters, with stand-ins for a missing bias or a scale that all channels share.
typedef struct layer {
  const prt_conv *conv;
  multiplier multiply;
  int32_t suitable;  // an even number of channels, up to the first that the assembly cannot scale
  product first;     // the first channels of the current pixels
  prt_scale repeated_scale[REPEATED_CHANNELS];
  int32_t no_bias[REPEATED_CHANNELS];
} layer;

// The channels from `first` on, which the assembly cannot take in one go. An odd last channel is
// paired with the one before it.
PRT_NEVER_INLINE void multiply_rest(const layer *l, int32_t first) {
  const prt_conv *conv = l->conv;
  for (int32_t count; first < conv->output_channels; first += count) {
    const bool suits = first < l->suitable;
    count = suits ? prt_min(l->suitable - first, REPEATED_CHANNELS) : 2;
    first = prt_min(first, conv->output_channels - 2);
    product p = l->first;
    p.scales += first * conv->scale_step;
    p.output += first;
    if (conv->bias) p.bias += first;
    p.weights += first * p.length;
    p.weights_end = p.weights + count * p.length;
    l->multiply(&p);
    for (int32_t i = 0; !suits && i < 2; i++) {
      if (prt_suits_assembly(p.scales[i])) continue;
      const int32_t zero_point = conv->range.zero_point;
      p.output[i + p.second_pixel] = prt_narrow_any(p.sums[1][i], p.scales + i, zero_point);
      p.output[i] = prt_narrow_any(p.sums[0][i], p.scales + i, zero_point);
    }
  }
}

static uint32_t total_of(const prt_pair *column, int32_t length) {
  uint32_t total = 0;
  for (; length > 0; length -= 4, column += PRT_PAIRS_IN_GROUP) {
    __asm__("smlad %0, %1, %3, %0\n smlad %0, %2, %3, %0"
            : "+&r"(total)
            : "r"(column[0]), "r"(column[1]), "r"(prt_pair_of(1)));
  }
  return total;
}

bool prt_dsp_takes_asymmetric_conv(const prt_conv *conv, bool has_scratch) {
  return has_scratch && conv->kind == PRT_CONV_PLAIN && conv->groups == 1 && conv->scales &&
         conv->output_channels >= 2 && prt_column_length(conv) >= 4;
}

bool prt_dsp_takes_conv(const prt_conv *conv, bool has_scratch) {
  return !conv->weight_zero_point && prt_dsp_takes_asymmetric_conv(conv, has_scratch);
}

// Returns how many channels `l->first` has.
PRT_NEVER_INLINE int32_t start_layer(const prt_conv *conv, const void *scratch, layer *l) {
  const int32_t length = prt_column_length(conv);
  const prt_scale *scale = conv->scales;
  int32_t channels = 0;
  for (; channels < conv->output_channels && prt_suits_assembly(*scale); channels++)
    scale += conv->scale_step;
  l->conv = conv;
  l->suitable = channels &= ~1;
  if (!conv->scale_step || !conv->bias) {
    channels = prt_min(channels, REPEATED_CHANNELS);
    for (int32_t i = 0; i < REPEATED_CHANNELS; i++) {
      l->repeated_scale[i] = *conv->scales;
      l->no_bias[i] = 0;
    }
  }
  product *p = &l->first;
  p->scales = conv->scale_step ? conv->scales : l->repeated_scale;
  p->output = conv->output;
  p->second_pixel = conv->output_channels;
  p->nudge = prt_nudge_of(conv->range.zero_point);
  p->bias = conv->bias ? conv->bias : l->no_bias;
  p->weights = conv->weights;
  p->weights_end = p->weights + channels * length;
  p->columns = (uintptr_t)scratch - 8;
  p->length = length;
  p->skipped = -((uint32_t)length / 4) % UNROLLED_GROUPS * GROUP_CODE_BYTES;
  p->last_group = p->columns + (uint32_t)(length - 1) / 4 * PRT_PAIRS_IN_GROUP * sizeof(prt_pair);
  return channels;
}

PRT_ALWAYS_INLINE void run_in_pairs(const prt_conv *conv, prt_pair *scratch, bool asymmetric) {
  const multiplier multiply = asymmetric ? multiply_with_shares : multiply_symmetric;
  const int32_t channels = conv->output_channels;
  prt_widener widener;
  prt_start_widening(&widener, conv, scratch);
  layer l;
  l.multiply = multiply;
  const int32_t together = start_layer(conv, scratch, &l);
  product *p = &l.first;
  for (int32_t left = prt_output_pixels(conv); left > 0; left -= 2, p->output += 2 * channels) {
    // With one pixel left, its results overwrite those of the stale second column.
    if (left == 1) p->second_pixel = 0;
    prt_widen_next(&widener, left > 1);
    for (int32_t i = 0; asymmetric && i < 2 && i < left; i++)
      p->shares[i] = prt_share_of_total(conv, total_of(scratch + i * PRT_SECOND_COLUMN, p->length));
    multiply(p);
    if (together < channels) multiply_rest(&l, together);
  }
  prt_apply_bounds(conv->output, prt_output_pixels(conv) * channels, &conv->range);
}

void prt_dsp_conv_s8(const prt_conv *conv, void *scratch) { run_in_pairs(conv, scratch, false); }

void prt_dsp_conv_s8_asymmetric(const prt_conv *conv, void *scratch) {
  run_in_pairs(conv, scratch, true);
}
#endif
