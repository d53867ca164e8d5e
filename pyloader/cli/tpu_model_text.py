"""The reports of Sophgo's `tpu_model`, to the character."""

import hashlib
import json
import math
from collections.abc import Iterator
from typing import Any

from pyloader.base.errors import printable
from pyloader.bmodel.bmodel import Bmodel, BmodelStage, module_table
from pyloader.bmodel.schema import SCHEMA, Blob, CheckCode, Record
from pyloader.bundle.container import Container, Port, Stage
from pyloader.bundle.rules import by_network

_RULE = "=" * 42
_TPU_SUBNET, _CPU_SUBNET = 0, 1
_COMMAND_BYTES = {"BM1684": 128, "BM1682": 256}
_CODE_BYTES_PER_LINE = 8


def weight_lines(container: Container) -> Iterator[str]:
    for net, (name, stages) in enumerate(by_network(container.stages).items()):
        for index, stage in enumerate(stages):
            if weights := stage.weights():
                yield f'net {net} : "{printable(name)}", stage:{index}'
                yield "-" * 31
                for weight in weights:
                    end = weight.offset + weight.data.nbytes
                    yield f"{printable(weight.name)} : [{weight.offset:#x}, {end:#x})"
                yield _RULE


def _port_line(side: str, port: Port, prefix: str = "") -> str:
    shape = ", ".join(f"{prefix}{size}" for size in port.shape)
    return (
        f"{side}: {printable(port.name)}, [{shape}], {port.dtype}, "
        f"scale: {1 if port.scale is None else port.scale:g}, zero point: {port.zero_point or 0}"
    )


def _stage_lines(index: int, stage: Stage) -> Iterator[str]:
    fields = stage.fields if isinstance(stage, BmodelStage) else {"n_dynamic": stage.dynamic}
    yield "-" * 12
    yield f"stage {index}, core num: {fields.get('core_num') or 1}"
    if (subnets := len(_members(fields, "sub_net"))) > 1:
        yield f"subnet number: {subnets}"
    prefix = "max:" if fields["n_dynamic"] or fields.get("h_w_dynamic") else ""
    yield from (_port_line("input", port, prefix) for port in stage.inputs)
    yield from (_port_line("output", port) for port in stage.outputs)


def _members(table: Record, name: str) -> list[Any]:
    return list(table.get(name, ()))


def _size(table: Record, name: str) -> int:
    return int(table[name].size) if name in table else 0


def _instruction_bytes(subnet: Record, chip: str) -> int:
    if subnet["is_dynamic"]:
        return 4 * int(subnet["ir_len"]) if "ir_len" in subnet else _size(subnet, "binary_ir")
    core = (_members(subnet, "core_commands") or [{}])[0]
    groups = _members(subnet, "cmd_group") or _members(core, "gdma_tiu_commands")
    if chip in _COMMAND_BYTES:
        return _COMMAND_BYTES[chip] * sum(int(g["bdc_num"] + g["gdma_num"]) for g in groups)
    total = sum(_size(group, "binary_bdc") + _size(group, "binary_gdma") for group in groups)
    if chip == "SG2260":
        others = _members(core, "hau_commands") + _members(core, "sdma_commands")
        total += sum(blob.size for blob in others)
    return total


def _code(table: Record) -> bytes:
    return bytes(table.get("check_code", CheckCode(b"")).digest)


def _memory_lines(bmodel: Bmodel) -> Iterator[str]:
    """Like the vendor's figures, these take each stage of a network to be like its first."""
    weights, constants = {}, {}
    instructions = context = last_context = elements = host_runtime = 0
    for net in bmodel.model["net"]:
        count, stage = len(net["parameter"]), BmodelStage(bmodel.model, net, net["parameter"][0])
        weights[_code(stage.coefficients)] = stage.block.size
        # A stage from before subnets existed holds its commands itself.
        subnets = _members(stage.fields, "sub_net") or [stage.fields]
        for subnet in subnets:
            mode = subnet.get("subnet_mode", _TPU_SUBNET)
            if mode == _TPU_SUBNET:
                instructions += count * _instruction_bytes(subnet, bmodel.target)
            elif mode == _CPU_SUBNET and subnet.get("cpu_param"):
                for constant in _members(subnet["cpu_param"][0], "cpu_const"):
                    constants[_code(constant)] = _size(constant, "const_data")
        last_context = stage.fields["ctx_size"] if len(subnets) > 1 else 0
        context = max(context, stage.fields["ctx_size"] - last_context)
        ports = (*stage.inputs, *stage.outputs)
        elements = max([elements, *(math.prod(port.shape) for port in ports)])
        host_runtime += count * 4 * stage.fields["cpu_mem_size"]
    weight, host_weight = sum(weights.values()), sum(constants.values())
    runtime = context + last_context + 4 * elements
    yield (
        f"device mem size: {weight + instructions + runtime} "
        f"(weight: {weight}, instruct: {instructions}, runtime: {runtime})"
    )
    yield (
        f"host mem size: {host_weight + host_runtime} "
        f"(weight: {host_weight}, runtime: {host_runtime})"
    )


def _heading_lines(model: Record) -> Iterator[str]:
    yield printable(f"bmodel version: {model['type']}.{model['version']}")
    yield printable(f"chip: {model['chip']}")
    yield printable(f"create time: {model['time'].strip()}")
    yield ""
    for label, table in (
        ("kernel_module", module_table(model, "kernel")),
        ("cpuop_module", module_table(model, "custom")),
    ):
        digest = hashlib.md5(table["binary"].view(), usedforsecurity=False)
        yield f"{label} name: {printable(table['file_name'])}"
        yield f"{label} size: {table['binary'].size}"
        yield f"{label} md5: {digest.hexdigest()}"
    if model["device_num"] > 1:
        yield f"device num: {model['device_num']}"


def info_lines(container: Container) -> Iterator[str]:
    if isinstance(container, Bmodel):
        yield from _heading_lines(container.model)
    else:
        yield f"chip: {printable(container.target)}"
    for net, (name, stages) in enumerate(by_network(container.stages).items()):
        first = stages[0]
        yield _RULE
        yield f"net {net}: [{printable(name)}]  {'dynamic' if first.dynamic else 'static'}"
        if isinstance(first, BmodelStage) and first.net["addr_mode"]:
            yield f"addr mode: {first.net['addr_mode']}"
        for index, stage in enumerate(stages):
            yield from _stage_lines(index, stage)
    if isinstance(container, Bmodel):
        yield "\n"
        yield from _memory_lines(container)


def _hexadecimal(number: int) -> str:
    return f"0x{number if number >= 0 else number + (1 << 32):02X}"


def _block(brackets: str, items: list[str], indent: str) -> str:
    lines = ",".join(f"\n{indent}  {item}" for item in items)
    return f"{brackets[0]}{lines}\n{indent}{brackets[1]}" if items else brackets


def _value_text(kind: str, value: Any, indent: str) -> str:
    inner = indent + "  "
    if isinstance(value, CheckCode):
        digest, step = value.digest, _CODE_BYTES_PER_LINE
        rows = [digest[start : start + step] for start in range(0, len(digest), step)]
        return _block("[]", [",".join(map(_hexadecimal, row)) for row in rows], indent)
    if isinstance(value, list):
        items = [_value_text(kind, item, inner) for item in value]
        return _block("[]", items, indent) if kind == "Binary" else f"[{','.join(items)}]"
    if isinstance(value, Blob):
        members = [f"start: {_hexadecimal(value.start)}", f"size: {_hexadecimal(value.size)}"]
        return _block("{}", members, indent)
    if isinstance(value, dict):
        members = [
            f"{field.name}: {_value_text(field.kind, value[field.name], inner)}"
            for field in SCHEMA[kind]
            if field.name in value and not field.is_new
        ]
        return _block("{}", members, indent)
    if isinstance(value, float):
        text = f"{value:.6f}".rstrip("0")
        return f"{text}0" if text.endswith(".") else text
    return json.dumps(value) if isinstance(value, str) else _hexadecimal(value)


def print_lines(container: Container) -> Iterator[str]:
    if isinstance(container, Bmodel):
        yield _value_text("Model", container.model, "") + "\n"
    else:
        yield json.dumps(container.details(), indent=2)
