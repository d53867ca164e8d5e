// The agent serves a model to `packrt validate` over any byte stream. It is freestanding, and
// keeps one frame on the stack. docs/firmware/validation.md has the protocol.
#ifndef PACKRT_AGENT_H
#define PACKRT_AGENT_H

#include "packrt/bundle.h"

PACKRT_BEGIN

// Zeroed fields turn a feature off.
typedef struct packrt_agent_config {
  // Either an opened bundle, or a model that was built on the device, which is then stage 0.
  const packrt_bundle *bundle;
  const packrt_model *model;
  // The kernels: one table for each stage.
  const packrt_table *const *tables;
  void *arena;
  size_t arena_bytes;
  // Functions of your own, which the host can call by name.
  const packrt_table *functions;
  // Waits for a byte. A negative result means that the stream has ended.
  int (*read_byte)(void);
  void (*write_byte)(uint8_t byte);
  // Optional: instructions or cycles so far.
  uint64_t (*counter)(void);
  // Optional: the most stack used so far, in bytes.
  size_t (*stack_bytes)(void);
} packrt_agent_config;

// Greets the host, and answers it until the stream ends or the host calls "agent.stop".
void packrt_agent_serve(const packrt_agent_config *config);

PACKRT_END

#endif
