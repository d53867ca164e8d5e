// Tells what a file is from its first bytes.
#ifndef PACKRT_IDENTIFY_H
#define PACKRT_IDENTIFY_H

#include "packrt/base.h"

PACKRT_BEGIN

// A phrase for a message, such as "a Git LFS pointer". The wording may change between releases.
const char *packrt_identify(const void *data, size_t size);

PACKRT_END

#endif
