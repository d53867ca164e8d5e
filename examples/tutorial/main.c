// Classifies a drawn digit, with the two files that docs/tutorial.md exports.
#include <stdio.h>

#include "digits.h"

static const char picture[] =
    "  ####  "
    " ##  ## "
    " ##  ## "
    " ##  ## "
    " ##  ## "
    " ##  ## "
    " ##  ## "
    "  ####  ";

static uint8_t arena[MODEL_DIGITS_ARENA_BYTES];
static model_state state;

static packrt_status classify(const float *image, float *scores, packrt_error *error) {
  PACKRT_TRY(model_digits_input0_quantize(&state, image, error));
  PACKRT_TRY(model_digits_run(&state, NULL, NULL, error));
  return model_digits_output0_dequantize(&state, scores, error);
}

int main(void) {
  float image[MODEL_DIGITS_INPUT0_ELEMENTS];
  float scores[MODEL_DIGITS_OUTPUT0_ELEMENTS];
  for (size_t i = 0; i < PACKRT_COUNT(image); i++) image[i] = picture[i] == '#' ? 1.0F : 0.0F;

  char message[128] = "";
  packrt_error error = packrt_error_init(message, sizeof message);
  if (model_digits_start(&state, arena, sizeof arena, &error) != PACKRT_OK ||
      classify(image, scores, &error) != PACKRT_OK) {
    puts(message);
    return 1;
  }

  size_t best = 0;
  for (size_t i = 1; i < PACKRT_COUNT(scores); i++) {
    if (scores[i] > scores[best]) best = i;
  }
  printf("The digit is %d\n", (int)best);
  return 0;
}
