// Firmware that takes new models over its UART. It is the main.c of an export of "classifier".
//
//   'R' and the input as floats   runs the model, and answers with the output as floats
//   'U', a size and an update     switches to that model, and answers with a line of text
#include "models.h"
#include "port.h"

// On a real part these are flash. The one that is not running receives the next update.
static uint8_t slots[2][MODELS_SLOT_BYTES] __attribute__((aligned(MODELS_UPDATE_ALIGNMENT)));
static int free_slot;

static uint8_t arena[MODELS_ARENA_BYTES];
static model_state state;
static packrt_update update;  // the last good one, or as long as it is zeros, the built-in model

static void receive(void *to, size_t size) {
  for (uint8_t *byte = to; size--; byte++) *byte = (uint8_t)port_read_byte();
}

static void send(const void *from, size_t size) {
  for (const uint8_t *byte = from; size--; byte++) port_write_byte(*byte);
}

static void send_line(const char *text) {
  while (*text) port_write_byte((uint8_t)*text++);
  port_write_byte('\n');
}

static packrt_status start(packrt_error *error) {
  const packrt_start_options options = {
      .arena = arena, .arena_bytes = sizeof arena, .update = &update};
  return model_classifier_start_with(&state, &options, error);
}

static packrt_status classify(packrt_error *error) {
  float input[MODEL_CLASSIFIER_INPUT0_ELEMENTS];
  float output[MODEL_CLASSIFIER_OUTPUT0_ELEMENTS];
  receive(input, sizeof input);
  PACKRT_TRY(model_classifier_input0_quantize(&state, input, error));
  packrt_steps steps;
  for (bool done = false; !done;) {
    PACKRT_TRY(model_classifier_step(&state, &steps, &done, error));
    // A watchdog would be fed here.
  }
  PACKRT_TRY(model_classifier_output0_dequantize(&state, output, error));
  send(output, sizeof output);
  return PACKRT_OK;
}

static packrt_status take_update(packrt_error *error) {
  uint32_t size;
  receive(&size, sizeof size);
  if (size > MODELS_SLOT_BYTES) {
    while (size--) (void)port_read_byte();
    return PACKRT_FAIL(error, PACKRT_TOO_LARGE, "the update is larger than a slot");
  }
  receive(slots[free_slot], size);
  // A bootloader would check the update's signature here.
  PACKRT_TRY(model_classifier_accept_update(&update, slots[free_slot], size, error));
  free_slot = !free_slot;
  PACKRT_TRY(start(error));
  send_line("accepted");
  return PACKRT_OK;
}

int main(void) {
  port_start();
  char message[160] = "";
  packrt_error error = packrt_error_init(message, sizeof message);
  if (start(&error) != PACKRT_OK) return 1;
  send_line("ready");
  for (int command = port_read_byte(); command == 'R' || command == 'U';
       command = port_read_byte()) {
    if ((command == 'R' ? classify(&error) : take_update(&error)) != PACKRT_OK) send_line(message);
  }
  return 0;
}
