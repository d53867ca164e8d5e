// Choosing a stage by its input shapes, and padding and trimming tensors for a dynamic one.
#include "../core/error.h"
#include "../core/executor.h"
#include "../core/tensor.h"
#include "bundle.h"

typedef struct stage_axes {
  const packrt_model *model;
  const prt_dynamic_axis *axes;
  size_t count;
} stage_axes;

static stage_axes axes_of(const packrt_bundle *bundle, uint32_t stage, const packrt_model *model) {
  packrt_bytes part = {NULL, 0};
  if (stage < bundle->stage_count) part = prt_part(bundle, stage, PRT_PART_AXES);
  return (stage_axes){model, part.data, part.size / sizeof(prt_dynamic_axis)};
}

static const prt_dynamic_axis *find_axis(const stage_axes *stage, uint32_t port, int32_t axis) {
  for (size_t i = 0; i < stage->count; i++) {
    if (prt_le32(stage->axes[i].port) == port && stage->axes[i].axis == axis)
      return &stage->axes[i];
  }
  return NULL;
}

// The length of a dynamic axis that is `full` long in the stage. It shrinks in proportion to the
// first input axis with its symbol, rounding up.
static int64_t length_for(const stage_axes *stage, const packrt_tensor *inputs, uint8_t symbol,
                          int64_t full) {
  for (size_t i = 0; i < stage->count; i++) {
    const prt_dynamic_axis *source = &stage->axes[i];
    uint32_t port = prt_le32(source->port);
    packrt_tensor_info info;
    if (source->symbol != symbol ||
        !packrt_model_tensor(stage->model, PACKRT_INPUTS, port, &info) ||
        source->axis >= inputs[port].rank)
      continue;
    int64_t planned = packrt_tensor_dim(&info, source->axis);
    int64_t given = inputs[port].shape[source->axis];
    int64_t product;
    if (given < 0 || given >= planned || __builtin_mul_overflow(full, given, &product)) break;
    return product / planned + (product % planned != 0);
  }
  return full;
}

// The stage's input bytes if it takes these shapes, or SIZE_MAX.
static size_t fit(const stage_axes *stage, const packrt_tensor *inputs, size_t count) {
  if (count != packrt_model_count(stage->model, PACKRT_INPUTS)) return SIZE_MAX;
  size_t bytes = 0;
  packrt_tensor_info info;
  for (uint32_t port = 0; packrt_model_tensor(stage->model, PACKRT_INPUTS, port, &info); port++) {
    if (inputs[port].rank != info.rank) return SIZE_MAX;
    for (int32_t axis = 0; axis < info.rank; axis++) {
      const prt_dynamic_axis *dynamic = find_axis(stage, port, axis);
      int64_t wanted = packrt_tensor_dim(&info, axis);
      if (dynamic) wanted = length_for(stage, inputs, dynamic->symbol, wanted);
      if (inputs[port].shape[axis] != wanted) return SIZE_MAX;
    }
    bytes = prt_add(bytes, info.bytes);
  }
  return bytes;
}

static const char *network_of(const packrt_bundle *bundle, uint32_t stage) {
  return prt_part(bundle, stage, PRT_PART_NETWORK).data;
}

static bool same_network(const packrt_bundle *bundle, uint32_t a, uint32_t b) {
  return b < bundle->stage_count && strcmp(network_of(bundle, a), network_of(bundle, b)) == 0;
}

// Whether every network but the first is a signature that came along with it.
static bool has_one_model(const packrt_bundle *bundle) {
  for (uint32_t i = 1; i < bundle->stage_count; i++) {
    if (!same_network(bundle, 0, i) && !prt_part(bundle, i, PRT_PART_SIGNATURE).size) return false;
  }
  return true;
}

packrt_status packrt_bundle_find(const packrt_bundle *bundle, const char *network, uint32_t *stage,
                                 packrt_error *error) {
  for (*stage = 0; *stage < bundle->stage_count; ++*stage) {
    if (network ? strcmp(network_of(bundle, *stage), network) == 0 : has_one_model(bundle))
      return PACKRT_OK;
  }
  if (network) {
    (void)PACKRT_FAIL(error, PACKRT_NOT_FOUND, "no network is named '%s'; the bundle has", network);
  } else {
    (void)PACKRT_FAIL(error, PACKRT_NOT_FOUND, "name a network; the bundle has");
  }
  for (uint32_t i = 0; PRT_MESSAGES && i < bundle->stage_count; i++) {
    if (!i || !same_network(bundle, i - 1, i))
      PACKRT_NOTE(error, "%s '%s'", i ? "," : "", network_of(bundle, i));
  }
  return PACKRT_NOT_FOUND;
}

static void append_given(const packrt_tensor *inputs, size_t count, packrt_error *error) {
  for (size_t i = 0; i < count; i++) {
    PACKRT_NOTE(error, "%s[", i ? ", " : "");
    for (int32_t axis = 0; axis < inputs[i].rank; axis++)
      PACKRT_NOTE(error, "%s%lld", axis ? ", " : "", (long long)inputs[i].shape[axis]);
    PACKRT_NOTE(error, "]");
  }
}

static void append_stage(const stage_axes *stage, packrt_error *error) {
  packrt_tensor_info info;
  for (uint32_t port = 0; packrt_model_tensor(stage->model, PACKRT_INPUTS, port, &info); port++) {
    PACKRT_NOTE(error, "%s'%s' [", port ? ", " : "", info.name);
    for (int32_t axis = 0; axis < info.rank; axis++) {
      PACKRT_NOTE(error, "%s%s%lld", axis ? ", " : "", find_axis(stage, port, axis) ? "up to " : "",
                  (long long)packrt_tensor_dim(&info, axis));
    }
    PACKRT_NOTE(error, "]");
  }
}

packrt_status packrt_bundle_select(const packrt_bundle *bundle, const char *network,
                                   const packrt_tensor *inputs, size_t count, uint32_t *stage,
                                   packrt_error *error) {
  uint32_t first;
  PACKRT_TRY(packrt_bundle_find(bundle, network, &first, error));
  packrt_model model;
  size_t least = SIZE_MAX;
  for (uint32_t i = first; same_network(bundle, first, i); i++) {
    PACKRT_TRY(packrt_bundle_load(bundle, i, &model, error));
    stage_axes axes = axes_of(bundle, i, &model);
    size_t bytes = fit(&axes, inputs, count);
    if (bytes >= least) continue;
    least = bytes;
    *stage = i;
  }
  if (least != SIZE_MAX) return PACKRT_OK;
  (void)PACKRT_FAIL(error, PACKRT_MISMATCH, "no stage of '%s' takes ", network_of(bundle, first));
  if (PRT_MESSAGES) append_given(inputs, count, error);
  for (uint32_t i = first; PRT_MESSAGES && same_network(bundle, first, i); i++) {
    packrt_bundle_load(bundle, i, &model, NULL);
    stage_axes axes = axes_of(bundle, i, &model);
    PACKRT_NOTE(error, "; stage %u takes ", (unsigned)(i - first));
    append_stage(&axes, error);
  }
  return PACKRT_MISMATCH;
}

// Copies between a tensor and the corner of a larger one where every index is lowest.
static void copy_corner(const packrt_tensor *small, const packrt_tensor *large, bool to_large) {
  size_t bytes = packrt_tensor_bytes(small);
  size_t run = prt_element_bytes(small->dtype);
  int32_t outer_rank = small->rank;
  for (bool whole = true; whole && outer_rank; outer_rank--) {
    whole = small->shape[outer_rank - 1] == large->shape[outer_rank - 1];
    run *= (size_t)small->shape[outer_rank - 1];
  }
  if (!bytes) return;
  size_t large_run = packrt_tensor_bytes(large);
  for (int32_t axis = 0; axis < outer_rank; axis++) large_run /= (size_t)large->shape[axis];
  for (size_t index = 0; index < bytes / run; index++) {
    size_t offset = 0;
    size_t stride = large_run;
    size_t rest = index;
    for (int32_t axis = outer_rank - 1; axis >= 0; axis--) {
      offset += rest % (size_t)small->shape[axis] * stride;
      rest /= (size_t)small->shape[axis];
      stride *= (size_t)large->shape[axis];
    }
    uint8_t *in_small = (uint8_t *)small->data + (size_t)small->byte_offset + index * run;
    uint8_t *in_large = (uint8_t *)large->data + offset;
    memmove(to_large ? in_large : in_small, to_large ? in_small : in_large, run);
  }
}

static packrt_status pad_input(const stage_axes *stage, packrt_executor *executor, uint32_t port,
                               const packrt_tensor *given, packrt_error *error) {
  packrt_tensor_info info;
  packrt_model_tensor(stage->model, PACKRT_INPUTS, port, &info);
  const prt_dynamic_axis *shorter = NULL;
  for (int32_t axis = 0; axis < info.rank; axis++) {
    if (given->shape[axis] != packrt_tensor_dim(&info, axis))
      shorter = find_axis(stage, port, axis);
  }
  if (!shorter) return packrt_set_input_tensor(executor, port, given, error);
  packrt_tensor wanted = {.rank = given->rank, .dtype = info.dtype, .shape = given->shape};
  PACKRT_TRY(prt_check_same(&wanted, given, info.name, error));
  if (info.device != PACKRT_DEVICE_CPU)
    return PACKRT_FAIL(error, PACKRT_UNSUPPORTED, "'%s' is on a device, and cannot be padded",
                       info.name);
  if (!given->data && packrt_tensor_bytes(given))
    return PACKRT_FAIL(error, PACKRT_MISMATCH, "'%s' has no data", info.name);
  packrt_tensor place;
  PACKRT_TRY(packrt_input_buffer(executor, port, &place, error));
  memset(place.data, shorter->fill, info.bytes);
  copy_corner(given, &place, true);
  return PACKRT_OK;
}

packrt_status packrt_bundle_set_inputs(const packrt_bundle *bundle, uint32_t stage,
                                       packrt_executor *executor, const packrt_tensor *inputs,
                                       size_t count, packrt_error *error) {
  PACKRT_TRY(prt_check_ready(executor, true, error));
  stage_axes axes = axes_of(bundle, stage, executor->model);
  if (fit(&axes, inputs, count) == SIZE_MAX) {
    (void)PACKRT_FAIL(error, PACKRT_MISMATCH, "the stage takes ");
    if (PRT_MESSAGES) {
      append_stage(&axes, error);
      PACKRT_NOTE(error, ", not ");
      append_given(inputs, count, error);
    }
    return PACKRT_MISMATCH;
  }
  for (uint32_t port = 0; port < count; port++)
    PACKRT_TRY(pad_input(&axes, executor, port, &inputs[port], error));
  return PACKRT_OK;
}

packrt_status packrt_bundle_read_output(const packrt_bundle *bundle, uint32_t stage,
                                        const packrt_executor *executor,
                                        const packrt_tensor *inputs, uint32_t index, void *buffer,
                                        size_t size, packrt_trimmed *output, packrt_error *error) {
  packrt_tensor whole;
  PACKRT_TRY(packrt_get_output(executor, index, &whole, error));
  stage_axes axes = axes_of(bundle, stage, executor->model);
  uint32_t port = packrt_model_count(executor->model, PACKRT_INPUTS) + index;
  for (int32_t axis = 0; axis < whole.rank; axis++) {
    const prt_dynamic_axis *dynamic = find_axis(&axes, port, axis);
    output->shape[axis] =
        dynamic ? length_for(&axes, inputs, dynamic->symbol, whole.shape[axis]) : whole.shape[axis];
  }
  output->tensor = whole;
  output->tensor.shape = output->shape;
  output->tensor.data = buffer;
  if (!buffer) return PACKRT_OK;
  if (whole.device.type != PACKRT_DEVICE_CPU)
    return PACKRT_FAIL(error, PACKRT_UNSUPPORTED, "output %u is on a device, and cannot be trimmed",
                       (unsigned)index);
  PACKRT_TRY(prt_check_memory(buffer, size, packrt_tensor_bytes(&output->tensor), error));
  copy_corner(&output->tensor, &whole, false);
  return PACKRT_OK;
}
