# ruff: noqa: F821 (lit defines `config` and `lit_config`)
import os
from pathlib import Path

import lit.formats

build = Path(lit_config.params["build"]).resolve()

config.name = "smallnn"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir", ".test"]
config.excludes = ["Inputs"]
config.test_source_root = str(Path(__file__).parent)
config.test_exec_root = str(build / "test" / "lit")
config.environment["PATH"] = os.pathsep.join(
    [str(build / "bin"), lit_config.params["llvm_tools"], os.environ["PATH"]]
)
config.substitutions += [
    ("%root", str(Path(__file__).resolve().parent.parent)),
    ("%llvm", str(Path(lit_config.params["llvm_tools"]).parent)),
]
