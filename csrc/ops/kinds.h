// A few kernels do one of several kinds of work, which their first attribute chooses: unary_f32 is
// a clip, a tanh and more. Each kind is a function, so that firmware can link just those it runs.
#ifndef PRT_KINDS_H
#define PRT_KINDS_H

#include "packrt/ops.h"

enum { PRT_MOST_KINDS = 6 };

typedef struct prt_kinds {
  packrt_status (*prepare)(const packrt_call *call, packrt_needs *needs);  // the kernel's own
  packrt_status (*run[PRT_MOST_KINDS])(packrt_call *call);  // by number; NULL if it is not linked
} prt_kinds;

// Declares the function of a kind, as in PRT_KIND(unary_f32, tanh).
#define PRT_KIND(kernel, kind) packrt_status prt_##kernel##_##kind(packrt_call *call)

// As PACKRT_OP, but links only the kinds of a `const prt_kinds`.
#define PRT_OP_WITH_KINDS(kernel, kinds) \
  PACKRT_FUNCTION("packrt." #kernel, prt_run_listed_kind, prt_prepare_listed_kind, (void *)&(kinds))

packrt_status prt_prepare_listed_kind(const packrt_call *call, packrt_needs *needs);
packrt_status prt_run_listed_kind(packrt_call *call);

// The attributes come just before the output.
static inline int32_t prt_kind_of(const packrt_call *call) {
  return *(const int32_t *)call->args[call->count - 2].as.tensor->data;
}

#endif
