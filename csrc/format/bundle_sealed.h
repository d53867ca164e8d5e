// Loading a stage of the bundle that was exported with the program. The host has checked its
// records, so the device only makes sure that they have not changed, which takes less code and
// time. Any other bundle goes through packrt_bundle_load. Either way, kernels check their own
// arguments.
#ifndef PRT_BUNDLE_SEALED_H
#define PRT_BUNDLE_SEALED_H

#include "packrt/bundle.h"

// A seal is an array of words: where each of these parts starts and ends, and then their hash.
// pyloader/bundle/seals.py makes it.
enum { PRT_SEALED_DIRECTORY = 0, PRT_SEALED_PLAN = 2, PRT_SEALED_WEIGHTS = 4, PRT_SEAL_HASH = 6 };

// `model` starts as zeros.
packrt_status prt_load_sealed(const uint8_t *bundle, const uint32_t *seal, packrt_model *model,
                              packrt_error *error);

#endif
