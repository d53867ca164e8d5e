// Classifies a drawn digit. main.py exports the model, and builds this against it.
#include "board.h"
#include "models.h"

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

int main(void) {
  float image[MODEL_DIGITS_INPUT0_ELEMENTS];
  float scores[MODEL_DIGITS_OUTPUT0_ELEMENTS];
  for (size_t i = 0; i < PACKRT_COUNT(image); i++) image[i] = picture[i] == '#' ? 1.0F : 0.0F;

  char message[128] = "";
  packrt_error error = packrt_error_init(message, sizeof message);
  if (model_digits_start(&state, arena, sizeof arena, &error) != PACKRT_OK ||
      model_digits_run(&state, image, scores, &error) != PACKRT_OK) {
    packrt_board_print(message);
    return 1;
  }

  size_t best = 0;
  for (size_t i = 1; i < PACKRT_COUNT(scores); i++) {
    if (scores[i] > scores[best]) best = i;
  }
  const char digit[] = {(char)('0' + best), '\n', 0};
  packrt_board_print("The digit is ");
  packrt_board_print(digit);
  return 0;
}
