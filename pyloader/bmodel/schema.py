"""The tables of a bmodel's metadata, and the values that stand for them once decoded."""

from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

Record: TypeAlias = dict[str, Any]
"""A table by field name. It has every scalar, and the other fields only where present."""

HEADER = "<4sIIQ44s"
HEADER_BYTES = 64
VERSION = (2, 2)
SCALARS = {"i32": "i", "u32": "I", "u64": "Q", "f32": "f"}
RELOCATION = ("base_addr_id", "addr_offset", "cmd_offset")
STRUCTS = {"Binary": "QQ", "RelEntry": "III"}
# By code, each with its bits.
DATA_TYPES = (
    ("float32", 32), ("float16", 16), ("int8", 8), ("uint8", 8), ("int16", 16), ("uint16", 16),
    ("int32", 32), ("uint32", 32), ("bfloat16", 16), ("int4", 4), ("uint4", 4),
)  # fmt: skip


@dataclass(frozen=True, eq=False)
class Blob:
    """A `Binary`. All references to one range of a file share one Blob."""

    start: int
    pieces: tuple[memoryview, ...] = ()

    @property
    def size(self) -> int:
        return sum(map(len, self.pieces))

    def _between(self, start: int, end: int) -> list[memoryview]:
        found = []
        for piece in self.pieces:
            found.append(piece[max(start, 0) : max(end, 0)])
            start, end = start - len(piece), end - len(piece)
        return [piece for piece in found if len(piece)]

    def view(self, offset: int = 0, size: int | None = None) -> memoryview:
        found = self._between(offset, self.size if size is None else offset + size)
        return found[0] if len(found) == 1 else memoryview(b"".join(found))

    def patched(self, offset: int, data: memoryview) -> "Blob":
        after = self._between(offset + len(data), self.size)
        return Blob(self.start, (*self._between(0, offset), data, *after))


class CheckCode(NamedTuple):
    digest: bytes
    place: int = 0
    """Within the metadata that it was read from."""


class Field(NamedTuple):
    name: str
    kind: str
    is_list: bool
    required: bool
    default: float
    is_new: bool
    """Only `model_tool` knows it, and `tpu_model` does not."""


def _field(text: str) -> Field:
    name, _, kind = text.partition(":")
    kind, _, default = kind.partition("=")
    bare = kind.strip("[]!")
    value = (float if bare == "f32" else int)(default or 0)
    return Field(name.lstrip("+"), bare, "[" in kind, "!" in kind, value, name.startswith("+"))


_PORTS = "input_tensor:[Tensor]! output_tensor:[Tensor]! "
# Fields are in the order of their ids. [X] is a list, ! is required, = gives a default, + is new.
_TABLES = {
    "Model": """type:string! version:string! time:string! chip:string! net:[Net]! neuron_size:u64
        kernel_module:KernelModule device_num:u32 cpuop_module:CpuopModule +bmodel_type:u32
        +lib_backend:Binary""",
    "KernelModule": "file_name:string! binary:Binary! +mode:i32",
    "CpuopModule": "file_name:string! binary:Binary!",
    "Net": """name:string! net_static:[NetStatic] net_dynamic:[NetDynamic] parameter:[NetParameter]
        cascade:Cascade addr_mode:i32""",
    "Cascade": "device_id:u32 step:u32 main_name:string",
    "NetParameter": _PORTS
    + """ctx_addr:u64 ctx_size:u64 coeff_mem:CoeffMem is_dynamic:i32 n_dynamic:i32 h_w_dynamic:i32
        cmd_group:[CmdGroup] net_profile:Binary stage_ir:[StageIR] binary_ir:Binary sub_net:[SubNet]
        cpu_mem_size:u32 ctx_sizes:[u64] net_stat:Binary core_num:u32 io_addr:u64 io_size:u64
        tensor_loc:Binary +dynamic_ctx_addr:u64 +dynamic_coeff_offset:u64
        +dynamic_combined_coeff_offset:u64""",
    "NetStatic": _PORTS
    + """cmd_group:[CmdGroup] ctx_addr:u64 ctx_size:u64 coeff_mem:CoeffMem sub_net:[SubNet]
        net_profile:Binary""",
    "NetDynamic": _PORTS
    + """n_dynamic:i32 h_w_dynamic:i32 stage_ir:[StageIR] binary_ir:Binary ctx_addr:u64 ctx_size:u64
        coeff_mem:CoeffMem sub_net:[SubNet]""",
    "Tensor": """name:string! data_type:u32 gmem_stmode:i32 device_addr:u64 size:u64 shape:[Shape]
        mem_type:u32 scale:f32=1 cpu_addr:u32 pad_h:u32 zero_point:i32 hidden:i32 index:i32
        +relentry:RelEntry""",
    "Shape": "dim:[u64]",
    "CoeffMem": """address:u64 check_code:CheckCode binary_coeff:Binary location:[Location]
        +encrypt_mode:i32 +decrypt_size:u64""",
    "Location": "name:string! offset:u64 size:u64",
    "CmdGroup": """bdc_num:u32 gdma_num:u32 binary_bdc:Binary binary_gdma:Binary bdc_cmd_byte:u32
        gdma_cmd_byte:u32 +reloc_entries:[RelEntry]""",
    "CoreCommands": """gdma_tiu_commands:[CmdGroup] sdma_commands:[Binary] hau_commands:[Binary]
        cdma_commands:[Binary]""",
    "StageIR": "ir_info_len:u32 height_high:i32 height_low:i32 width_high:i32 width_low:i32",
    "SubNet": """subnet_mode:i32 cmd_group:[CmdGroup] cpu_param:[CpuParam] input_tensor:[Tensor]
        output_tensor:[Tensor] is_dynamic:i32 ir_offset:u32 ir_len:u32 n_dynamic:i32 h_w_dynamic:i32
        id:i32=-1 next_subnet_ids:[i32] merge_param:MergeParam switch_param:SwitchParam
        core_commands:[CoreCommands] +run_core:u32""",
    "CpuParam": "op_type:i32 binary_param:Binary cpu_const:[CpuConst] is_custom:i32",
    "CpuConst": "name:string const_data:Binary check_code:CheckCode",
    "MergeParam": "output_from:[OutputFrom]",
    "OutputFrom": "indice:[i32]",
    "SwitchParam": "output_from:[i32] output_branch:[i32]",
}
SCHEMA = {name: tuple(map(_field, text.split())) for name, text in _TABLES.items()}


def record(kind: str, /, **values: Any) -> Record:
    """A table with these values, and with defaults for its other scalars."""
    return {
        field.name: values.get(field.name, field.default)
        for field in SCHEMA[kind]
        if field.name in values or (field.kind in SCALARS and not field.is_list)
    }


def references(value: Any) -> list[tuple[Blob, Record]]:
    """Every Blob with the table that names it, depth first."""
    found: list[tuple[Blob, Record]] = []

    def visit(item: Any, owner: Record) -> None:
        if isinstance(item, Blob):
            found.append((item, owner))
        elif isinstance(item, dict):
            for member in item.values():
                visit(member, item)
        elif isinstance(item, list):
            for member in item:
                visit(member, owner)

    visit(value, {})
    return found
