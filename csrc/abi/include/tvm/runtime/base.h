// Stands in for the TVM header of this name.
#include "../../packrt_tvm_types.h"
