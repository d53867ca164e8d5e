#include "taps.h"

bool prt_next_tap(const prt_conv *conv, prt_taps *t) {
  bool transposed = conv->kind == PRT_CONV_TRANSPOSED;
  int32_t count = conv->y.taps * conv->x.taps;
  while (t->next < count) {
    int32_t tap = t->next++;
    int32_t y = prt_source_of(&conv->y, transposed, t->y, tap / conv->x.taps);
    int32_t x = prt_source_of(&conv->x, transposed, t->x, tap % conv->x.taps);
    if (y < 0 || x < 0) continue;
    int32_t group = t->channel / (conv->output_channels / conv->groups);
    int32_t pixel = (t->batch * conv->y.input + y) * conv->x.input + x;
    int32_t input_at = pixel * conv->input_channels + group * t->depth;
    int32_t weights_at = conv->kind == PRT_CONV_DEPTHWISE ? tap * conv->output_channels + t->channel
                                                          : (t->channel * count + tap) * t->depth;
    t->input_at = (size_t)input_at;
    t->weights_at = (size_t)weights_at;
    return true;
  }
  return false;
}
