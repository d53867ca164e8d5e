"""unpack: from a bundle to the files of its models."""

import os
import warnings
from dataclasses import replace
from pathlib import Path

from pyloader.base.errors import UnsupportedError, about
from pyloader.base.files import PathLike, protecting_inputs, read_file
from pyloader.base.kinds import FileKind, kind_of
from pyloader.base.writing import Contents, write_files
from pyloader.bundle.bundle import Bundle, open_bundle, read_bundle
from pyloader.bundle.modules import (
    module_kernels,
)
from pyloader.bundle.stage import BundleStage
from pyloader.package.folder import earlier_model


def require_bundle(path: PathLike) -> Bundle:
    if bundle := open_bundle(path):
        return bundle
    data = read_file(path)
    with about(path):
        if kind_of(data) is FileKind.BMODEL:
            raise UnsupportedError("this is a bmodel, and running one needs Sophgo's hardware")
        return read_bundle(data)


def _stage_files(stage: BundleStage) -> dict[str, Contents]:
    files = replace(stage.package(), kernels=module_kernels(stage.parts.kernel.data))._files()
    if stage.parts.custom:
        warnings.warn("loading the folder will not use the module in custom/", stacklevel=3)
        files["custom/custom.so"] = stage.parts.custom.data
    return files


@protecting_inputs()
def unpack(path: PathLike, folder: PathLike, *, network: str | None = None) -> list[Path]:
    """Writes `graph.json`, `model.params` and the kernels, and returns the folder of each stage.

    One stage goes into `folder`, and several into its `net<i>_stage<j>`. A signature that came
    along with a model is written only if it is the `network`.
    """
    bundle = require_bundle(path)
    with about(path):
        stages = bundle.model_stages if network is None else bundle.stages_of(network)
        places = {
            f"net{net}_stage{index}" if len(stages) > 1 else "": stage
            for net, name in enumerate(bundle.networks)
            for index, stage in enumerate(bundle.stages_of(name))
            if stage in stages
        }
        files: dict[str, Contents] = {}
        replaceable: list[str] = []
        for place, stage in places.items():
            own = _stage_files(stage)
            files |= {os.path.join(place, name): contents for name, contents in own.items()}
            earlier = earlier_model(Path(folder, place), bytes(stage.parts.graph.data), own)
            replaceable += [os.path.join(place, name) for name in earlier]
    write_files(folder, files, replaceable)
    return [Path(folder, place) for place in places]
