#include "call.h"
#include "error.h"
#include "memory.h"

const packrt_function *prt_table_find_near(const packrt_table *table, const char *name,
                                           size_t hint) {
  for (; table; table = table->next) {
    size_t at = hint;
    for (size_t tried = 0; tried < table->count; tried++, at++) {
      if (at >= table->count) at = 0;
      const packrt_function *function = &table->functions[at];
      if (!function->name || !prt_same_text(function->name, name)) continue;
      if (function->run || function->convention) return function;
      break;
    }
  }
  return NULL;
}

const packrt_function *packrt_table_find(const packrt_table *table, const char *name) {
  return prt_table_find_near(table, name, 0);
}

void prt_report_missing(const packrt_table *table, packrt_error *error) {
  bool all_empty = true;
  bool one_unfilled = false;
  for (; table; table = table->next) {
    if (table->count) all_empty = false;
    if (!table->functions) one_unfilled = true;
  }
  (void)PACKRT_FAIL(error, PACKRT_NOT_FOUND, "%smissing functions:",
                    all_empty || one_unfilled
                        ? "a function table is empty (list the kernels in it, or link a system "
                          "library with --whole-archive); "
                        : "");
}

const char *prt_type_name(int32_t type) {
  static const char names[][11] = {"nothing", "an integer", "a bool",   "a float",  "a handle",
                                   "a dtype", "a device",   "a tensor", "a string", "bytes"};
  return (uint32_t)type < PACKRT_COUNT(names) ? names[type] : "an unknown type";
}

packrt_status packrt_check_args(const packrt_call *call, const char *types) {
  static const char letters[] = "-ibfh--tsy";  // by type number
  size_t count = strlen(types);
  if ((size_t)call->count != count) {
    return PRT_FAIL_SIZES(call->error, PACKRT_MISMATCH, count, (size_t)call->count,
                          "%zu arguments are needed, but %d were given", count, (int)call->count);
  }
  for (size_t i = 0; i < count; i++) {
    int32_t wanted = 0;
    while (letters[wanted] && letters[wanted] != types[i]) wanted++;
    int32_t found = call->args[i].type;
    if (found == wanted || (wanted == PACKRT_TYPE_BOOL && found == PACKRT_TYPE_INT)) continue;
    return PRT_FAIL_SIZES(call->error, PACKRT_MISMATCH, (size_t)wanted, (size_t)found,
                          "argument %zu must be %s, but is %s", i, prt_type_name(wanted),
                          prt_type_name(found));
  }
  return PACKRT_OK;
}

packrt_status prt_complete_error(packrt_error *error, packrt_status status) {
  if (error && error->status != status) {
    return PACKRT_FAIL(error, status, "the function answered '%s'", packrt_status_name(status));
  }
  return status;
}

packrt_status packrt_parallel(packrt_call *call, packrt_task task, void *closure, int count) {
  if (call->pool && count != 1) return call->pool->run(call->pool, call, task, closure, count);
  packrt_call worker = *call;
  worker.pool = NULL;
  if (count < 1) count = 1;
  for (int index = 0; index < count; index++) PACKRT_TRY(task(&worker, index, count, closure));
  return PACKRT_OK;
}
