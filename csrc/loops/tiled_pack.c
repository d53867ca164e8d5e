// Packing one block of weights. This is most of a model's start-up time.
#include "tiled_plan.h"

#if PRT_HAS_TILINGS

#define INLINE static inline __attribute__((always_inline))

// Constant `group` and `bytes` make each copy a plain move.
typedef struct layout {
  int32_t group;
  int32_t bytes;
  ptrdiff_t step_bytes;
  int32_t zero_point;
} layout;

INLINE void put(layout l, uint8_t *lane, int32_t at, const int8_t *weights, ptrdiff_t index) {
  uint8_t *to = lane + (uint32_t)at / (uint32_t)l.group * l.step_bytes +
                (uint32_t)at % (uint32_t)l.group * (uint32_t)l.bytes;
  int16_t wide = (int16_t)(weights[index] - l.zero_point);
  memcpy(to, l.bytes == 2 ? (const void *)&wide : weights + index * l.bytes, (size_t)l.bytes);
}

// Spreads weights over one lane, from position `at` of its sequence. Returns their sum.
INLINE int32_t spread(layout l, uint8_t *lane, int32_t at, const int8_t *weights, int32_t count) {
  enum { CHUNK = 256 };
  int32_t sum = (int32_t)(0 - (uint32_t)count * (uint32_t)l.zero_point);
  for (int32_t i = 0; l.bytes < 4 && i < count; i++) sum = prt_wrapping_add(sum, weights[i]);
  int32_t done = 0;
  for (; done < count && (at + done) % l.group; done++) put(l, lane, at + done, weights, done);
  uint8_t *to = lane + (at + done) / l.group * l.step_bytes;
  while (count - done >= l.group) {
    int32_t groups = prt_min(count - done, CHUNK) / l.group;
    int16_t wide[CHUNK];
    const uint8_t *from =
        l.bytes == 2 ? (const uint8_t *)wide : (const uint8_t *)weights + (ptrdiff_t)done * l.bytes;
    for (int32_t i = 0; l.bytes == 2 && i < groups * l.group; i++)
      wide[i] = (int16_t)(weights[done + i] - l.zero_point);
#pragma GCC unroll 4
    for (ptrdiff_t i = 0; i < groups; i++, to += l.step_bytes)
      // NOLINTNEXTLINE(clang-analyzer-unix.cstring.UninitializedRead): `wide` was just filled
      memcpy(to, from + i * l.group * l.bytes, (size_t)l.group * (size_t)l.bytes);
    done += groups * l.group;
  }
  for (; done < count; done++) put(l, lane, at + done, weights, done);
  return sum;
}

INLINE int32_t pack_lane(layout l, const prt_tiled *plan, const prt_tiled_phase *phase,
                         uint8_t *lane, int32_t channel, int32_t depth) {
  const prt_conv *conv = &plan->conv;
  const int8_t *weights = conv->weights;
  const int32_t taps = conv->y.taps * conv->x.taps;
  int32_t sum = 0;
  if (conv->kind == PRT_CONV_DEPTHWISE) {
    for (ptrdiff_t tap = 0, stride = conv->output_channels; tap < taps; tap++) {
      put(l, lane, (int32_t)tap, weights, tap * stride + channel);
      sum = prt_wrapping_add(sum, weights[tap * stride + channel] - l.zero_point);
    }
    return sum;
  }
  const int32_t columns = phase->x.window.taps;
  const int32_t run_length = phase->steps * l.group;
  // Taps that are in order on both sides go at once.
  const int32_t together = phase->joined && phase->x.tap_step == 1 ? columns : 1;
  for (int32_t row = 0; row < phase->y.window.taps; row++) {
    for (int32_t column = 0; column < columns; column += together) {
      int32_t tap = (phase->y.first_tap + row * phase->y.tap_step) * conv->x.taps +
                    phase->x.first_tap + column * phase->x.tap_step;
      int32_t at =
          phase->joined ? row * run_length + column * depth : (row * columns + column) * run_length;
      const int8_t *from =
          weights + ((ptrdiff_t)channel * taps + tap) * depth * plan->element_bytes;
      sum = prt_wrapping_add(sum, spread(l, lane, at, from, together * depth));
    }
  }
  return sum;
}

INLINE void pack(const prt_tiled *plan, const prt_tiled_phase *phase, const prt_tiled_block *block,
                 int32_t lanes, uint8_t *data, int32_t group, int32_t bytes) {
  const prt_tiling *tiling = plan->tiling;
  const prt_conv *conv = &plan->conv;
  const layout l = {group, bytes, (ptrdiff_t)lanes * group * bytes, conv->weight_zero_point};
  const int32_t depth = conv->input_channels / conv->groups;
  prt_block_channels header = {.lanes = lanes, .range = conv->range};
  header.most_product = (int64_t)phase->y.window.taps * phase->x.window.taps * depth * 128 * 255;
  for (int32_t lane = 0; lane < lanes; lane++) {
    int32_t position = tiling->channel_of_lane ? tiling->channel_of_lane[lane] : lane;
    if (position >= block->channels) continue;
    int32_t channel = block->output_channel + position;
    if (plan->merged_pixels > 1) channel %= conv->output_channels;
    int32_t sum = pack_lane(l, plan, phase, data + tiling->header_bytes + lane * group * bytes,
                            channel, depth);
    if (conv->bias)
      memcpy(&header.bias.integer[lane], (const int32_t *)conv->bias + channel, sizeof(int32_t));
    if (!conv->quantized) continue;
    const int32_t offset = (conv->folded ? 0 : conv->input_zero_point) + tiling->input_offset;
    header.bias.integer[lane] =
        prt_wrapping_add(header.bias.integer[lane], (int32_t)((uint32_t)sum * (uint32_t)-offset));
    header.scales[lane] = conv->scales[channel * conv->scale_step];
  }
  tiling->write_header(data, &header);
}

void prt_pack_block(const prt_tiled *plan, const prt_tiled_phase *phase,
                    const prt_tiled_block *block, int32_t lanes, uint8_t *data) {
  int32_t group = plan->tiling->group;
  int32_t bytes = plan->tiling->weight_bytes;
  if (group == 1 && bytes == 4) {
    pack(plan, phase, block, lanes, data, 1, 4);
  } else if (group == 2 && bytes == 2) {
    pack(plan, phase, block, lanes, data, 2, 2);
  } else if (group == 1 && bytes == 2) {
    pack(plan, phase, block, lanes, data, 1, 2);
  } else if (group == 4 && bytes == 1) {
    pack(plan, phase, block, lanes, data, 4, 1);
  } else {
    pack(plan, phase, block, lanes, data, group, bytes);
  }
}

#endif
