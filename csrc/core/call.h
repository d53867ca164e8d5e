// What the stack, the executor and the thread pool share in order to make a call.
#ifndef PRT_CALL_H
#define PRT_CALL_H

#include "packrt/function.h"

// An export with an arena in two parts defines this, so that no other program tests for one.
#ifndef PRT_TWO_PARTS
#define PRT_TWO_PARTS 0
#endif

struct packrt_convention {
  // Rewrites the arguments in place into the form that `invoke` takes. `type_codes` has room for
  // one for each. NULL if there is nothing to do.
  void (*lower)(packrt_value *args, int32_t count, int32_t *type_codes);
  packrt_status (*invoke)(packrt_call *call);
};

enum { PRT_SCRATCH_MARKS = 8 };

// A stack allocator with no headers, so that a kernel needs exactly what it asks for.
struct packrt_scratch {
  uint8_t *base;
  size_t size;
  size_t used;  // counts blocks from the heap too, so that `peak` is what a plan should reserve
  size_t peak;
  size_t depth;
  size_t unmarked;  // live blocks beyond the last mark
  size_t alignment;
  packrt_heap *heap;
#if PRT_TWO_PARTS
  uint8_t *fast_columns;  // fast RAM that a convolution may take in place of its scratch
  size_t fast_column_bytes;
#endif
  struct {
    void *block;  // NULL once freed
    size_t used_before;
  } marks[PRT_SCRATCH_MARKS];
};

// Forgets every block, and moves to another region.
static inline void prt_scratch_reset(packrt_scratch *scratch, uint8_t *base, size_t size) {
  if (scratch->depth && scratch->heap) scratch->heap->release(scratch->heap, NULL);
  scratch->base = base;
  scratch->size = size;
  scratch->used = scratch->peak = scratch->depth = scratch->unmarked = 0;
}

// Starts with no region.
static inline void prt_scratch_init(packrt_scratch *scratch, packrt_heap *heap, size_t alignment) {
  scratch->depth = 0;
  scratch->heap = heap;
#if PRT_TWO_PARTS
  scratch->fast_column_bytes = 0;
#endif
  scratch->alignment = alignment;
  prt_scratch_reset(scratch, NULL, 0);
}

static inline void prt_lower(const packrt_function *function, packrt_value *args, int32_t count,
                             int32_t *type_codes) {
  if (function->convention && function->convention->lower) {
    function->convention->lower(args, count, type_codes);
  }
}

static inline packrt_status prt_invoke(packrt_call *call) {
  const packrt_function *function = call->function;
  return function->convention ? function->convention->invoke(call) : function->run(call);
}

// Gives a failure that left `error` alone, or with another status, its status and a message.
packrt_status prt_complete_error(packrt_error *error, packrt_status status);

// Starts each table's search at `hint`, so that a table in the graph's order resolves in linear
// time.
const packrt_function *prt_table_find_near(const packrt_table *table, const char *name,
                                           size_t hint);

// Opens the message about missing functions. An empty table is the likely cause, so it comes before
// the names, which may not all fit.
void prt_report_missing(const packrt_table *table, packrt_error *error);
#ifdef PACKRT_NO_MESSAGES
#define PRT_REPORT_MISSING(table, error) (void)PACKRT_FAIL(error, PACKRT_NOT_FOUND, "missing")
#else
#define PRT_REPORT_MISSING prt_report_missing
#endif

const char *prt_type_name(int32_t type);

#endif
