// The loops of int8 convolutions and dense layers.
#include "rows.h"

const prt_conv_loop prt_conv_s8_loops[] = {
#include "conv_s8_rows.h"
};

const prt_conv_loop prt_depthwise_s8_loops[] = {
#include "depthwise_s8_rows.h"
};
