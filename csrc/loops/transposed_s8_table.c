// The loops of transposed int8 convolutions. Tilings split the work into phases themselves.
#include "rows.h"

const prt_conv_loop prt_transposed_s8_loops[] = {
#if !PRT_HAS_TILINGS
    {{"phases", NULL}, NULL, prt_takes_phases, prt_transposed_s8_by_phases},
#endif
#include "conv_s8_rows.h"
};
