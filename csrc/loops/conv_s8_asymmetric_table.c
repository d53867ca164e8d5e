// The loops of int8 convolutions and dense layers whose weights have a zero point. They are apart
// from the others so that firmware for symmetric weights does not link them.
#include "rows.h"

const prt_conv_loop prt_conv_s8_asymmetric_loops[] = {
#include "conv_s8_asymmetric_rows.h"
};

const prt_conv_loop prt_depthwise_s8_asymmetric_loops[] = {
#include "depthwise_s8_asymmetric_rows.h"
};
