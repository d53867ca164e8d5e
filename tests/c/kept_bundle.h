// tests/data/bundles/version1.prt as a constant, and its stages' recorded answers.
#ifndef KEPT_BUNDLE_H
#define KEPT_BUNDLE_H

#include "check.h"
#include "packrt/bundle.h"

// In the order in which they are stored. The dynamic network has its larger stage first.
enum { DIGITS_1, DIGITS_4, UP_TO_4, UP_TO_1, UPSAMPLER, STAGES };
enum { IMAGE_BYTES = 64, SCORE_BYTES = 10 };

extern const uint8_t kept_bundle[];
extern const size_t kept_bundle_size;

// Every stage has one int8 input and one int8 output, so byte order does not matter.
const uint8_t *recorded_input(uint32_t stage);
const uint8_t *recorded_output(uint32_t stage);

// Each is valid until the next call. The images are the recorded ones, up to a batch of four.
const packrt_tensor *images(int64_t batch);
const packrt_tensor *upsampler_input(void);

#endif
