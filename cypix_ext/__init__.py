"""The compiled loops of cypix. Private: they trust their arguments.

`from cypix_ext.folder import name` gives the fastest build of `name.pyx` that this CPU can run.
`CYPIX_KERNELS=avx2` or `baseline` lowers the choice. Nothing raises it, because an instruction
that the CPU lacks kills the process.
"""

import os
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType

INSTRUCTION_SETS = ("baseline", "avx2", "avx512")  # each includes those before it


def _instruction_set() -> str:
    if find_spec("cypix_ext._cpu_baseline") is None:
        raise ImportError(
            f"cypix's kernels are not compiled in {__path__[0]}. If that is a checkout, run "
            "`pip install -e .` in it, or start Python in another folder to use the installed copy"
        )
    wanted = os.environ.get("CYPIX_KERNELS") or INSTRUCTION_SETS[-1]
    if wanted not in INSTRUCTION_SETS:
        raise ImportError(f"CYPIX_KERNELS must be 'baseline', 'avx2' or 'avx512', not {wanted!r}")
    supported: int = import_module("cypix_ext._cpu_baseline").widest_instruction_set()
    return INSTRUCTION_SETS[min(INSTRUCTION_SETS.index(wanted), supported)]


INSTRUCTION_SET = _instruction_set()


def fastest_builds(package: str) -> Callable[[str], ModuleType]:
    """The `__getattr__` of a folder of kernels, which imports the best build of each."""

    def find(name: str) -> ModuleType:
        for level in INSTRUCTION_SETS[INSTRUCTION_SETS.index(INSTRUCTION_SET) :: -1]:
            if find_spec(module := f"{package}._{name}_{level}"):
                return import_module(module)
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return find
