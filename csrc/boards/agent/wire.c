// Frames are delimited as in SLIP, so that whatever noise comes first, the next one is read whole.
#include "wire.h"

#include "../../core/bytes.h"
#include "../../format/bundle.h"

enum { END = 0xC0, ESCAPE = 0xDB, ESCAPED_END = 0xDC, ESCAPED_ESCAPE = 0xDD };
enum { WORD = 8, CHECKSUM_BYTES = 4, COMPLEX = 5 };

static size_t swap_width(const packrt_tensor *tensor) {
  size_t unit = tensor->dtype.code == COMPLEX ? 16 : 8;
  return tensor->dtype.bits && tensor->dtype.bits % unit == 0 ? tensor->dtype.bits / unit : 1;
}

static uint8_t *little_endian_byte(const packrt_tensor *tensor, size_t index) {
  if (PRT_BIG_ENDIAN) {
    size_t width = swap_width(tensor);
    index = index - index % width + (width - 1 - index % width);
  }
  return (uint8_t *)tensor->data + (size_t)tensor->byte_offset + index;
}

void prt_wire_store(const packrt_tensor *tensor, size_t offset, packrt_bytes data) {
  for (size_t i = 0; i < data.size; i++) {
    *little_endian_byte(tensor, offset + i) = ((const uint8_t *)data.data)[i];
  }
}

uint32_t prt_wire_checksum(uint32_t checksum, const packrt_tensor *tensor) {
  size_t size = packrt_tensor_bytes(tensor);
  for (size_t i = 0; i < size; i++)
    checksum = prt_crc32(checksum, little_endian_byte(tensor, i), 1);
  return checksum;
}

static void put_byte(prt_wire *wire, uint8_t byte) {
  wire->checksum = prt_crc32(wire->checksum, &byte, 1);
  if (byte == END || byte == ESCAPE) {
    wire->config->write_byte(ESCAPE);
    byte = byte == END ? ESCAPED_END : ESCAPED_ESCAPE;
  }
  wire->config->write_byte(byte);
}

static void put32(prt_wire *wire, uint32_t value) {
  for (int shift = 0; shift < 32; shift += 8) put_byte(wire, (uint8_t)(value >> shift));
}

static void put64(prt_wire *wire, uint64_t value) {
  put32(wire, (uint32_t)value);
  put32(wire, (uint32_t)(value >> 32));
}

static void put_heading(prt_wire *wire, int32_t type, size_t size) {
  put32(wire, (uint32_t)type);
  put32(wire, (uint32_t)size);
}

static void put_padding(prt_wire *wire, size_t size) {
  for (; size % WORD; size++) put_byte(wire, 0);
}

static void put_elements(prt_wire *wire, const packrt_tensor *tensor, size_t offset, size_t size) {
  for (size_t i = 0; i < size; i++) put_byte(wire, *little_endian_byte(tensor, offset + i));
  put_padding(wire, size);
}

void prt_wire_begin(prt_wire *wire, prt_frame_kind kind) {
  wire->config->write_byte(END);
  wire->checksum = 0;
  put32(wire, wire->sequence);
  put32(wire, (uint32_t)kind);
}

void prt_wire_end(prt_wire *wire) {
  put32(wire, wire->checksum);
  wire->config->write_byte(END);
}

void prt_wire_put_int(prt_wire *wire, uint64_t value) {
  put_heading(wire, PACKRT_TYPE_INT, WORD);
  put64(wire, value);
}

void prt_wire_put_data(prt_wire *wire, const packrt_tensor *tensor, size_t offset, size_t size) {
  put_heading(wire, PACKRT_TYPE_BYTES, size);
  put_elements(wire, tensor, offset, size);
}

static void put_bytes(prt_wire *wire, int32_t type, const void *data, size_t size) {
  put_heading(wire, type, size);
  for (size_t i = 0; i < size; i++) put_byte(wire, ((const uint8_t *)data)[i]);
  put_padding(wire, size);
}

static void put_tensor(prt_wire *wire, const packrt_tensor *tensor) {
  size_t size = packrt_tensor_bytes(tensor);
  packrt_dtype dtype = tensor->dtype;
  put_heading(wire, PACKRT_TYPE_TENSOR, WORD * (1 + (size_t)tensor->rank) + size);
  put32(wire, dtype.code | (uint32_t)dtype.bits << 8 | (uint32_t)dtype.lanes << 16);
  put32(wire, (uint32_t)tensor->rank);
  for (int32_t axis = 0; axis < tensor->rank; axis++) put64(wire, (uint64_t)tensor->shape[axis]);
  put_elements(wire, tensor, 0, size);
}

static bool is_scalar(int32_t type) {
  return type >= PACKRT_TYPE_NONE && type <= PACKRT_TYPE_FLOAT;
}

bool prt_wire_can_put(const packrt_value *value) {
  if (is_scalar(value->type)) return true;
  if (!value->as.handle) return false;
  if (value->type != PACKRT_TYPE_TENSOR) {
    return value->type == PACKRT_TYPE_STRING || value->type == PACKRT_TYPE_BYTES;
  }
  const packrt_tensor *tensor = value->as.tensor;
  return tensor->device.type == PACKRT_DEVICE_CPU && packrt_tensor_bytes(tensor) < INT32_MAX &&
         packrt_tensor_is_compact(tensor);
}

void prt_wire_put(prt_wire *wire, const packrt_value *value) {
  if (value->type == PACKRT_TYPE_TENSOR) {
    put_tensor(wire, value->as.tensor);
  } else if (value->type == PACKRT_TYPE_STRING) {
    put_bytes(wire, value->type, value->as.string, strlen(value->as.string) + 1);
  } else if (value->type == PACKRT_TYPE_BYTES) {
    put_bytes(wire, value->type, value->as.bytes->data, value->as.bytes->size);
  } else {
    put_heading(wire, value->type, WORD);
    put64(wire, value->type == PACKRT_TYPE_NONE ? 0 : (uint64_t)value->as.integer);
  }
}

// Reads up to the next delimiter. `size` stops at one more than the frame holds.
static bool read_frame(prt_wire *wire, size_t *size) {
  bool escaped = false;
  for (*size = 0;;) {
    int byte = wire->config->read_byte();
    if (byte < 0 || byte == END) return byte == END;
    if (byte != ESCAPE && *size <= sizeof wire->frame) {
      int plain = !escaped ? byte : byte == ESCAPED_END ? END : ESCAPE;
      if (*size < sizeof wire->frame) wire->frame.bytes[*size] = (uint8_t)plain;
      ++*size;
    }
    escaped = byte == ESCAPE;
  }
}

static bool is_intact(const prt_wire *wire, size_t size) {
  if (size < WORD || size > sizeof wire->frame || size % WORD != CHECKSUM_BYTES) return false;
  size -= CHECKSUM_BYTES;
  return prt_crc32(0, wire->frame.bytes, size) == prt_load32(wire->frame.bytes + size);
}

bool prt_wire_receive(prt_wire *wire) {
  size_t size;
  while (read_frame(wire, &size)) {
    if (size && !is_intact(wire, size)) {
      wire->sequence = 0;
      prt_wire_begin(wire, PRT_FRAME_DAMAGED);
      prt_wire_end(wire);
    } else if (size && prt_load32(wire->frame.bytes + 4) == PRT_FRAME_CALL) {
      // Other kinds are the agent's own frames, from a line that echoes.
      wire->sequence = prt_load32(wire->frame.bytes);
      wire->size = size - CHECKSUM_BYTES;
      wire->at = WORD;
      return true;
    }
  }
  return false;
}

static bool take_tensor(int64_t *words, size_t size, packrt_tensor *tensor) {
  if (size < WORD) return false;
  const uint8_t *bytes = (const uint8_t *)words;
  uint32_t rank = prt_load32(bytes + 4);
  if (rank >= size / WORD) return false;
  for (uint32_t axis = 1; axis <= rank; axis++) words[axis] = (int64_t)prt_load64(words + axis);
  *tensor = packrt_tensor_of(words + 1 + rank, bytes[0], bytes[1], (int32_t)rank, words + 1);
  tensor->dtype.lanes = (uint16_t)(prt_load32(bytes) >> 16);
  size -= WORD * (1 + (size_t)rank);
  if (!tensor->dtype.bits || !tensor->dtype.lanes || packrt_tensor_bytes(tensor) != size)
    return false;
  if (PRT_BIG_ENDIAN) prt_swap_bytes(tensor->data, size, swap_width(tensor));
  return true;
}

bool prt_wire_take(prt_wire *wire, prt_argument *argument) {
  if (wire->at >= wire->size) return false;
  int32_t type = (int32_t)prt_load32(wire->frame.bytes + wire->at);
  size_t size = prt_load32(wire->frame.bytes + wire->at + 4);
  size_t start = wire->at + WORD;
  if (!prt_within(start, size, wire->size)) return false;
  wire->at = start + prt_align(size, WORD);

  const uint8_t *payload = wire->frame.bytes + start;
  argument->value = (packrt_value){.type = type};
  switch (type) {
    case PACKRT_TYPE_STRING:
      argument->value.as.string = (const char *)payload;
      return size && !payload[size - 1];
    case PACKRT_TYPE_BYTES:
      argument->bytes = (packrt_bytes){payload, size};
      argument->value.as.bytes = &argument->bytes;
      return true;
    case PACKRT_TYPE_TENSOR:
      argument->value.as.tensor = &argument->tensor;
      return take_tensor(wire->frame.words + start / WORD, size, &argument->tensor);
    default:
      // No handles: a function would have to trust an address from the wire.
      if (!is_scalar(type) || size != WORD) return false;
      argument->value.as.integer = (int64_t)prt_load64(payload);
      return true;
  }
}
