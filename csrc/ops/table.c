#include "packrt/ops.h"

#define ENTRY(name) PACKRT_OP(name),

packrt_table packrt_ops_table(const packrt_table *next) {
  static const packrt_function functions[] = {PACKRT_OPS(ENTRY)};
  return (packrt_table)PACKRT_TABLE(functions, next);
}
