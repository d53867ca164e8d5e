"""The layout of a TFLite file. Tables and fields have the names that TFLite's schema gives them."""

from pyloader.frontends.tflite.records import (
    BOOL,
    BYTES,
    INT8,
    INT32,
    PLACE,
    TEXT,
    UINT8,
    UINT32,
    UINT64,
    UNION,
    Field,
    Layout,
    numbers,
    table,
    tables,
)

VERSION = 3

QuantizationParameters = Layout(
    min=None,
    max=None,
    scale=numbers("f"),
    zero_point=numbers("q"),
    details_type=UINT8,
    details=None,
    quantized_dimension=INT32,
)
Int32Vector = Layout(values=numbers("i"))
Uint16Vector = Layout(values=numbers("H"))
Uint8Vector = Layout(values=BYTES)
DimensionMetadata = Layout(
    format=INT8,
    dense_size=INT32,
    array_segments_type=UINT8,
    array_segments=UNION,
    array_indices_type=UINT8,
    array_indices=UNION,
)
SparsityParameters = Layout(
    traversal_order=numbers("i"), block_map=numbers("i"), dim_metadata=tables(DimensionMetadata)
)
Tensor = Layout(
    shape=numbers("i"),
    type=INT8,
    buffer=UINT32,
    name=TEXT,
    quantization=table(QuantizationParameters),
    is_variable=BOOL,
    sparsity=table(SparsityParameters).defaulting_to(None),
    shape_signature=None,
    has_rank=None,
    variant_tensors=None,
    external_buffer=UINT32,
)
Operator = Layout(
    opcode_index=UINT32,
    inputs=numbers("i"),
    outputs=numbers("i"),
    builtin_options_type=UINT8,
    builtin_options=PLACE,
    custom_options=BYTES,
    custom_options_format=None,
    mutating_variable_inputs=None,
    intermediates=numbers("i"),
    large_custom_options_offset=UINT64,
    large_custom_options_size=UINT64,
)
SubGraph = Layout(
    tensors=tables(Tensor), inputs=numbers("i"), outputs=numbers("i"), operators=tables(Operator)
)
OperatorCode = Layout(
    deprecated_builtin_code=INT8, custom_code=TEXT, version=None, builtin_code=INT32
)
Buffer = Layout(data=BYTES, offset=UINT64, size=UINT64)
TensorMap = Layout(name=TEXT, tensor_index=UINT32)
SignatureDef = Layout(
    inputs=tables(TensorMap),
    outputs=tables(TensorMap),
    signature_key=TEXT,
    deprecated_tag=None,
    subgraph_index=UINT32,
)
Model = Layout(
    version=UINT32,
    operator_codes=tables(OperatorCode),
    subgraphs=tables(SubGraph),
    description=None,
    buffers=tables(Buffer),
    metadata_buffer=None,
    metadata=None,
    signature_defs=tables(SignatureDef),
)


class Options(Layout):
    """A table of one operator's options, with its name and its code among the BuiltinOptions.

    Each stands beside the converter that reads it.
    """

    def __init__(self, name: str, code: int, /, **fields: Field | None) -> None:
        super().__init__(**fields)
        self.name, self.code = name, code


NO_OPTIONS = Options("NONE", 0)

# The names of operators and types, in the order of their codes.
_OPERATORS = """
    ADD AVERAGE_POOL_2D CONCATENATION CONV_2D DEPTHWISE_CONV_2D DEPTH_TO_SPACE DEQUANTIZE
    EMBEDDING_LOOKUP FLOOR FULLY_CONNECTED HASHTABLE_LOOKUP L2_NORMALIZATION L2_POOL_2D
    LOCAL_RESPONSE_NORMALIZATION LOGISTIC LSH_PROJECTION LSTM MAX_POOL_2D MUL RELU RELU_N1_TO_1
    RELU6 RESHAPE RESIZE_BILINEAR RNN SOFTMAX SPACE_TO_DEPTH SVDF TANH CONCAT_EMBEDDINGS
    SKIP_GRAM CALL CUSTOM EMBEDDING_LOOKUP_SPARSE PAD UNIDIRECTIONAL_SEQUENCE_RNN GATHER
    BATCH_TO_SPACE_ND SPACE_TO_BATCH_ND TRANSPOSE MEAN SUB DIV SQUEEZE
    UNIDIRECTIONAL_SEQUENCE_LSTM STRIDED_SLICE BIDIRECTIONAL_SEQUENCE_RNN EXP TOPK_V2 SPLIT
    LOG_SOFTMAX DELEGATE BIDIRECTIONAL_SEQUENCE_LSTM CAST PRELU MAXIMUM ARG_MAX MINIMUM LESS NEG
    PADV2 GREATER GREATER_EQUAL LESS_EQUAL SELECT SLICE SIN TRANSPOSE_CONV SPARSE_TO_DENSE TILE
    EXPAND_DIMS EQUAL NOT_EQUAL LOG SUM SQRT RSQRT SHAPE POW ARG_MIN FAKE_QUANT REDUCE_PROD
    REDUCE_MAX PACK LOGICAL_OR ONE_HOT LOGICAL_AND LOGICAL_NOT UNPACK REDUCE_MIN FLOOR_DIV
    REDUCE_ANY SQUARE ZEROS_LIKE FILL FLOOR_MOD RANGE RESIZE_NEAREST_NEIGHBOR LEAKY_RELU
    SQUARED_DIFFERENCE MIRROR_PAD ABS SPLIT_V UNIQUE CEIL REVERSE_V2 ADD_N GATHER_ND COS WHERE
    RANK ELU REVERSE_SEQUENCE MATRIX_DIAG QUANTIZE MATRIX_SET_DIAG ROUND HARD_SWISH IF WHILE
    NON_MAX_SUPPRESSION_V4 NON_MAX_SUPPRESSION_V5 SCATTER_ND SELECT_V2 DENSIFY SEGMENT_SUM
    BATCH_MATMUL PLACEHOLDER_FOR_GREATER_OP_CODES CUMSUM CALL_ONCE BROADCAST_TO RFFT2D CONV_3D
    IMAG REAL COMPLEX_ABS HASHTABLE HASHTABLE_FIND HASHTABLE_IMPORT HASHTABLE_SIZE REDUCE_ALL
    CONV_3D_TRANSPOSE VAR_HANDLE READ_VARIABLE ASSIGN_VARIABLE BROADCAST_ARGS
    RANDOM_STANDARD_NORMAL BUCKETIZE RANDOM_UNIFORM MULTINOMIAL GELU DYNAMIC_UPDATE_SLICE
    RELU_0_TO_1 UNSORTED_SEGMENT_PROD UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_SUM ATAN2
    UNSORTED_SEGMENT_MIN SIGN BITCAST BITWISE_XOR RIGHT_SHIFT STABLEHLO_LOGISTIC STABLEHLO_ADD
    STABLEHLO_DIVIDE STABLEHLO_MULTIPLY STABLEHLO_MAXIMUM STABLEHLO_RESHAPE STABLEHLO_CLAMP
    STABLEHLO_CONCATENATE STABLEHLO_BROADCAST_IN_DIM STABLEHLO_CONVOLUTION STABLEHLO_SLICE
    STABLEHLO_CUSTOM_CALL STABLEHLO_REDUCE STABLEHLO_ABS STABLEHLO_AND STABLEHLO_COSINE
    STABLEHLO_EXPONENTIAL STABLEHLO_FLOOR STABLEHLO_LOG STABLEHLO_MINIMUM STABLEHLO_NEGATE
    STABLEHLO_OR STABLEHLO_POWER STABLEHLO_REMAINDER STABLEHLO_RSQRT STABLEHLO_SELECT
    STABLEHLO_SUBTRACT STABLEHLO_TANH STABLEHLO_SCATTER STABLEHLO_COMPARE STABLEHLO_CONVERT
    STABLEHLO_DYNAMIC_SLICE STABLEHLO_DYNAMIC_UPDATE_SLICE STABLEHLO_PAD STABLEHLO_IOTA
    STABLEHLO_DOT_GENERAL STABLEHLO_REDUCE_WINDOW STABLEHLO_SORT STABLEHLO_WHILE
    STABLEHLO_GATHER STABLEHLO_TRANSPOSE DILATE STABLEHLO_RNG_BIT_GENERATOR REDUCE_WINDOW
    STABLEHLO_COMPOSITE STABLEHLO_SHIFT_LEFT STABLEHLO_CBRT STABLEHLO_CASE
"""
_TYPES = """
    float32 float16 int32 uint8 int64 string bool int16 complex64 int8 float64 complex128 uint64
    resource variant uint32 uint16 int4 bfloat16 int2 uint4 float8_e4m3fn float8_e5m2
"""
OPERATOR_NAMES = dict(enumerate(_OPERATORS.split()))
TYPE_NAMES = dict(enumerate(_TYPES.split()))
