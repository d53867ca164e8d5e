// The attributes of the built-in kernels: the one definition, for C and for Python.
//
// A kernel takes its attributes as a constant int32 tensor that holds one of these structs. Python
// fills them by field name, through bindings that are made from this file, so it may hold only
// plain declarations. Stored bundles hold these bytes: never move or renumber anything.
#ifndef PRT_ATTRIBUTES_H
#define PRT_ATTRIBUTES_H

#include <stdint.h>

// ---- Parts that several kernels share

// The real factor multiplier * 2^(shift - 31), with a multiplier from 0 and a shift from -31 to 30.
typedef struct prt_scale {
  int32_t multiplier;
  int32_t shift;
} prt_scale;

// Where an int8 result goes after scaling: plus the zero point, then between the bounds.
typedef struct prt_range_s8 {
  int32_t zero_point;
  int32_t low;
  int32_t high;
} prt_range_s8;

typedef struct prt_range_f32 {
  float low;
  float high;
} prt_range_f32;

typedef struct prt_bounds {
  int32_t low;
  int32_t high;
} prt_bounds;

// One of the nested loops of a walk over two tensors: see ops/walk.h.
typedef struct prt_walk_loop {
  int32_t length;
  int32_t strides[2];
} prt_walk_loop;

// ---- Convolutions and matrix products

// Each pair is (height, width).
typedef struct prt_conv_geometry {
  int32_t strides[2];
  int32_t dilations[2];
  int32_t padding[2];  // before the input; the output's size implies the rest
  int32_t groups;
} prt_conv_geometry;

typedef struct prt_conv_s8_attrs {
  prt_conv_geometry geometry;
  int32_t input_zero_point;
  int32_t weight_zero_point;
  prt_range_s8 range;
} prt_conv_s8_attrs;

typedef struct prt_conv_s16_attrs {
  prt_conv_geometry geometry;
  prt_bounds bounds;
} prt_conv_s16_attrs;

typedef struct prt_narrow_sums_attrs {
  prt_bounds bounds;
} prt_narrow_sums_attrs;

typedef struct prt_conv_f32_attrs {
  prt_conv_geometry geometry;
  prt_range_f32 bounds;
} prt_conv_f32_attrs;

typedef struct prt_conv_f32_compact_attrs {
  prt_conv_geometry geometry;
  prt_range_f32 bounds;
  int32_t weight_zero_point;  // for int8 weights
} prt_conv_f32_compact_attrs;

typedef struct prt_matmul_s8_attrs {
  int32_t a_zero_point;
  int32_t b_zero_point;
  prt_scale scale;  // unused if the output is the int32 sums
  prt_range_s8 range;
} prt_matmul_s8_attrs;

typedef struct prt_matmul_s16_attrs {
  prt_scale scale;  // unused if the output is the int64 sums
  prt_bounds bounds;
} prt_matmul_s16_attrs;

typedef struct prt_softmax_s16_attrs {
  prt_scale scale;  // from the input's steps to those of the table of exponentials
} prt_softmax_s16_attrs;

// ---- Chains of layers that run row by row

// A chain's program is this, the offset of each kernel's name in the chain's bytes, and then the
// passes, the steps and the views.
typedef struct prt_chain_attrs {
  int32_t kernels;
  int32_t passes;
  int32_t steps;
  int32_t views;
  int32_t buffer_bytes;
} prt_chain_attrs;

// Runs the next `steps` steps, `times` times over.
typedef struct prt_chain_pass {
  int32_t steps;
  int32_t times;
} prt_chain_pass;

enum { PRT_CHAIN_MOVE = -1, PRT_CHAIN_BUFFERS = -1, PRT_CHAIN_MOST_ARGS = 6 };

// A call whose last argument is its output.
typedef struct prt_chain_step {
  int32_t kernel;          // or PRT_CHAIN_MOVE, which copies one view to another
  int32_t scratch_offset;  // in the buffers
  int32_t scratch_bytes;
  int32_t layer;  // for a host: which of the model's calls it writes a band of, or -1
  int32_t count;
  int32_t views[6];
} prt_chain_step;

typedef struct prt_chain_view {
  int32_t source;   // the position of one of the chain's arguments, or PRT_CHAIN_BUFFERS
  int32_t offset;   // in bytes
  int32_t advance;  // of the offset, each time that the pass repeats
  int32_t type;     // 256 * the code of its elements + their bits
  int32_t rank;
  int32_t shape;  // where it starts in the chain's shapes
} prt_chain_view;

typedef struct prt_accumulate_attrs {
  int32_t starts;  // whether the sums start from 0
} prt_accumulate_attrs;

typedef struct prt_average_s8_attrs {
  int32_t count;
  prt_range_s8 range;
} prt_average_s8_attrs;

typedef struct prt_average_f32_attrs {
  int32_t count;
  prt_range_f32 bounds;
} prt_average_f32_attrs;

// ---- Recurrent layers

typedef struct prt_sequence_order {
  int32_t time_major;  // x is [steps, batches, depth], or else [batches, steps, depth]
  int32_t reverse;     // from the last step to the first
} prt_sequence_order;

typedef enum prt_rnn_kind { PRT_RNN_TANH, PRT_RNN_LOGISTIC, PRT_RNN_RELU } prt_rnn_kind;

typedef struct prt_recurrent_f32_attrs {
  prt_sequence_order order;
  float clip;                   // if positive, the largest magnitude of a gate's sum
  float cell_clip;              // the same for an LSTM's cell
  int32_t linear_before_reset;  // for a GRU: the reset gate applies after the recurrent product
  int32_t activation;           // a prt_rnn_kind, for rnn_f32
} prt_recurrent_f32_attrs;

typedef struct prt_lstm_integer_attrs {
  prt_sequence_order order;
  int32_t input_zero_point;
  int32_t hidden_zero_point;
  // For each gate, from a product with its weights to steps of 2^-12.
  prt_scale input_scales[4];
  prt_scale recurrent_scales[4];
  // From steps of 2^-30.
  prt_scale to_cell;
  prt_scale to_hidden;
  int32_t cell_fraction_bits;  // the cell is in steps of 2^-this, from 0 to 30
  prt_bounds cell;
} prt_lstm_integer_attrs;

typedef struct prt_svdf_s8_attrs {
  int32_t input_zero_point;
  int32_t state_zero_point;
  prt_scale to_state;   // from the product with the feature weights
  prt_scale to_output;  // from the product with the time weights
  prt_range_s8 range;
} prt_svdf_s8_attrs;

// ---- Detecting boxes

typedef struct prt_detection_attrs {
  int32_t classes;    // the last columns of the scores
  float divisors[4];  // of the offsets (y, x, log height, log width)
  float least_score;
  float most_overlap;  // as intersection over union
  int32_t most_boxes;
  int32_t classes_of_a_box;  // the rows that each box has in the outputs
  int32_t most_of_a_class;   // if positive, boxes compete only within a class, and take one row
} prt_detection_attrs;

// ---- Pooling and resizing

typedef enum prt_pool_kind { PRT_POOL_MAX, PRT_POOL_AVERAGE } prt_pool_kind;

typedef struct prt_pool_geometry {
  int32_t kind;
  int32_t window[2];
  int32_t strides[2];
  int32_t padding[2];
} prt_pool_geometry;

typedef struct prt_pool_s8_attrs {
  prt_pool_geometry geometry;
  prt_bounds bounds;
} prt_pool_s8_attrs;

typedef struct prt_pool_f32_attrs {
  prt_pool_geometry geometry;
  prt_range_f32 bounds;
} prt_pool_f32_attrs;

// The two rows or columns of the input that one of the output lies between.
typedef struct prt_resize_sample {
  int32_t before;
  int32_t after;
  int32_t weight;  // of `after`: in 1/1024, or a float's bits if the kernel works in floats
} prt_resize_sample;

// ---- Functions of one or two elements

typedef enum prt_unary_kind {
  PRT_UNARY_CLIP,
  PRT_UNARY_LEAKY_RELU,
  PRT_UNARY_HARD_SWISH,
  PRT_UNARY_LOGISTIC,
  PRT_UNARY_TANH
} prt_unary_kind;

typedef struct prt_unary_f32_attrs {
  int32_t kind;
  union {
    prt_range_f32 bounds;  // of a clip
    float slope;           // of a leaky ReLU
  } with;
} prt_unary_f32_attrs;

// For int16. Below zero, the input may be negated before it is scaled, or the result after.
typedef struct prt_ramp_attrs {
  int32_t input_zero_point;
  int32_t zero_point;
  prt_scale above;
  prt_scale below;
  int32_t negates_input;
  int32_t negates_result;
} prt_ramp_attrs;

// For the logistic function and tanh of int16. Input * multiplier / 2^shift counts in 1/12288.
typedef struct prt_s_curve_attrs {
  int32_t multiplier;
  int32_t shift;
} prt_s_curve_attrs;

typedef enum prt_binary_kind {
  PRT_BINARY_ADD,
  PRT_BINARY_SUBTRACT,
  PRT_BINARY_MULTIPLY,
  PRT_BINARY_MAXIMUM,
  PRT_BINARY_MINIMUM,
  PRT_BINARY_PRELU
} prt_binary_kind;

typedef struct prt_binary_s8_attrs {
  int32_t kind;
  int32_t a_zero_point;
  int32_t b_zero_point;
  prt_scale a_scale;  // for a sum, of the input times 2^20; for PReLU, of a positive input
  prt_scale b_scale;
  prt_scale scale;
  prt_range_s8 range;
} prt_binary_s8_attrs;

// For the kernels of one operation on int8 or int16.
typedef struct prt_binary_scaled_attrs {
  int32_t a_zero_point;
  int32_t b_zero_point;
  prt_scale a_scale;  // of the input times 2^15 in a sum, and 2^7 in an int8 squared difference
  prt_scale b_scale;
  prt_scale scale;
  prt_range_s8 range;  // within the output's type
} prt_binary_scaled_attrs;

typedef struct prt_binary_s32_attrs {
  int32_t kind;
  prt_bounds bounds;
} prt_binary_s32_attrs;

typedef struct prt_binary_f32_attrs {
  int32_t kind;
  prt_range_f32 bounds;
} prt_binary_f32_attrs;

// ---- Comparisons and truth values

// When the result is true. A NaN is neither less than anything nor equal to it.
typedef struct prt_comparison_attrs {
  int32_t if_less;
  int32_t if_equal;
  int32_t negated;
} prt_comparison_attrs;

// Each input, less its zero point and times 256, is scaled before the two are compared.
typedef struct prt_scaled_comparison_attrs {
  prt_comparison_attrs wanted;
  int32_t a_zero_point;
  int32_t b_zero_point;
  prt_scale a_scale;
  prt_scale b_scale;
} prt_scaled_comparison_attrs;

// The result, by how many of the two inputs are true.
typedef struct prt_logical_attrs {
  int32_t if_neither;
  int32_t if_one;
  int32_t if_both;
} prt_logical_attrs;

// ---- Quantization

// For the kernels that go from floats or to them.
typedef struct prt_quantization_attrs {
  float scale;
  int32_t zero_point;
} prt_quantization_attrs;

typedef struct prt_requantize_attrs {
  int32_t input_zero_point;
  prt_range_s8 range;  // for a uint8 output, less 128
} prt_requantize_attrs;

typedef struct prt_rescale_attrs {
  int32_t input_zero_point;
  prt_scale scale;
  prt_range_s8 range;  // within the output's type
} prt_rescale_attrs;

// ---- Reductions, of the middle axis of [outer, length, inner]

typedef enum prt_reduce_kind {
  PRT_REDUCE_SUM,
  PRT_REDUCE_MEAN,
  PRT_REDUCE_MAX,
  PRT_REDUCE_ARG_MAX
} prt_reduce_kind;

typedef struct prt_reduce_attrs {
  int32_t kind;
  int32_t outer;
  int32_t length;
  int32_t inner;
  // For an int8 sum or mean. The scale of a mean includes the division.
  int32_t input_zero_point;
  prt_scale scale;
  prt_range_s8 range;
} prt_reduce_attrs;

typedef struct prt_middle_axis {
  int32_t outer;
  int32_t length;
  int32_t inner;
} prt_middle_axis;

typedef enum prt_extreme_kind {
  PRT_EXTREME_VALUE,
  PRT_EXTREME_FIRST_INDEX,
  PRT_EXTREME_LAST_INDEX
} prt_extreme_kind;

typedef struct prt_extreme_attrs {
  prt_middle_axis axis;
  int32_t kind;
  int32_t smallest;         // or else the largest
  int32_t may_be_infinite;  // or else a maximum of floats is at least -FLT_MAX, as in TFLite
} prt_extreme_attrs;

typedef struct prt_top_indices_attrs {
  prt_middle_axis axis;
  int32_t count;
  int32_t smallest;
} prt_top_indices_attrs;

typedef enum prt_total_kind { PRT_TOTAL_SUM, PRT_TOTAL_MEAN, PRT_TOTAL_PROD } prt_total_kind;

typedef struct prt_total_attrs {
  prt_middle_axis axis;
  int32_t kind;
  // For quantized values. The scale of a mean includes the division, and that of a product applies
  // once for each element.
  int32_t input_zero_point;
  int32_t output_zero_point;
  prt_scale scale;
} prt_total_attrs;

typedef struct prt_cumsum_attrs {
  prt_middle_axis axis;
  int32_t exclusive;  // whether a sum leaves out its own element
  int32_t reverse;
  // For int8.
  int32_t input_zero_point;
  int32_t output_zero_point;
  int32_t start;    // of each sum, in steps of the input
  prt_scale scale;  // of a sum times 2^19
} prt_cumsum_attrs;

// ---- Normalizing each row

typedef struct prt_normalize_attrs {
  float epsilon;  // added to a layer's variance; the least that an L2 norm counts as
} prt_normalize_attrs;

typedef struct prt_log_softmax_attrs {
  prt_scale scale;  // from steps of the input to a number with 26 fractional bits
  int32_t radius;   // what is more steps than this below the row's largest gives -128
} prt_log_softmax_attrs;

// ---- Moving elements

// Each row of the output is that row of every input.
typedef struct prt_concatenate_attrs {
  int32_t rows;
} prt_concatenate_attrs;

// The input is [batches, outer, length, inner], and the indices are [batches, count].
typedef struct prt_gather_attrs {
  int32_t batches;
  int32_t outer;
  int32_t length;
  int32_t inner;
  int32_t count;
} prt_gather_attrs;

// An axis of the tensor that `dynamic_slice` reads or `update_slice` writes.
typedef struct prt_slice_axis {
  int32_t last_start;  // from which the slice still fits
  int32_t stride;
} prt_slice_axis;

// One of the axes that `flat_indices` has an index along.
typedef struct prt_index_axis {
  int32_t length;
  int32_t stride;
  int32_t counts_from_end;  // whether a negative index does, or else is an error
} prt_index_axis;

// The input and the output are [rows, row_length].
typedef struct prt_scatter_attrs {
  int32_t rows;
  int32_t row_length;
} prt_scatter_attrs;

#endif
