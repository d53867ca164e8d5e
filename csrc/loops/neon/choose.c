// Which loops suit this CPU and this work.
#include "neon.h"

#if PRT_HAS_NEON

#ifdef __ARM_FEATURE_DOTPROD
bool prt_cpu_has_dot_product(void) { return true; }
#elif defined(__linux__) && __STDC_HOSTED__
#include <sys/auxv.h>

// Older C libraries lack HWCAP_ASIMDDP.
enum { DOT_PRODUCT_BIT = 1 << 20 };

bool prt_cpu_has_dot_product(void) { return getauxval(AT_HWCAP) & DOT_PRODUCT_BIT; }
#else
bool prt_cpu_has_dot_product(void) { return false; }
#endif

bool prt_neon_takes_dense(const prt_conv *conv, bool has_scratch) {
  (void)has_scratch;
  return prt_is_one_row(conv) && conv->output_channels >= PRT_NEON_DENSE_ROWS &&
         conv->input_channels >= (conv->quantized ? 16 : 4) &&
         (!conv->quantized || (conv->scales && !conv->weight_zero_point));
}

bool prt_neon_takes_stored_conv(const prt_conv *conv, bool has_scratch) {
  return conv->groups == 1 && conv->output_channels >= 4 &&
         (!conv->quantized || (conv->scales && has_scratch && conv->kind == PRT_CONV_PLAIN));
}

#endif
