#include "../loops/tables.h"
#include "recurrent.h"
#include "svdf.h"

packrt_status packrt_prepare_svdf_f32(const packrt_call *call, packrt_needs *needs) {
  PRT_SIGNATURE(types, PRT_FLOAT32, PRT_FLOAT32, PRT_FLOAT32, PRT_FLOAT32, PRT_FLOAT32, PRT_FLOAT32,
                PRT_FLOAT32);
  return prt_prepare_svdf(call, needs, types);
}

packrt_status packrt_op_svdf_f32(packrt_call *call) {
  if (prt_has_empty_output(call)) return PACKRT_OK;
  const prt_svdf size = prt_read_svdf(call);
  const int32_t rank = size.filters / size.units;
  const float *x = prt_data(call, PRT_SVDF_INPUT);
  const float *bias = prt_data(call, PRT_SVDF_BIAS);
  float *state = prt_data(call, prt_svdf_new_state(call));
  float *y = prt_data(call, prt_svdf_output(call));
  float *features = packrt_scratch_alloc(call, (size_t)size.filters * sizeof(float));
  if (!features) return PACKRT_NO_MEMORY;
  prt_age_svdf_state(call);
  for (int32_t batch = 0; batch < size.batches; batch++, x += size.depth) {
    const prt_conv product = prt_dense_f32(
        x, 1, size.depth, prt_data(call, PRT_SVDF_FEATURE_WEIGHTS), NULL, size.filters, features);
    PACKRT_TRY(prt_conv_run(call, prt_conv_f32_loops, &product));
    const float *weights = prt_data(call, PRT_SVDF_TIME_WEIGHTS);
    for (int32_t unit = 0; unit < size.units; unit++) {
      float total = bias[unit];
      for (int32_t part = 0; part < rank; part++, state += size.memory, weights += size.memory) {
        state[size.memory - 1] = features[unit * rank + part];
        float sum = 0;
        for (int32_t i = 0; i < size.memory; i++) sum += weights[i] * state[i];
        total += sum;
      }
      *y++ = total;
    }
  }
  packrt_scratch_free(call, features);
  return PACKRT_OK;
}
