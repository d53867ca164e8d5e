// Accepting an update. The checks use neither the arena nor the executor, so the model that is
// running is not disturbed.
#include "../core/error.h"
#include "../core/executor.h"
#include "../core/tensor.h"
#include "../format/bundle.h"
#include "update_notes.h"

static bool same_ports(const packrt_model *a, const packrt_model *b, packrt_list list) {
  if (a->counts[list] != b->counts[list]) return false;
  for (uint32_t i = 0; i < a->counts[list]; i++) {
    packrt_tensor_info one;
    packrt_tensor_info other;
    if (!packrt_model_tensor(a, list, i, &one) || !packrt_model_tensor(b, list, i, &other) ||
        !prt_same_dtype(one.dtype, other.dtype) || one.rank != other.rank ||
        memcmp(one.stored_shape, other.stored_shape, (size_t)one.rank * sizeof(int64_t)) != 0)
      return false;
  }
  return true;
}

static packrt_status load_matching_stage(const prt_update_rules *rules, const packrt_bundle *bundle,
                                         uint32_t *stage, packrt_model *model,
                                         packrt_error *error) {
  bool has_network = false;
  for (*stage = 0; *stage < bundle->stage_count; ++*stage) {
    if (!prt_same_text(prt_part(bundle, *stage, PRT_PART_NETWORK).data, rules->network)) continue;
    has_network = true;
    PACKRT_TRY(packrt_bundle_load(bundle, *stage, model, error));
    if (same_ports(model, rules->built_in, PACKRT_INPUTS) &&
        same_ports(model, rules->built_in, PACKRT_OUTPUTS))
      return PACKRT_OK;
  }
  if (!has_network)
    return PACKRT_FAIL(error, PACKRT_NOT_FOUND, "the update has no network '%s'", rules->network);
  return PACKRT_FAIL(error, PACKRT_MISMATCH,
                     "the update's inputs or outputs have other types or shapes");
}

static packrt_status check_notes(const prt_update_rules *rules, const packrt_bundle *bundle,
                                 uint32_t stage, packrt_error *error) {
  const uint32_t *counts = rules->built_in->counts;
  for (uint32_t i = 0; rules->ports && i < counts[PACKRT_INPUTS] + counts[PACKRT_OUTPUTS]; i++) {
    packrt_quantization port = rules->ports[i];
    if (port.lowest == port.highest) continue;
    if (!prt_read_quantization(bundle, stage, i, &port) || !(port.scale > 0) ||
        !__builtin_isfinite(port.scale) || port.zero_point < port.lowest ||
        port.zero_point > port.highest) {
      return PACKRT_FAIL(error, PACKRT_MISMATCH,
                         "the update lacks its quantization: pack it with `packrt update`");
    }
  }
  uint32_t kernels;
  if (!prt_read_note(bundle, stage, PRT_NOTE_KERNELS, &kernels)) kernels = 0;
  if (kernels == rules->compiled_kernels) return PACKRT_OK;
  return PACKRT_FAIL(error, PACKRT_MISMATCH,
                     "the update was not packed for these compiled kernels");
}

static packrt_status check_room(const char *what, size_t need, size_t room, packrt_error *error) {
  if (need <= room) return PACKRT_OK;
  return PRT_FAIL_SIZES(error, PACKRT_NO_MEMORY, need, room,
                        "the update needs %zu bytes of %s, and the firmware has %zu", need, what,
                        room);
}

static packrt_status check_arena(const prt_update_rules *rules, const packrt_model *model,
                                 packrt_error *error) {
  const packrt_model *built_in = rules->built_in;
  if (model->alignment > built_in->alignment ||
      model->flags & ~built_in->flags & PRT_PLAN_REUSES_INPUTS) {
    return PACKRT_FAIL(error, PACKRT_MISMATCH,
                       "the update is aligned further than the export, or overwrites its inputs");
  }
  PACKRT_TRY(prt_check_parts(model, error));
  size_t variables = model->variable_bytes;
  if (rules->shares_variables) {
    PACKRT_TRY(check_room("variables", variables, built_in->variable_bytes, error));
    variables = built_in->variable_bytes;
  }
  const size_t working = packrt_executor_bytes(model, NULL) - model->variable_bytes;
  PACKRT_TRY(check_room("arena", prt_add(working, variables), rules->arena_bytes, error));
  if (!rules->fast_bytes) return PACKRT_OK;
  const size_t fast = prt_fast_part_bytes(model);
  PACKRT_TRY(check_room("fast RAM", fast, rules->fast_bytes, error));
  if (!rules->shares_variables && variables <= rules->fast_bytes - fast) variables = 0;
  return check_room("slow RAM", prt_add(prt_slow_part_bytes(model), variables), rules->slow_bytes,
                    error);
}

// Start-up finds the kernels and their loops, and has each check its arguments. With the variables
// apart it writes only its bookkeeping, so the tensors need no memory.
static packrt_status try_starting(const prt_update_rules *rules, const packrt_model *model,
                                  packrt_error *error) {
  const size_t tensors = (size_t)prt_le64(prt_arena_at(model, 0)->bytes);
  PACKRT_TRY(check_room("bookkeeping", packrt_executor_bytes(model, NULL) - tensors,
                        rules->trial_bytes, error));
  const packrt_executor_options options = {
      .functions = rules->functions,
      .variables = prt_align_pointer(rules->trial_memory, model->alignment),
      .variable_bytes = model->variable_bytes};
  packrt_executor trial;
  return packrt_executor_init(&trial, model, &options, rules->trial_memory,
                              packrt_executor_bytes(model, &options), error);
}

static packrt_status check_update(const prt_update_rules *rules, const void *data, size_t size,
                                  packrt_update *update, packrt_error *error) {
  packrt_bundle bundle;
  PACKRT_TRY(packrt_bundle_open(&bundle, data, size, error));
  PACKRT_TRY(packrt_bundle_verify(&bundle, error));
  if (!prt_same_text(bundle.target, rules->target)) {
    return PACKRT_FAIL(error, PACKRT_UNSUPPORTED, "the update is for %s, but the export is for %s",
                       bundle.target, rules->target);
  }
  bundle.ignore_target = true;
  uint32_t stage;
  PACKRT_TRY(load_matching_stage(rules, &bundle, &stage, &update->model, error));
  PACKRT_TRY(check_notes(rules, &bundle, stage, error));
  PACKRT_TRY(check_arena(rules, &update->model, error));
  update->accepted_for = rules->functions;
  update->id = packrt_bundle_id(&bundle);
  return try_starting(rules, &update->model, error);
}

packrt_status prt_accept_update(const prt_update_rules *rules, packrt_update *update,
                                const void *data, size_t size, packrt_error *error) {
  packrt_update checked;
  const packrt_status status = check_update(rules, data, size, &checked, error);
  if (status == PACKRT_OK) {
    *update = checked;
  } else if (update->model.bundle == data) {
    // What was accepted at this address is no longer there.
    memset(update, 0, sizeof *update);
  }
  return status;
}

packrt_status prt_load_update(const packrt_update *update, const packrt_table *functions,
                              packrt_model *model, packrt_error *error) {
  if (update->accepted_for != functions)
    return PACKRT_FAIL(error, PACKRT_MISMATCH, "the update was accepted for another model");
  if (prt_le32(((const prt_bundle_header *)update->model.bundle)->checksum) != update->id)
    return PACKRT_FAIL(error, PACKRT_MALFORMED, "the update was overwritten after it was accepted");
  *model = update->model;
  return PACKRT_OK;
}

uint32_t packrt_update_id(const packrt_update *update) { return update->id; }
