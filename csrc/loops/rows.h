// The tables of int8 convolutions keep their rows in *_rows.h, so that an export can list just the
// loops that a model's shapes select. Each such file is included inside an array of prt_conv_loop,
// and gives the rows that PRT_ROWS names. pyloader/firmware/linking/loops.py makes the choice.
#ifndef PRT_ROWS_H
#define PRT_ROWS_H

#include "avx512/avx512.h"
#include "dsp/dsp.h"
#include "mve/mve.h"
#include "neon/neon.h"
#include "portable/portable.h"
#include "tables.h"

#define PRT_ROW_MVE 1
#define PRT_ROW_DENSE 2
#define PRT_ROW_DSP 4
#define PRT_ROW_PORTABLE 8
#define PRT_ROW_ANY 16  // the last, which takes any work
#define PRT_ROW_3X3 32
#define PRT_ROW_TINY_DENSE 64  // takes what PRT_ROW_DENSE does, with less code and less speed
#define PRT_ROW_MVE_DENSE 0x100
#define PRT_ROW_MVE_FEW 0x200

#define PRT_ROWS 0xFFFF

static inline void prt_conv_s8_reference_loop(const prt_conv *conv, void *scratch) {
  (void)scratch;
  prt_conv_s8_reference(conv);
}

#endif
