// The loops of one `extreme` kernel. extreme.c includes this once for each type, with:
//   NAMED(name)          the name with the type's suffix
//   ELEMENT, LOWEST      the type, and what a maximum starts from, which may depend on `attrs`
//   ORDERED(x, factor)   x if the factor is 1, and if it is -1 a value in the opposite order

static inline ELEMENT NAMED(larger)(ELEMENT best, ELEMENT x) { return x > best ? x : best; }

static ELEMENT NAMED(row_extreme)(const ELEMENT *row, int32_t length, ELEMENT factor,
                                  ELEMENT start) {
  // Several maxima at once, so that this is vectorised.
  enum { LANES = 64 / sizeof(ELEMENT) };
  ELEMENT best = start;
  int32_t k = 0;
  if (length >= 2 * LANES) {
    ELEMENT lanes[LANES];
    for (int32_t i = 0; i < LANES; i++) lanes[i] = start;
    for (; k <= length - LANES; k += LANES) {
      PRT_KEEP_AS_LOOP
      for (int32_t i = 0; i < LANES; i++)
        lanes[i] = NAMED(larger)(lanes[i], ORDERED(row[k + i], factor));
    }
    for (int32_t i = 0; i < LANES; i++) best = NAMED(larger)(best, lanes[i]);
  }
  for (; k < length; k++) best = NAMED(larger)(best, ORDERED(row[k], factor));
  return ORDERED(best, factor);
}

static void NAMED(extreme_values)(ELEMENT *output, const ELEMENT *input, prt_middle_axis axis,
                                  ELEMENT factor, ELEMENT start) {
  for (int32_t outer = 0; outer < axis.outer; outer++, output += axis.inner) {
    if (axis.inner == 1) {
      *output = NAMED(row_extreme)(input, axis.length, factor, start);
      input += axis.length;
      continue;
    }
    for (int32_t i = 0; i < axis.inner; i++) output[i] = start;
    for (int32_t k = 0; k < axis.length; k++, input += axis.inner) {
      for (int32_t i = 0; i < axis.inner; i++)
        output[i] = NAMED(larger)(output[i], ORDERED(input[i], factor));
    }
    for (int32_t i = 0; i < axis.inner; i++) output[i] = ORDERED(output[i], factor);
  }
}

// Of equal values, the one that the search meets first.
static int32_t NAMED(extreme_index)(const ELEMENT *column, prt_middle_axis axis, ELEMENT factor,
                                    bool backwards) {
  int32_t k = backwards ? axis.length - 1 : 0;
  int32_t index = k;
  ELEMENT best = ORDERED(column[k * axis.inner], factor);
  for (int32_t left = axis.length - 1; left; left--) {
    k += backwards ? -1 : 1;
    ELEMENT x = ORDERED(column[k * axis.inner], factor);
    index = x > best ? k : index;
    best = NAMED(larger)(best, x);
  }
  return index;
}

static void NAMED(extreme)(const packrt_call *call, const prt_extreme_attrs *attrs) {
  if (prt_has_empty_output(call)) return;
  const ELEMENT *input = prt_data(call, PRT_AXIS_INPUT);
  const packrt_tensor *output = prt_arg(call, PRT_AXIS_OUTPUT);
  prt_middle_axis axis = attrs->axis;
  ELEMENT factor = attrs->smallest ? -1 : 1;
  if (attrs->kind == PRT_EXTREME_VALUE) {
    NAMED(extreme_values)(output->data, input, axis, factor, LOWEST);
    return;
  }
  bool backwards = attrs->kind == PRT_EXTREME_LAST_INDEX;
  for (int32_t at = 0; at < axis.outer * axis.inner; at++) {
    const ELEMENT *column = input + prt_column_start(axis, at);
    prt_store_integer(output, at, NAMED(extreme_index)(column, axis, factor, backwards));
  }
}

#undef NAMED
#undef ELEMENT
#undef LOWEST
