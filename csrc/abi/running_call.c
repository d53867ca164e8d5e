// The runtime's one mutable global.
#include "hooks.h"

#ifdef PACKRT_HOSTED
_Thread_local packrt_call *prt_running_call;
#else
__attribute__((weak)) packrt_call **packrt_tvm_running_call(void) {
  static packrt_call *running;
  return &running;
}
#endif
