#include "packrt/identify.h"

#include "../core/bytes.h"

typedef struct signature {
  uint16_t offset;
  uint8_t length;
  char bytes[24];
  char description[56];
} signature;

#define SIGNATURE(offset, bytes, description) {offset, sizeof(bytes) - 1, bytes, description}

static const signature signatures[] = {
    SIGNATURE(0, "\xB7\x9C\x04\x05\x4F\x8D\xE5\xF7", "a TVM params file"),
    SIGNATURE(0, "\xF7\xE5\x8D\x4F\x05\x04\x9C\xB7", "a byte-swapped (big-endian) TVM params file"),
    SIGNATURE(0, "\x3F\xA1\xB4\x96\xF0\x40\x5E\xDD", "a single TVM tensor"),
    SIGNATURE(0, "\x12\x01\0\0\0\0\0\0", "an MXNet params file"),
    SIGNATURE(0, "\x1D\x15\x14\x42\x2F\xDE\x25\xD2", "a Relay VM executable"),
    SIGNATURE(0, "version https://git-lfs", "a Git LFS pointer (run 'git lfs pull')"),
    SIGNATURE(0, "\177ELF", "an ELF library or object"),
    SIGNATURE(0, "\xCF\xFA\xED\xFE", "a macOS library or object"),
    SIGNATURE(0, "MZ\x90", "a Windows library or program"),
    SIGNATURE(0, "PK\x03\x04", "a zip archive, such as an .npz file"),
    SIGNATURE(0, "PK\x05\x06", "an empty zip archive"),
    SIGNATURE(0, "\x93NUMPY", "a NumPy .npy file"),
    SIGNATURE(0, "\x1F\x8B", "a gzip file"),
    SIGNATURE(0, "\x89PNG", "a PNG image"),
    SIGNATURE(0, "\xFF\xD8\xFF", "a JPEG image"),
    SIGNATURE(0, "\x89HDF", "an HDF5 (Keras) file"),
    SIGNATURE(0, "\xEE\xAA\x55\xFF", "a Sophgo bmodel"),
    SIGNATURE(0, "\x89PRT\r\n\x1A\n", "a packrt bundle"),
    SIGNATURE(0, "\x89PRT", "a packrt bundle that a text-mode transfer damaged"),
    SIGNATURE(4, "TFL3", "a TFLite model"),
    SIGNATURE(6, "\0\0{", "a safetensors file"),
    SIGNATURE(257, "ustar", "a tar archive"),
    SIGNATURE(0, "\xFF\xFE", "UTF-16 text (save it as UTF-8)"),
    SIGNATURE(0, "\xFE\xFF", "UTF-16 text (save it as UTF-8)"),
    SIGNATURE(0, "{\0", "UTF-16 text (save it as UTF-8)"),
    SIGNATURE(0, "\0{", "UTF-16 text (save it as UTF-8)"),
};

static const char *identify_text(const uint8_t *text, size_t size) {
  if (size >= 3 && memcmp(text, "\xEF\xBB\xBF", 3) == 0) {
    text += 3;
    size -= 3;
  }
  for (; size && *text && strchr(" \t\r\n", *text); size--) text++;
  if (!size) return "blank";
  if (*text == '<') return "an HTML or XML page, such as a failed download leaves";
  if (*text == '{') return "JSON, such as a graph";
  if (*text == '[') return "a JSON list";
  bool one_line = size < 1024;
  bool path_marks = false;
  for (size_t i = 0; i < size && i < 1024; i++) {
    if (text[i] < ' ' && (!text[i] || !strchr("\t\r\n", text[i])))
      return "binary data of an unknown kind";
    if (text[i] == '\n') one_line = false;
    if (strchr("./\\", text[i])) path_marks = true;
  }
  return one_line && path_marks ? "a path, where the file's contents belong" : "plain text";
}

const char *packrt_identify(const void *data, size_t size) {
  if (!data || !size) return "empty";
  const uint8_t *bytes = data;
  for (const signature *s = signatures; s < signatures + PACKRT_COUNT(signatures); s++) {
    if (prt_within(s->offset, s->length, size) &&
        memcmp(bytes + s->offset, s->bytes, s->length) == 0) {
      return s->description;
    }
  }
  // An ONNX model opens with its IR version, and then a field of text or its graph.
  if (size > 8 && bytes[0] == 0x08 && bytes[1] < 32 && bytes[2] &&
      strchr("\x12\x1A\x22\x28\x3A", bytes[2])) {
    return "an ONNX model";
  }
  return identify_text(bytes, size);
}
