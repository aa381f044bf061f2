"""Compile the kernels of Warp's own examples to PTX, in the folder given."""

import importlib
import sys
import tempfile
from pathlib import Path

import warp

EXAMPLES = "dem fluid marching_cubes nvdb raymarch sph wave"
MODULES = [f"warp.examples.core.example_{name}" for name in EXAMPLES.split()]
MODULES += ["warp.sim.particles", "warp.sim.articulation", "warp.sim.integrator"]

warp.init()
for name in MODULES:
    importlib.import_module(name)
    module = warp.get_module(name)
    builder = warp.context.ModuleBuilder(module, {**module.options, "output_arch": 90})
    with tempfile.NamedTemporaryFile("w", suffix=".cu") as source:
        source.write(builder.codegen("cuda"))
        source.flush()
        output = Path(sys.argv[1], f"{name.rsplit('.')[-1]}.ptx")
        warp.build.build_cuda(source.name, 90, str(output))
        output.write_bytes(output.read_bytes().rstrip(b"\0"))
