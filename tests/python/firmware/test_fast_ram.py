"""A plan that was divided between two RAMs is still a plan, which the host can run."""

import numpy as np
import pytest

import pyloader
from pyloader.api.pack_options import PackOptions
from pyloader.bundle.bundle import Bundle
from pyloader.bundle.stored_plan import StoredPlan
from pyloader.firmware.models import plan_stages
from pyloader.runtime.inputs import seeded_input
from support.image_networks import image_network
from support.references import assert_outputs


def parts_are_apart(stage):
    plan = stage.plan
    boundary = int(StoredPlan(stage.parts.plan.data).sections["arenas"]["fast_bytes"][0])
    spans = [(t.offset, t.spec.nbytes) for t in plan.tensors if t.offset is not None]
    spans += [(plan.scratch_offset(node.index), node.scratch_bytes) for node in plan.nodes]
    return boundary, not any(start < boundary < start + size for start, size in spans)


@pytest.mark.parametrize("seed", range(12))
def test_random_networks_keep_their_answers(tmp_path, seed):
    (source := tmp_path / "model.tflite").write_bytes(image_network(seed)[0])
    plain = pyloader.load(source)
    inputs = [seeded_input(spec, np.random.default_rng(seed)) for spec in plain.inputs]
    options = {
        "target": ("cortex-m4", "cortex-m55")[seed % 2],
        "optimize": ("speed", "ram", "ram")[seed % 3],
        "reuse_inputs": seed % 4 > 1,
    }
    (whole,) = plan_stages(source, PackOptions(**options))
    arena = whole.packed.plan.arenas[1]
    for fast_ram in (arena // 10, arena // 2, arena - 16, arena + 7):
        (stage,) = plan_stages(source, PackOptions(**options, fast_ram=fast_ram))
        boundary, apart = parts_are_apart(stage.packed)
        assert apart and boundary + 7 <= fast_ram
        (tmp_path / "model.prt").write_bytes(Bundle("any", [stage.packed]).to_bytes())
        with pyloader.load(tmp_path / "model.prt") as divided:
            assert_outputs(divided.run(inputs), plain.run(inputs))
    assert stage.fast_share == 1
