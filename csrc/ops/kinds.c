#include "kinds.h"

#include "args.h"

packrt_status prt_prepare_listed_kind(const packrt_call *call, packrt_needs *needs) {
  const prt_kinds *kinds = call->function->context;
  PACKRT_TRY(kinds->prepare(call, needs));
  PRT_REQUIRE(call, kinds->run[prt_kind_of(call)], "a kind of work that was linked");
  return PACKRT_OK;
}

packrt_status prt_run_listed_kind(packrt_call *call) {
  const prt_kinds *kinds = call->function->context;
  return kinds->run[prt_kind_of(call)](call);
}
