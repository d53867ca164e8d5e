// Kernels with a window work in place by moving their input up, partly into their scratch, and then
// letting the output run into it from behind. The input comes first, and the output last.
#ifndef PRT_SLIDE_H
#define PRT_SLIDE_H

#include "../loops/lead.h"
#include "../loops/tables.h"
#include "args.h"

// An export defines this if none of its plans overlaps, so that the code for it is not linked.
#ifdef PACKRT_NO_SLIDING
#define PRT_SLIDES 0
#else
#define PRT_SLIDES 1
#endif

// Moves the input of a call whose output starts at the same place `lead` bytes up, and returns
// where it is then.
const void *prt_move_input(packrt_call *call, size_t lead);

static inline int32_t prt_input_width(const packrt_call *call) {
  return prt_arg(call, 0)->dtype.bits / 8;
}

static inline void prt_promise_lead(packrt_needs *needs, size_t lead) {
  needs->lead_bytes = lead;
  if (lead) packrt_allow_in_place(needs, 0);
}

static inline void prt_promise_conv(const packrt_call *call, const prt_conv *conv,
                                    packrt_needs *needs) {
  if (PRT_SLIDES) prt_promise_lead(needs, prt_conv_lead(conv, prt_input_width(call)));
}

static inline void prt_slide_conv(packrt_call *call, prt_conv *conv) {
  if (!PRT_SLIDES || conv->input != conv->output) return;
  conv->overlapped = true;
  conv->input = prt_move_input(call, prt_conv_lead(conv, prt_input_width(call)));
}

#endif
