// The loops that each kernel can choose from, best first. The last takes any work, and the tests
// compare each with the reference loop. An instruction set counts only if its
// files are there: an export holds those of one board, and may still be compiled for another CPU.
#ifndef PRT_TABLES_H
#define PRT_TABLES_H

#include "packrt/function.h"
#include "tiled.h"

typedef struct prt_loop_name {
  const char *name;
  bool (*usable)(void);  // on this CPU; NULL means always
} prt_loop_name;

// A loop has either a tiling, whose weights are packed at start-up, or `run`, which works on the
// stored weights. `scratch` is NULL or has prt_conv_scratch_bytes, aligned to 8.
typedef struct prt_conv_loop {
  prt_loop_name id;
  const prt_tiling *tiling;
  bool (*accepts)(const prt_conv *conv, bool has_scratch);  // NULL means anything
  void (*run)(const prt_conv *conv, void *scratch);
} prt_conv_loop;

typedef struct prt_pool_loop {
  prt_loop_name id;
  void (*run)(const prt_pool2d *pool);
} prt_pool_loop;

typedef struct prt_add_loop {
  prt_loop_name id;
  void (*run)(const prt_binary_s8_attrs *add, const prt_row *row);
} prt_add_loop;

// An entry with no name follows the last.
extern const prt_conv_loop prt_conv_s8_loops[];
extern const prt_conv_loop prt_transposed_s8_loops[];
extern const prt_conv_loop prt_depthwise_s8_loops[];
extern const prt_conv_loop prt_conv_s8_asymmetric_loops[];
extern const prt_conv_loop prt_depthwise_s8_asymmetric_loops[];
extern const prt_conv_loop prt_conv_s16_loops[];  // depthwise too
extern const prt_conv_loop prt_conv_f32_loops[];
extern const prt_conv_loop prt_depthwise_f32_loops[];
extern const prt_pool_loop prt_pool_s8_loops[];
extern const prt_pool_loop prt_pool_f32_loops[];
extern const prt_add_loop prt_add_s8_loops[];

static inline bool prt_usable(const prt_loop_name *id) { return !id->usable || id->usable(); }

static inline bool prt_runs_on_stored_weights(const prt_conv_loop *loop, const prt_conv *conv,
                                              bool has_scratch) {
  return loop->run && prt_usable(&loop->id) && (!loop->accepts || loop->accepts(conv, has_scratch));
}

static inline const prt_pool_loop *prt_best_pool(const prt_pool_loop *loop) {
  while (!prt_usable(&loop->id)) loop++;
  return loop;
}

static inline const prt_add_loop *prt_best_add(const prt_add_loop *loop) {
  while (!prt_usable(&loop->id)) loop++;
  return loop;
}

// The first that accepts the work as it is stored. It has no name if the table, being an export's
// selection, has none.
const prt_conv_loop *prt_choose_conv(const prt_conv_loop *loops, const prt_conv *conv,
                                     bool has_scratch);

// What any target's loops can use, so that a host can plan for all of them.
size_t prt_conv_scratch_bytes(const prt_conv *conv);

// States the scratch, and packs constant weights if the executor has room for that.
void prt_conv_prepare(const packrt_call *call, const prt_conv_loop *loops, const prt_conv *conv,
                      bool constant_weights, packrt_needs *needs);

// Runs the first loop that accepts the work as it is stored.
packrt_status prt_conv_run(packrt_call *call, const prt_conv_loop *loops, const prt_conv *conv);

#endif
