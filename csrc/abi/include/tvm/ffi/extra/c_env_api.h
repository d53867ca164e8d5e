// Stands in for the tvm-ffi header of this name.
#include "../c_api.h"
