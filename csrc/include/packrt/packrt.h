// The whole freestanding API. Programs with an operating system may add packrt/host.h.
#ifndef PACKRT_PACKRT_H
#define PACKRT_PACKRT_H

#include "packrt/bundle.h"
#include "packrt/control.h"
#include "packrt/device.h"
#include "packrt/executor.h"
#include "packrt/graph.h"
#include "packrt/identify.h"
#include "packrt/ops.h"
#include "packrt/stack.h"
#include "packrt/tvm.h"

#endif
