// Written against the header that release 6ed1df9 exports for `digits=digits_int8.tflite`, and
// never edited: it stands for a user's program. It sends the scores of SAMPLE_IMAGE twice.
#include <string.h>

#include "models.h"
#include "port.h"
#include "sample.h"

_Static_assert(MODELS_STAGES == 1 && MODEL_DIGITS_STAGE == 0, "stages");
_Static_assert(MODELS_ARENA_BYTES >= MODEL_DIGITS_ARENA_BYTES, "arenas");
_Static_assert(MODEL_DIGITS_INPUTS == 1 && MODEL_DIGITS_OUTPUTS == 1, "ports");
_Static_assert(MODEL_DIGITS_INPUT0_RANK == 4 && MODEL_DIGITS_OUTPUT0_RANK == 2, "ranks");
_Static_assert(MODEL_DIGITS_INPUT0_BYTES == 64 && MODEL_DIGITS_OUTPUT0_BYTES == 10, "bytes");
_Static_assert(MODEL_DIGITS_INPUT0_ZERO_POINT == -128, "zero point");
_Static_assert(MODEL_DIGITS_OUTPUT0_ZERO_POINT == -128, "zero point");

static const int8_t image[MODEL_DIGITS_INPUT0_ELEMENTS] = SAMPLE_IMAGE;
static uint8_t arena[MODEL_DIGITS_ARENA_BYTES];
static model_state state;

static bool is_described(void) {
  const int input[] = MODEL_DIGITS_INPUT0_SHAPE, output[] = MODEL_DIGITS_OUTPUT0_SHAPE;
  return !strcmp(MODELS_TARGET, "cortex-m4") && !strcmp(MODEL_DIGITS_NETWORK, "digits") &&
         !strcmp(MODEL_DIGITS_INPUT0_NAME, "image") && !strcmp(MODEL_DIGITS_INPUT0_DTYPE, "int8") &&
         !strcmp(MODEL_DIGITS_OUTPUT0_NAME, "Identity") &&
         !strcmp(MODEL_DIGITS_OUTPUT0_DTYPE, "int8") && input[1] == 8 && output[1] == 10 &&
         MODEL_DIGITS_INPUT0_SCALE == 1.0f / 255 && MODEL_DIGITS_OUTPUT0_SCALE == 1.0f / 256;
}

static void send(const void *scores) {
  for (int i = 0; i < MODEL_DIGITS_OUTPUT0_BYTES; i++) port_write_byte(((const uint8_t *)scores)[i]);
}

int main(void) {
  port_start();
  if (!is_described()) return 2;

  packrt_bundle bundle;
  if (models_open(&bundle, NULL) != PACKRT_OK || bundle.stage_count != MODELS_STAGES) return 3;
  if (!models_functions(MODEL_DIGITS_STAGE) || models_functions(MODELS_STAGES)) return 4;

  char message[128];
  packrt_error error = packrt_error_init(message, sizeof message);
  int8_t scores[MODEL_DIGITS_OUTPUT0_ELEMENTS];
  if (model_digits_start(&state, arena, sizeof arena, &error) != PACKRT_OK) return 5;
  if (state.stage != MODEL_DIGITS_STAGE) return 6;
  if (packrt_model_count(&state.model, PACKRT_INPUTS) != MODEL_DIGITS_INPUTS) return 7;
  if (model_digits_run(&state, image, scores, &error) != PACKRT_OK) return 8;
  send(scores);

  packrt_tensor input, output;
  if (packrt_input_buffer(&state.executor, 0, &input, &error) != PACKRT_OK) return 9;
  memcpy(input.data, image, sizeof image);
  if (model_digits_run(&state, NULL, NULL, &error) != PACKRT_OK) return 10;
  if (packrt_get_output(&state.executor, 0, &output, &error) != PACKRT_OK) return 11;
  send(output.data);
  return 0;
}
