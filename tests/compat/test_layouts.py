"""Our structs and constants, and the stand-in headers, against DLPack's and tvm-ffi's own."""

import pytest

from support import ROOT, need_module, need_tool, run

# Their struct: (ours, {their member: ours}).
STRUCTS = {
    "DLDevice": ("packrt_device", {"device_type": "type", "device_id": "id"}),
    "DLDataType": ("packrt_dtype", {name: name for name in ("code", "bits", "lanes")}),
    "DLTensor": (
        "packrt_tensor",
        {"ndim": "rank"}
        | {name: name for name in ("data", "device", "dtype", "shape", "strides", "byte_offset")},
    ),
    "TVMFFIAny": (
        "packrt_value",
        {
            "type_index": "type",
            "zero_padding": "zero",
            "v_int64": "as.integer",
            "v_float64": "as.real",
            "v_ptr": "as.handle",
            "v_c_str": "as.string",
        },
    ),
    "TVMFFIByteArray": ("packrt_bytes", {"data": "data", "size": "size"}),
}
CONSTANTS = {
    "kDLCPU": "PACKRT_DEVICE_CPU",
    "kDLExtDev": "PACKRT_DEVICE_EXTERNAL",
    "kDLInt": "PACKRT_INT",
    "kDLUInt": "PACKRT_UINT",
    "kDLFloat": "PACKRT_FLOAT",
    "kDLBfloat": "PACKRT_BFLOAT",
    "kDLBool": "PACKRT_BOOL",
    "kTVMFFIAny": "PACKRT_TYPE_ANY",
    "kTVMFFINone": "PACKRT_TYPE_NONE",
    "kTVMFFIInt": "PACKRT_TYPE_INT",
    "kTVMFFIBool": "PACKRT_TYPE_BOOL",
    "kTVMFFIFloat": "PACKRT_TYPE_FLOAT",
    "kTVMFFIOpaquePtr": "PACKRT_TYPE_HANDLE",
    "kTVMFFIDLTensorPtr": "PACKRT_TYPE_TENSOR",
    "kTVMFFIRawStr": "PACKRT_TYPE_STRING",
    "kTVMFFIByteArrayPtr": "PACKRT_TYPE_BYTES",
}
COMPILERS = pytest.mark.parametrize("compiler", ["cc", "arm-none-eabi-gcc"])


def measures(struct, members):
    found = [f"sizeof({struct})", f"_Alignof({struct})"]
    for member in members:
        found += [f"offsetof({struct}, {member})", f"sizeof((({struct} *)0)->{member})"]
    return found


def evaluate(compiler, folders, header, expressions):
    """Reads the values from assembly, so that a cross compiler needs nothing to run on."""
    lines = "".join(f'__asm__("#value %c0" : : "i"((int)({each}) + 1));\n' for each in expressions)
    source = f"#include <stddef.h>\n#include <{header}>\nvoid values(void) {{\n{lines}}}\n"
    # Bare-metal Arm would shrink DLPack's enum of devices to a byte; TVM's kernels read 32 bits.
    options = ["-fno-short-enums", *(f"-I{folder}" for folder in folders), "-S", "-o-", "-xc", "-"]
    assembly = run(need_tool(compiler), *options, input=source)
    values = [int(line.split()[-1]) - 1 for line in assembly.splitlines() if "#value" in line]
    assert len(values) == len(expressions)
    return values


def real(compiler, expressions):
    paths = need_module("tvm_ffi.libinfo")
    folders = [paths.find_include_path(), paths.find_dlpack_include_path()]
    values = evaluate(compiler, folders, "tvm/ffi/c_api.h", expressions)
    return list(zip(expressions, values, strict=True))


@COMPILERS
def test_public_types(compiler):
    theirs, ours = list(CONSTANTS), list(CONSTANTS.values())
    for struct, (own, members) in STRUCTS.items():
        theirs += measures(struct, members)
        ours += measures(own, members.values())
    found = evaluate(compiler, [ROOT / "csrc" / "include"], "packrt/function.h", ours)
    assert list(zip(theirs, found, strict=True)) == real(compiler, theirs)


@COMPILERS
def test_stand_in_headers(compiler):
    expressions = ["kDLCPU", "kDLExtDev", "kTVMFFINone"]
    for struct in ("DLDevice", "DLDataType", "DLTensor", "TVMFFIAny"):
        expressions += measures(struct, STRUCTS[struct][1])
    found = evaluate(compiler, [ROOT / "csrc" / "abi" / "include"], "tvm/ffi/c_api.h", expressions)
    assert list(zip(expressions, found, strict=True)) == real(compiler, expressions)
