"""Compile each `.pyx` in `cypix_ext` for the baseline CPU and, where it asks, again for AVX2.

`CYPIX_CHECKED=1` builds with bounds checks.
"""

import os
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

KERNELS = Path("cypix_ext")
AVX2_MARK = "# Also built for AVX2."
SHARED = "cypix_ext._cython"  # Cython's memoryview support, compiled once for all modules

CHECKED = os.environ.get("CYPIX_CHECKED") == "1"
GENERATED = Path("build", "checked" if CHECKED else "cython")
PLATFORM = sysconfig.get_platform()
X86_64 = PLATFORM.endswith(("x86_64", "amd64"))
ABI3 = not sysconfig.get_config_var("Py_GIL_DISABLED")

# Fused multiply-add would make results depend on the CPU.
if PLATFORM.startswith("win"):
    FLAGS, AVX2_FLAGS = ["/O2", "/fp:precise"], ["/arch:AVX2"]
else:
    FLAGS = ["-O3", "-ffp-contract=off", "-fno-math-errno", "-fno-trapping-math"]
    FLAGS += [] if "-g" in os.environ.get("CFLAGS", "").split() else ["-g0"]
    AVX2_FLAGS = ["-mavx2"]


def extension(name: str, source: Path, flags: list[str]) -> Extension:
    return Extension(
        name,
        [source.as_posix()],
        include_dirs=[str(KERNELS)],
        extra_compile_args=FLAGS + flags,
        define_macros=[("Py_LIMITED_API", "0x030B0000")] if ABI3 else [],
        py_limited_api=ABI3,
    )


def variant(kernel: Path, level: str, flags: list[str]) -> Extension:
    """One build of a kernel, through a stub that gives it a module name of its own."""
    name = [*kernel.parent.parts, f"_{kernel.stem}_{level}"]
    stub = GENERATED / f"{'_'.join(name)}.pyx"
    if not stub.exists():
        stub.write_text(f'include "{kernel.as_posix()}"\n')
    return extension(".".join(name), stub, flags)


GENERATED.mkdir(parents=True, exist_ok=True)
extensions = [extension(SHARED, GENERATED / "_cython.c", [])]
for kernel in sorted(KERNELS.rglob("*.pyx")):
    extensions.append(variant(kernel, "baseline", []))
    if X86_64 and AVX2_MARK in kernel.read_text(encoding="utf-8"):
        extensions.append(variant(kernel, "avx2", AVX2_FLAGS))

setup(
    ext_modules=cythonize(
        extensions,
        include_path=["."],
        shared_utility_qualified_name=SHARED,
        compiler_directives={
            "language_level": 3,
            "binding": False,
            "boundscheck": CHECKED,
            "initializedcheck": CHECKED,
            "wraparound": False,
            "cdivision": True,
            "freethreading_compatible": True,
        },
    ),
    options={
        "build": {"build_base": str(GENERATED)},
        "build_ext": {"parallel": os.cpu_count()},
        "bdist_wheel": {"py_limited_api": "cp311"} if ABI3 else {},
    },
)
