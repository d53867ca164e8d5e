// The sort functions that TVM's kernels call back. All are stable, and a NaN counts as largest.
#include "../core/bytes.h"
#include "../core/error.h"
#include "../core/tensor.h"
#include "packrt/tvm.h"

// Keys compare as unsigned integers in the order asked for, and the index breaks ties.
typedef struct item {
  uint64_t key;
  size_t index;
} item;

typedef struct sort_job {
  const packrt_tensor *input;
  const packrt_tensor *values;   // optional
  const packrt_tensor *indices;  // optional
  const packrt_tensor *counts;   // optional: how many of each row take part
  int64_t axis;
  int64_t keep;  // below 1: all
  bool ascending;
} sort_job;

static uint8_t *element(const packrt_tensor *tensor, size_t index) {
  return (uint8_t *)tensor->data + (size_t)tensor->byte_offset + index * (tensor->dtype.bits / 8U);
}

static uint64_t load_bits(const packrt_tensor *tensor, size_t index) {
  uint64_t bits = 0;
  size_t width = tensor->dtype.bits / 8U;
  memcpy((uint8_t *)&bits + (PRT_BIG_ENDIAN ? 8 - width : 0), element(tensor, index), width);
  return bits;
}

static uint64_t ordered_key(packrt_dtype dtype, uint64_t bits) {
  uint64_t sign = (uint64_t)1 << (dtype.bits - 1);
  if (dtype.code == PACKRT_INT) return bits ^ sign;
  if (dtype.code != PACKRT_FLOAT && dtype.code != PACKRT_BFLOAT) return bits;
  int fraction_bits = dtype.code == PACKRT_BFLOAT ? 7
                      : dtype.bits == 16          ? 10
                      : dtype.bits == 32          ? 23
                                                  : 52;
  uint64_t magnitude = bits & (sign - 1);
  if (magnitude > sign - ((uint64_t)1 << fraction_bits)) return UINT64_MAX;
  return bits & sign ? sign - magnitude : sign + magnitude;
}

static void store_index(const packrt_tensor *tensor, size_t at, size_t index) {
  uint8_t *place = element(tensor, at);
  size_t width = tensor->dtype.bits / 8U;
  if (tensor->dtype.code != PACKRT_FLOAT) {
    uint64_t bits = index;
    memcpy(place, (uint8_t *)&bits + (PRT_BIG_ENDIAN ? 8 - width : 0), width);
  } else if (width == sizeof(float)) {
    memcpy(place, &(float){(float)index}, width);
  } else {
    memcpy(place, &(double){(double)index}, width);
  }
}

static bool before(const item *a, const item *b) {
  return a->key != b->key ? a->key < b->key : a->index < b->index;
}

static void sift_down(item *heap, size_t root, size_t count) {
  item sinking = heap[root];
  for (size_t child = 2 * root + 1; child < count; root = child, child = 2 * root + 1) {
    if (child + 1 < count && before(&heap[child], &heap[child + 1])) child++;
    if (!before(&sinking, &heap[child])) break;
    heap[root] = heap[child];
  }
  heap[root] = sinking;
}

static void heap_sort(item *items, size_t count) {
  for (size_t root = count / 2; root--;) sift_down(items, root, count);
  for (; count > 1; count--) {
    item largest = items[0];
    items[0] = items[count - 1];
    items[count - 1] = largest;
    sift_down(items, 0, count - 1);
  }
}

static bool is_sortable(const packrt_tensor *tensor) {
  packrt_dtype dtype = tensor->dtype;
  bool whole = dtype.bits == 8 || dtype.bits == 16 || dtype.bits == 32 || dtype.bits == 64;
  bool known = dtype.code <= PACKRT_UINT || dtype.code == PACKRT_BOOL ||
               (dtype.code == PACKRT_FLOAT && dtype.bits > 8) ||
               (dtype.code == PACKRT_BFLOAT && dtype.bits == 16);
  return whole && known && dtype.lanes == 1 && packrt_tensor_bytes(tensor) != SIZE_MAX &&
         packrt_tensor_is_compact(tensor);
}

static bool holds(const packrt_tensor *tensor, size_t elements) {
  return is_sortable(tensor) && packrt_tensor_elements(tensor) == elements;
}

static bool can_index(packrt_dtype dtype) {
  return dtype.code <= PACKRT_UINT || (dtype.code == PACKRT_FLOAT && dtype.bits >= 32);
}

// One row starts at `from` in the input and at `to` in the outputs, and steps by `stride`.
static void sort_row(const sort_job *job, item *items, size_t sorted, size_t kept, size_t from,
                     size_t to, size_t stride) {
  const packrt_tensor *input = job->input;
  for (size_t i = 0; i < sorted; i++) {
    uint64_t key = ordered_key(input->dtype, load_bits(input, from + i * stride));
    items[i] = (item){job->ascending ? key : ~key, i};
  }
  heap_sort(items, sorted);
  for (size_t i = 0; i < kept; i++) {
    size_t index = i < sorted ? items[i].index : i;
    if (job->indices) store_index(job->indices, to + i * stride, index);
    if (job->values)
      memcpy(element(job->values, to + i * stride), element(input, from + index * stride),
             input->dtype.bits / 8U);
  }
}

static packrt_status run_job(packrt_call *call, const sort_job *job) {
  const packrt_tensor *input = job->input;
  int64_t axis = job->axis < 0 ? job->axis + input->rank : job->axis;
  if (!is_sortable(input))
    return PACKRT_FAIL(call->error, PACKRT_UNSUPPORTED,
                       "the input is not a compact tensor of numbers");
  if (axis < 0 || axis >= input->rank) {
    return PACKRT_FAIL(call->error, PACKRT_MISMATCH, "axis %lld is outside rank %d",
                       (long long)job->axis, (int)input->rank);
  }
  size_t outer = 1;
  size_t inner = 1;
  for (int32_t i = 0; i < input->rank; i++) {
    if (i != axis) *(i < axis ? &outer : &inner) *= (size_t)input->shape[i];
  }
  size_t length = (size_t)input->shape[axis];
  size_t kept = job->keep < 1 || job->keep > input->shape[axis] ? length : (size_t)job->keep;
  size_t rows = outer * inner;
  if ((job->values &&
       !(holds(job->values, rows * kept) && prt_same_dtype(job->values->dtype, input->dtype))) ||
      (job->indices && !(holds(job->indices, rows * kept) && can_index(job->indices->dtype))) ||
      (job->counts && !(holds(job->counts, rows) && job->counts->dtype.code == PACKRT_INT &&
                        job->counts->dtype.bits == 32))) {
    return PACKRT_FAIL(call->error, PACKRT_MISMATCH,
                       "an output or the counts have the wrong size or type");
  }
  item *items = packrt_scratch_alloc(call, prt_multiply(length, sizeof(item)));
  if (!items) return PACKRT_NO_MEMORY;
  for (size_t row = 0; row < rows; row++) {
    size_t sorted = length;
    if (job->counts) {
      int32_t count = (int32_t)load_bits(job->counts, row);
      if (count < 0 || (size_t)count < length) sorted = count < 0 ? 0 : (size_t)count;
    }
    size_t block = row / inner * inner;
    sort_row(job, items, sorted, kept, block * length + row % inner, block * kept + row % inner,
             inner);
  }
  packrt_scratch_free(call, items);
  return PACKRT_OK;
}

static packrt_status sort_whole(packrt_call *call, bool indices) {
  PACKRT_TRY(packrt_check_args(call, "ttib"));
  const packrt_value *args = call->args;
  sort_job job = {
      .input = args[0].as.tensor, .axis = args[2].as.integer, .ascending = args[3].as.integer != 0};
  *(indices ? &job.indices : &job.values) = args[1].as.tensor;
  return run_job(call, &job);
}

static packrt_status sort(packrt_call *call) { return sort_whole(call, false); }
static packrt_status argsort(packrt_call *call) { return sort_whole(call, true); }

static packrt_status argsort_nms(packrt_call *call) {
  PACKRT_TRY(packrt_check_args(call, "tttib"));
  const packrt_value *args = call->args;
  return run_job(call, &(sort_job){.input = args[0].as.tensor,
                                   .counts = args[1].as.tensor,
                                   .indices = args[2].as.tensor,
                                   .axis = args[3].as.integer,
                                   .ascending = args[4].as.integer != 0});
}

static packrt_status topk(packrt_call *call) {
  bool both = call->count > 6;
  PACKRT_TRY(packrt_check_args(call, both ? "tttiisb" : "ttiisb"));
  const packrt_value *args = call->args;
  const packrt_value *options = args + call->count - 4;
  sort_job job = {.input = args[0].as.tensor,
                  .keep = options[0].as.integer,
                  .axis = options[1].as.integer,
                  .ascending = options[3].as.integer != 0};
  const char *wanted = options[2].as.string;
  if (strcmp(wanted, both ? "both" : "values") == 0) {
    job.values = args[1].as.tensor;
    if (both) job.indices = args[2].as.tensor;
  } else if (!both && strcmp(wanted, "indices") == 0) {
    job.indices = args[1].as.tensor;
  } else {
    return PACKRT_FAIL(call->error, PACKRT_MISMATCH, "'%s' is not a kind of result with %d outputs",
                       wanted, both + 1);
  }
  return run_job(call, &job);
}

packrt_table packrt_sort_table(const packrt_table *next) {
  static const packrt_function functions[] = {
      PACKRT_FUNCTION("tvm.contrib.sort.sort", sort, NULL, NULL),
      PACKRT_FUNCTION("tvm.contrib.sort.argsort", argsort, NULL, NULL),
      PACKRT_FUNCTION("tvm.contrib.sort.argsort_nms", argsort_nms, NULL, NULL),
      PACKRT_FUNCTION("tvm.contrib.sort.topk", topk, NULL, NULL),
  };
  return (packrt_table)PACKRT_TABLE(functions, next);
}
