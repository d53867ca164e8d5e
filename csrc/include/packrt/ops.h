// The built-in kernels. docs/kernels.md gives their arguments. List only those that a model
// calls, and the linker drops the rest:
//
//   static const packrt_function kernels[] = {PACKRT_OP(conv2d_s8), PACKRT_OP(softmax_s8)};
#ifndef PACKRT_OPS_H
#define PACKRT_OPS_H

#include "packrt/function.h"

// clang-format off
#define PACKRT_OPS(X) \
  X(conv2d_s8) X(depthwise_conv2d_s8) X(transpose_conv2d_s8) X(batch_matmul_s8) \
  X(conv2d_f32) X(depthwise_conv2d_f32) X(transpose_conv2d_f32) X(batch_matmul_f32) \
  X(lstm_f32) X(gru_f32) X(rnn_f32) X(lstm_s8) X(lstm_s16) X(svdf_s8) X(svdf_f32) \
  X(detect_boxes_f32) \
  X(chain) X(accumulate_s8) X(accumulate_f32) X(average_s8) X(average_f32) \
  X(lstm_f32) X(gru_f32) X(rnn_f32) \
  X(conv2d_s16) X(depthwise_conv2d_s16) X(transpose_conv2d_s16) X(batch_matmul_s16) \
  X(narrow_sums_s16) X(pool2d_s16) X(resize_bilinear_s16) X(softmax_s16) X(softmax_s8_to_s16) \
  X(conv2d_s8_asymmetric) X(depthwise_conv2d_s8_asymmetric) \
  X(conv2d_f32_compact) X(depthwise_conv2d_f32_compact) X(transpose_conv2d_f32_compact) \
  X(average_pool2d_s8_halves_up) X(resize_bilinear_s8_in_floats) \
  X(pool2d_s8) X(reduce_s8) X(softmax_s8) X(resize_bilinear_s8) X(add_s8) X(binary_s8) \
  X(pool2d_f32) X(reduce_f32) X(softmax_f32) X(resize_bilinear_f32) X(binary_f32) X(unary_f32) \
  X(absolute_f32) X(sign_f32) X(floor_f32) X(ceil_f32) X(round_to_even_f32) X(rsqrt_f32) \
  X(exp_f32) X(log_f32) X(erf_f32) X(sin_f32) X(cos_f32) \
  X(elu_f32) X(silu_f32) X(softplus_f32) X(gelu_f32) X(gelu_tanh_f32) \
  X(interpolate_s16) X(logistic_s16) X(tanh_s16) X(ramp_s16) X(rsqrt_s16) \
  X(divide_f32) X(floor_divide_f32) X(fmod_f32) X(floor_mod_f32) X(power_f32) \
  X(divide_s32) X(floor_divide_s32) X(fmod_s32) X(floor_mod_s32) X(power_s32) \
  X(divide_s64) X(floor_divide_s64) X(fmod_s64) X(floor_mod_s64) X(power_s64) \
  X(add_s64) X(subtract_s64) X(multiply_s64) X(maximum_s64) X(minimum_s64) \
  X(add_s16) X(subtract_s16) X(multiply_s16) X(maximum_s16) X(minimum_s16) X(prelu_s16) \
  X(divide_s8) X(divide_s16) \
  X(squared_difference_f32) X(squared_difference_s8) X(squared_difference_s16) \
  X(quantize_s16) X(quantize_to_even) X(dequantize_s16) X(rescale) \
  X(compare_f32) X(compare_s8) X(compare_s16) X(compare_s32) X(compare_s64) X(logical) X(select) \
  X(cast_integers) X(cast_to_f32) X(cast_from_f32) X(cast_to_f16) \
  X(binary_s32) X(lookup) X(quantize) X(requantize) X(dequantize) \
  X(variable) X(carried) X(repeat) X(shift_window) \
  X(copy) X(concatenate) X(gather) X(conv2d_s8_folded) X(depthwise_conv2d_s8_folded) \
  X(dynamic_slice) X(update_slice) X(flat_indices) X(scatter) X(top_indices) \
  X(extreme_s8) X(extreme_s16) X(extreme_s32) X(extreme_s64) X(extreme_f32) \
  X(total_integers) X(sum_s16) X(product_f32) X(product_quantized) \
  X(cumsum_s8) X(cumsum_integers) X(cumsum_f32) X(layer_norm_f32) \
  X(l2_normalize_s8) X(l2_normalize_f32) X(log_softmax_s8) X(log_softmax_f32) \
  X(sqrt_f32)
// clang-format on

#define PACKRT_OP(name) \
  PACKRT_FUNCTION("packrt." #name, packrt_op_##name, packrt_prepare_##name, NULL)

#define PACKRT_DECLARE_OP(name)                      \
  packrt_status packrt_op_##name(packrt_call *call); \
  packrt_status packrt_prepare_##name(const packrt_call *call, packrt_needs *needs);

PACKRT_BEGIN

PACKRT_OPS(PACKRT_DECLARE_OP)

// Every built-in kernel, followed by `next`.
packrt_table packrt_ops_table(const packrt_table *next);

PACKRT_END

#endif
