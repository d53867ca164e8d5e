// What `packrt update` tells a device about a stage, beyond its plan. The metadata starts with
// {"device":" and then has words of 8 hexadecimal digits, which spares the device a JSON parser.
#ifndef PRT_UPDATE_NOTES_H
#define PRT_UPDATE_NOTES_H

#include "exported.h"

// The checksum of the compiled kernels, and then each port's scale, as a float, and zero point.
enum { PRT_NOTE_KERNELS, PRT_NOTE_PORTS };

// False if the metadata has no such word.
bool prt_read_note(const packrt_bundle *bundle, uint32_t stage, uint32_t index, uint32_t *word);
bool prt_read_quantization(const packrt_bundle *bundle, uint32_t stage, uint32_t port,
                           packrt_quantization *quantization);

#endif
