// The end of an SSD detector: (offsets, scores, anchors, attributes, boxes, classes, scores,
// count). It decodes boxes, and keeps the best of those that overlap. Of equal scores, the first
// wins.
#include "../loops/elementary.h"
#include "args.h"

enum { OFFSETS, SCORES, ANCHORS, ATTRS, FOUND_BOXES, FOUND_CLASSES, FOUND_SCORES, FOUND_COUNT };
enum { SIDES = 4 };

// Each pair is (y, x).
typedef struct box {
  float low[2];
  float high[2];
} box;

typedef struct candidate {
  box bounds;
  float score;
  int32_t anchor;
} candidate;

typedef struct detector {
  prt_detection_attrs attrs;
  int32_t anchor_count;
  int32_t offset_columns;
  int32_t score_columns;
  const float *offsets;
  const float *scores;  // from the first class on, past any background
  const float *anchors;
  candidate *candidates;  // in the order of their anchors
  int32_t candidate_count;
  box *found_boxes;
  float *found_classes;
  float *found_scores;
} detector;

static float smaller(float a, float b) { return b < a ? b : a; }
static float larger(float a, float b) { return b > a ? b : a; }

static void add_candidate(detector *work, int32_t anchor, float score) {
  const float *offset = work->offsets + (ptrdiff_t)anchor * work->offset_columns;
  const float *prior = work->anchors + (ptrdiff_t)anchor * SIDES;
  const float *divisors = work->attrs.divisors;
  candidate *added = &work->candidates[work->candidate_count++];
  for (int axis = 0; axis < 2; axis++) {
    float centre = offset[axis] / divisors[axis] * prior[axis + 2] + prior[axis];
    float half = 0.5F * prt_exp(offset[axis + 2] / divisors[axis + 2]) * prior[axis + 2];
    added->bounds.low[axis] = centre - half;
    added->bounds.high[axis] = centre + half;
  }
  added->score = score;
  added->anchor = anchor;
}

static float area_of(const box *each) {
  return (each->high[0] - each->low[0]) * (each->high[1] - each->low[1]);
}

// The intersection over the union.
static float overlap_of(const box *a, const box *b) {
  if (area_of(a) <= 0 || area_of(b) <= 0) return 0;
  float shared = 1;
  for (int axis = 0; axis < 2; axis++)
    shared *= larger(smaller(a->high[axis], b->high[axis]) - larger(a->low[axis], b->low[axis]), 0);
  return shared / (area_of(a) + area_of(b) - shared);
}

// Removes the best candidate, and all that overlap it too much. There must be one.
static candidate take_best(detector *work) {
  candidate *all = work->candidates;
  int32_t at = 0;
  for (int32_t i = 1; i < work->candidate_count; i++) at = all[i].score > all[at].score ? i : at;
  const candidate best = all[at];
  int32_t kept = 0;
  for (int32_t i = 0; i < work->candidate_count; i++) {
    if (i != at && !(overlap_of(&best.bounds, &all[i].bounds) > work->attrs.most_overlap))
      all[kept++] = all[i];
  }
  work->candidate_count = kept;
  return best;
}

// Puts a detection among the `count` that start at `first`, which are in order of score and have
// room for `room`. Returns their new number.
static int32_t insert(const detector *work, int32_t first, int32_t count, int32_t room,
                      const box *bounds, int32_t label, float score) {
  int32_t at = first + count;
  for (; at > first && score > work->found_scores[at - 1]; at--) {
    if (at == first + room) continue;
    work->found_boxes[at] = work->found_boxes[at - 1];
    work->found_classes[at] = work->found_classes[at - 1];
    work->found_scores[at] = work->found_scores[at - 1];
  }
  if (at == first + room) return room;
  work->found_boxes[at] = *bounds;
  work->found_classes[at] = (float)label;
  work->found_scores[at] = score;
  return prt_min(count + 1, room);
}

static float largest(const float *values, int32_t count) {
  enum { LANES = 8 };
  float lanes[LANES];
  for (int lane = 0; lane < LANES; lane++) lanes[lane] = values[0];
  int32_t done = 0;
  for (; count - done >= LANES; done += LANES) {
    for (int lane = 0; lane < LANES; lane++) lanes[lane] = larger(lanes[lane], values[done + lane]);
  }
  float result = values[0];
  for (; done < count; done++) result = larger(result, values[done]);
  for (int lane = 0; lane < LANES; lane++) result = larger(result, lanes[lane]);
  return result;
}

// Boxes compete by their best class. Returns how many are kept.
static int32_t detect_among_all_classes(detector *work) {
  const prt_detection_attrs *attrs = &work->attrs;
  const int32_t labels = prt_min(attrs->classes_of_a_box, attrs->classes);
  for (int32_t anchor = 0; anchor < work->anchor_count; anchor++) {
    float score = largest(work->scores + (ptrdiff_t)anchor * work->score_columns, attrs->classes);
    if (score >= attrs->least_score) add_candidate(work, anchor, score);
  }
  int32_t found = 0;
  for (; found < attrs->most_boxes && work->candidate_count; found++) {
    const candidate best = take_best(work);
    const float *scores = work->scores + (ptrdiff_t)best.anchor * work->score_columns;
    for (int32_t label = 0, count = 0; label < attrs->classes; label++) {
      count = insert(work, found * attrs->classes_of_a_box, count, labels, &best.bounds, label,
                     scores[label]);
    }
  }
  return found;
}

// Boxes compete only within a class.
static int32_t detect_in_each_class(detector *work) {
  const prt_detection_attrs *attrs = &work->attrs;
  const int32_t room = attrs->most_boxes;
  int32_t found = 0;
  for (int32_t label = 0; room && label < attrs->classes; label++) {
    work->candidate_count = 0;
    for (int32_t anchor = 0; anchor < work->anchor_count; anchor++) {
      float score = work->scores[(ptrdiff_t)anchor * work->score_columns + label];
      if (score >= attrs->least_score && (found < room || score > work->found_scores[room - 1]))
        add_candidate(work, anchor, score);
    }
    for (int32_t left = prt_min(attrs->most_of_a_class, room); left && work->candidate_count;
         left--) {
      const candidate best = take_best(work);
      found = insert(work, 0, found, room, &best.bounds, label, best.score);
    }
  }
  return found;
}

static size_t scratch_bytes(const packrt_call *call) {
  return (size_t)prt_dim(call, SCORES, 0) * sizeof(candidate);
}

packrt_status packrt_prepare_detect_boxes_f32(const packrt_call *call, packrt_needs *needs) {
  enum { MOST_ANCHORS = 1 << 24 };
  PRT_SIGNATURE(types, PRT_FLOAT32, PRT_FLOAT32, PRT_FLOAT32, PRT_ATTRS, PRT_FLOAT32, PRT_FLOAT32,
                PRT_FLOAT32, PRT_FLOAT32);
  PACKRT_TRY(prt_check_tensors(call, types));
  PRT_REQUIRE_OUTPUTS(call, 1 + FOUND_COUNT - FOUND_BOXES);
  PRT_REQUIRE(call, PRT_HOLDS(call, ATTRS, prt_detection_attrs), "its attributes");
  PRT_REQUIRE(call, prt_arg(call, OFFSETS)->rank == 2 && prt_arg(call, SCORES)->rank == 2,
              "offsets and scores of rank 2");
  const prt_detection_attrs *attrs = prt_data(call, ATTRS);
  const int32_t anchors = prt_dim(call, SCORES, 0);
  const int32_t places = prt_elements(call, FOUND_SCORES);
  PRT_REQUIRE(call,
              anchors > 0 && anchors <= MOST_ANCHORS && prt_dim(call, OFFSETS, 0) == anchors &&
                  prt_dim(call, OFFSETS, 1) >= SIDES &&
                  prt_elements(call, ANCHORS) == anchors * SIDES && attrs->classes > 0 &&
                  attrs->classes <= prt_dim(call, SCORES, 1),
              "four offsets and a score for each class, for each anchor");
  PRT_REQUIRE(call,
              attrs->classes_of_a_box > 0 && attrs->most_of_a_class >= 0 &&
                  prt_is_product(places, 1, attrs->most_boxes, attrs->classes_of_a_box) &&
                  prt_is_product(prt_elements(call, FOUND_BOXES), 1, places, SIDES) &&
                  prt_elements(call, FOUND_CLASSES) == places &&
                  prt_elements(call, FOUND_COUNT) == 1,
              "outputs with a place for each detection");
  needs->scratch_bytes = scratch_bytes(call);
  return PACKRT_OK;
}

packrt_status packrt_op_detect_boxes_f32(packrt_call *call) {
  detector work = {.anchor_count = prt_dim(call, SCORES, 0),
                   .offset_columns = prt_dim(call, OFFSETS, 1),
                   .score_columns = prt_dim(call, SCORES, 1),
                   .offsets = prt_data(call, OFFSETS),
                   .scores = prt_data(call, SCORES),
                   .anchors = prt_data(call, ANCHORS),
                   .candidates = packrt_scratch_alloc(call, scratch_bytes(call)),
                   .found_boxes = prt_data(call, FOUND_BOXES),
                   .found_classes = prt_data(call, FOUND_CLASSES),
                   .found_scores = prt_data(call, FOUND_SCORES)};
  if (!work.candidates) return PACKRT_NO_MEMORY;
  memcpy(&work.attrs, prt_data(call, ATTRS), sizeof work.attrs);
  work.scores += work.score_columns - work.attrs.classes;
  for (int32_t output = FOUND_BOXES; output < FOUND_COUNT; output++) {
    float *values = prt_data(call, output);
    for (int32_t i = 0, count = prt_elements(call, output); i < count; i++) values[i] = 0;
  }
  const int32_t found =
      work.attrs.most_of_a_class ? detect_in_each_class(&work) : detect_among_all_classes(&work);
  *(float *)prt_data(call, FOUND_COUNT) = (float)found;
  packrt_scratch_free(call, work.candidates);
  return PACKRT_OK;
}
