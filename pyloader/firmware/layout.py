"""Where things are in an exported folder, and the flags that each source is compiled with."""

from pyloader.targets.cpus import firmware_target
from pyloader.toolchain.libraries import KERNEL_FLAGS

MANIFEST = "export.json"
HEADER = "models.h"
FIRMWARE = "firmware.elf"
RUNTIME = "packrt/"
CHOSEN_LOOPS = f"{RUNTIME}loops/chosen.c"
COMPILED = "compiled/"
PUBLIC_INCLUDES = (".", "packrt/include")
PRIVATE_INCLUDES = ("packrt/abi/include", "packrt/boards")
INCLUDE_FOLDERS = PUBLIC_INCLUDES + PRIVATE_INCLUDES
COMMON_FLAGS = ("-ffp-contract=off", "-fno-math-errno", "-ffunction-sections", "-fdata-sections")
_LOOP_CHOICE = f"{RUNTIME}loops/conv_run.c"
"""It runs once for each layer, so its size matters more than its speed."""


def source_flags(path: str, target: str, sliding: bool = True) -> tuple[str, ...]:
    """Without `sliding`, kernels with a window refuse to write over their input."""
    if path.startswith(f"{RUNTIME}ops/") and not sliding:
        return ("-Os", "-DPACKRT_NO_SLIDING")
    if path.startswith(f"{RUNTIME}loops/") and path != _LOOP_CHOICE:
        return ("-O2",)
    if not path.startswith(COMPILED):
        return ("-Os",)
    if firmware_target(target).cpu == "arm":
        # Without it, 32-bit Arm has no float16.
        return ("-O2", *KERNEL_FLAGS, "-mfp16-format=ieee")
    return ("-O2", *KERNEL_FLAGS)
