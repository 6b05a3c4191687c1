"""Prove what one x86-64 Linux machine can about every platform. See docs/platforms.md.

Needs micromamba, qemu-user and gcc-aarch64-linux-gnu.
"""

import argparse
import difflib
import os
import re
import shlex
import subprocess
import sys
import time
import zipfile
from pathlib import Path

from project import (
    ONE_THREAD,
    ROOT,
    SETTINGS,
    Word,
    copy_tests,
    environment,
    isolate,
    output,
    pip,
    requirements,
    run,
)
from toolchains import CACHE, conda, cross_build, fresh, installed, sdist, tools, wheel

PYTHONS = ("3.11", "3.12", "3.13", "3.14", "3.15")
WITHOUT_EXTRAS = ("3.15",)  # scikit-image has no wheels for it
WORKFLOW = ROOT / ".github/workflows/wheels.yml"
FINGERPRINT = ROOT / "tests/fingerprint.py"
CIBUILDWHEEL = SETTINGS["tool"]["cibuildwheel"]

pytest_arguments: list[str] = []


def _baseline_builds() -> list[Path]:
    """Where each kernel's baseline module lies in a wheel, without its suffix."""
    kernels = (path.relative_to(ROOT) for path in ROOT.glob("cypix_ext/**/*.pyx"))
    return [kernel.with_name(f"_{kernel.stem}_baseline") for kernel in kernels]


def workflow() -> None:
    """actionlint accepts the workflow, and cibuildwheel selects wheels for each of its jobs."""
    run(conda("actionlint") / "bin/actionlint", WORKFLOW)
    for platform in re.findall(r"\{ platform: (\w+)", WORKFLOW.read_text()):
        system = {"mac": "macos", "win": "windows"}.get(platform[:3], "linux")
        ask = ["cibuildwheel", "--print-build-identifiers", f"--platform={system}", "--archs=all"]
        builds = output("env", f"CIBW_BUILD=cp3*-{platform}", tools(), "-m", *ask).split()
        print(platform, *(build.split("-")[0] for build in builds))
        expect({f"cp311-{platform}", f"cp314t-{platform}"} <= set(builds), "a wheel is left out")


def audit() -> None:
    """The wheel holds every kernel, uses only the stable ABI, and qualifies as manylinux."""
    with zipfile.ZipFile(wheel()) as archive:
        names = set(archive.namelist())
    wanted = {"cypix/py.typed", *(f"{build.as_posix()}.abi3.so" for build in _baseline_builds())}
    expect(wanted <= names, f"the wheel lacks {wanted - names}")
    run(tools(), "-m", "abi3audit", "--strict", "--summary", wheel())
    repair = ["repair", "--plat=manylinux_2_28_x86_64", "--wheel-dir", str(fresh("repaired"))]
    path = f"{tools().parent}:{os.environ['PATH']}"
    run(tools(), "-m", "auditwheel", *repair, wheel(), env={"PATH": path})


def install() -> None:
    """The README's example runs from the wheel, the sdist and a git URL of the last commit."""
    example = re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.S)
    if example is None:
        raise SystemExit("README.md has no Python example")
    for source in (wheel(), sdist(), f"git+{ROOT.as_uri()}"):
        print(f"From {source}", flush=True)
        python = environment(fresh("install"), set())
        pip(python, "install", "--no-compile", source)
        run(python, "-c", example[1], cwd=fresh("elsewhere"))


def pythons() -> None:
    """One wheel passes the tests on each Python."""
    for version in PYTHONS:
        _test(version, conda(f"python={version}"), wheel(), extras=version not in WITHOUT_EXTRAS)


def oldest() -> None:
    """The wheel passes the tests with the oldest Python, NumPy and SciPy that it declares."""
    pins = {line.replace(">=", "==") for line in requirements()}
    _test("oldest", conda(f"python={PYTHONS[0]}"), wheel(), pins=pins)


def free_threaded() -> None:
    """A free-threaded build leaves the GIL off and passes the tests."""
    prefix = conda("python-freethreading=3.14")
    builder = environment(CACHE / "environments/builder", {"build>=1.4"}, prefix / "bin/python")
    python = _test("free-threaded", prefix, wheel("free-threaded", builder))
    names = ", ".join(".".join(build.parts) for build in _baseline_builds())
    code = f"import sys, {names}; print(sys._is_gil_enabled())"
    expect(output(python, "-c", code, cwd=CACHE) == "False", "a kernel turns the GIL on")


def old_cpu() -> None:
    """CPUs without AVX2 get the baseline kernels, and the same bits."""
    code = "import cypix, cypix_ext; print(cypix_ext.INSTRUCTION_SET)"
    # No AVX; AVX but no AVX2; AVX2 that the operating system does not save; AVX2.
    for cpu in ("Nehalem", "Nehalem,+xsave,+avx", "Nehalem,+avx,+avx2", "max"):
        chosen = output(*_emulated("x86_64", cpu), _plain(), "-c", code, cwd=CACHE)
        print(cpu, chosen)
        expect(chosen == ("avx2" if cpu == "max" else "baseline"), "the wrong kernels were chosen")
    _same_bits(*_emulated("x86_64", "Nehalem"), _plain())


def arm64() -> None:
    """An arm64 build, emulated, gives the same bits."""
    prefix = conda("python=3.14", "linux-aarch64")
    site = cross_build("arm64", "aarch64-linux-gnu-gcc", "aarch64", prefix / "include/python3.14")
    target = ["--platform=manylinux_2_28_aarch64", "--python-version=3.14", "--only-binary=:all:"]
    pip(tools(), "install", "--no-compile", *target, "--target", site, *requirements())
    emulator = [*_emulated("aarch64", "neoverse-n1"), "-L", "/usr/aarch64-linux-gnu"]
    _same_bits(*emulator, "-E", f"PYTHONPATH={site}", prefix / "bin/python3.14")


def windows() -> None:
    """The kernels compile and link for Windows, with clang and MinGW's headers."""
    prefix = conda("python=3.12", "win-64")
    library = str(prefix / "libs/python3.lib")
    cross_build("windows", _zig("x86_64-windows-gnu"), "x86_64", prefix / "include", library)


def musl() -> None:
    """The kernels compile and link against musl."""
    headers = conda(f"python={PYTHONS[0]}") / f"include/python{PYTHONS[0]}"
    cross_build("musl", _zig("x86_64-linux-musl"), "x86_64", headers)


def expect(condition: bool, fault: str) -> None:
    if not condition:
        raise SystemExit(fault)


def _zig(target: str) -> str:
    return f"{tools()} -m ziglang cc -target {target}"


def _emulated(machine: str, cpu: str) -> list[str]:
    # OpenBLAS has to look at the emulated CPU, even if it has been told what the real one is.
    return [f"qemu-{machine}", "-cpu", cpu, "-U", "OPENBLAS_CORETYPE"]


def _plain() -> Path:
    return installed("plain", sys.executable, requirements(), wheel())


def _same_bits(*python: Word) -> None:
    native, other = (output(*words, FINGERPRINT).splitlines() for words in ([_plain()], python))
    expect(native == other, "\n".join(difflib.unified_diff(native, other, n=0, lineterm="")))
    print(f"All {len(native)} digests are the same")


def _test(
    name: str, prefix: Path, built: Path, *, extras: bool = False, pins: set[str] | None = None
) -> Path:
    """Test a wheel as cibuildwheel does, with or without the extras. Return its Python."""
    options = CIBUILDWHEEL["overrides"][0] if extras else CIBUILDWHEEL
    packages = requirements("test") if extras else set(options["test-requires"])
    python = installed(name, prefix / "bin/python", packages | (pins or requirements()), built)
    print(f"Testing {built.name} on {output(python, '--version')}", flush=True)
    command = [python, *shlex.split(options["test-command"])[1:], "--quiet", *pytest_arguments]
    run(*command, cwd=copy_tests(fresh("project")))
    return python


PROOFS = {
    proof.__name__.replace("_", "-"): proof
    for proof in (
        workflow,
        audit,
        install,
        pythons,
        oldest,
        free_threaded,
        old_cpu,
        arm64,
        windows,
        musl,
    )
}


def main() -> int:
    listing = "\n".join(f"{name:15}{proof.__doc__}" for name, proof in PROOFS.items())
    parser = argparse.ArgumentParser(
        description=__doc__, epilog=listing, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("proofs", nargs="*", metavar="PROOF", help="by default, all")
    parser.add_argument("--pytest", default="", metavar="ARGUMENTS", help="to run fewer tests")
    arguments = parser.parse_args()
    if unknown := set(arguments.proofs) - set(PROOFS):
        parser.error(f"no proof is named {', '.join(unknown)}: choose from {', '.join(PROOFS)}")
    pytest_arguments.extend(shlex.split(arguments.pytest))
    isolate()
    os.environ.update(ONE_THREAD)
    verdicts = []
    for name in arguments.proofs or PROOFS:
        print(f"\n== {name}: {PROOFS[name].__doc__}", flush=True)
        start, verdict = time.monotonic(), "proved"
        try:
            PROOFS[name]()
        except (SystemExit, OSError, subprocess.CalledProcessError) as failure:
            print(failure, flush=True)
            verdict = "FAILED"
        verdicts.append(f"{verdict} {name} in {time.monotonic() - start:.0f} s")
    print("", *verdicts, sep="\n")
    return any(line.startswith("FAILED") for line in verdicts)


if __name__ == "__main__":
    sys.exit(main())
