// The agent's frames and values, as docs/firmware/validation.md lays them out.
#ifndef PRT_WIRE_H
#define PRT_WIRE_H

#include "agent.h"
#include "packrt/stack.h"

// The longest request, with its checksum. Answers are streamed, and may be longer.
#ifndef PACKRT_AGENT_FRAME_BYTES
#define PACKRT_AGENT_FRAME_BYTES 384
#endif

typedef enum prt_frame_kind {
  PRT_FRAME_CALL = 1,
  PRT_FRAME_RESULT = 2,
  PRT_FRAME_ERROR = 3,
  PRT_FRAME_HELLO = 4,
  PRT_FRAME_NODE = 5,
  PRT_FRAME_DATA = 6,
  PRT_FRAME_DAMAGED = 7,
} prt_frame_kind;

typedef struct prt_wire {
  const packrt_agent_config *config;
  uint32_t sequence;  // of the request being answered
  uint32_t checksum;  // of the frame being sent
  size_t size;        // of the request, without its checksum
  size_t at;          // its next value
  union {
    uint8_t bytes[PACKRT_AGENT_FRAME_BYTES];
    int64_t words[PACKRT_AGENT_FRAME_BYTES / 8];
  } frame;
} prt_wire;

// A value of the request. `value` points into the frame, and at the two other fields.
typedef struct prt_argument {
  packrt_value value;
  packrt_bytes bytes;
  packrt_tensor tensor;
} prt_argument;

// Waits for an intact call, and reports each damaged frame. False once the stream has ended.
bool prt_wire_receive(prt_wire *wire);

// Decodes the next value in place. False if it is malformed.
bool prt_wire_take(prt_wire *wire, prt_argument *argument);

void prt_wire_begin(prt_wire *wire, prt_frame_kind kind);
void prt_wire_end(prt_wire *wire);

void prt_wire_put_int(prt_wire *wire, uint64_t value);
// For a value that prt_wire_can_put accepts.
void prt_wire_put(prt_wire *wire, const packrt_value *value);
bool prt_wire_can_put(const packrt_value *value);

// These three see a tensor as little-endian bytes. The range must be within it.
void prt_wire_put_data(prt_wire *wire, const packrt_tensor *tensor, size_t offset, size_t size);
void prt_wire_store(const packrt_tensor *tensor, size_t offset, packrt_bytes data);
uint32_t prt_wire_checksum(uint32_t checksum, const packrt_tensor *tensor);

#endif
