"""Compile each `.pyx` in `cypix_ext` for the baseline CPU, and for the wider ones it asks for.

A kernel asks with a line such as `# Also built for AVX2.` or `# Also built for AVX-512.`
`CYPIX_CHECKED=1` builds with bounds checks.
"""

import os
import re
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

KERNELS = Path("cypix_ext")
MARKS = {"avx2": "# Also built for AVX2.", "avx512": "# Also built for AVX-512."}
SHARED = "cypix_ext._cython"  # Cython's memoryview support, compiled once for all modules

CHECKED = os.environ.get("CYPIX_CHECKED") == "1"
GENERATED = Path("build", "checked" if CHECKED else "cython")
PLATFORM = sysconfig.get_platform()
X86_64 = PLATFORM.endswith(("x86_64", "amd64"))
ABI3 = not sysconfig.get_config_var("Py_GIL_DISABLED")

# Fused multiply-add would make results depend on the CPU.
if PLATFORM.startswith("win"):
    FLAGS = ["/O2", "/fp:precise"]
    LEVEL_FLAGS = {"avx2": ["/arch:AVX2"], "avx512": ["/arch:AVX512"]}
else:
    FLAGS = ["-O3", "-ffp-contract=off", "-fno-math-errno", "-fno-trapping-math"]
    FLAGS += [] if "-g" in os.environ.get("CFLAGS", "").split() else ["-g0"]
    AVX512 = [f"-mavx512{part}" for part in ("f", "cd", "bw", "dq", "vl", "vbmi")]  # as in cpu.h
    LEVEL_FLAGS = {"avx2": ["-mavx2"], "avx512": [*AVX512, "-mprefer-vector-width=512"]}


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
    for level, mark in MARKS.items():
        if X86_64 and mark in kernel.read_text(encoding="utf-8"):
            extensions.append(variant(kernel, level, LEVEL_FLAGS[level]))


def index_page() -> str:
    """The README without its picture and links, which would lead nowhere on a package index."""
    text = Path("README.md").read_text(encoding="utf-8").partition("## Manual")[0]
    return re.sub(r"\[([^]]*)\]\([^)]*\)", r"\1", re.sub(r"!\[.*\n\n", "", text))


setup(
    long_description=index_page(),
    long_description_content_type="text/markdown",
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
