"""Set up what a job needs in .venv, and run it: python scripts/run.py JOB [ARGUMENT ...]

demo      segment a picture of textures from a few strokes
test      the tests; arguments go to pytest, as they do for the next three
napari    the plug-in's tests, in napari; without a screen, put xvfb-run before the command
checked   the tests, on an installed wheel with bounds checks
sanitize  the tests, on an installed wheel under AddressSanitizer and UBSan (Linux, gcc)
lint      ruff, cython-lint, mypy and import-linter
docs      build the manual in build/site, strictly; "docs serve" shows it in a browser
bench     time cypix beside its peers
"""

import os
import subprocess
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

if sys.version_info < (3, 11):  # noqa: UP036
    raise SystemExit("cypix needs Python 3.11 or later")

from project import (
    ONE_THREAD,
    PYTEST,
    ROOT,
    SETTINGS,
    Word,
    build_wheel,
    copy_tests,
    environment,
    isolate,
    output,
    pip,
    requirements,
    run,
)

VENV = ROOT / ".venv"
KERNELS = ROOT / "cypix_ext"


def _built(*extras: str) -> Path:
    """A Python that has some extras' packages and imports this checkout, with fresh kernels."""
    python = environment(VENV, requirements(*extras) | set(SETTINGS["build-system"]["requires"]))
    site = output(python, "-c", "import sysconfig; print(sysconfig.get_path('purelib'))")
    Path(site, "cypix-checkout.pth").write_text(str(ROOT))
    print("Compiling the kernels that changed; all of them take a few minutes", flush=True)
    run(python, "setup.py", "--quiet", "build_ext", "--inplace")
    return python


def _test_wheel(
    arguments: list[str], building: Mapping[str, str], testing: Mapping[str, str]
) -> None:
    """Test a wheel outside the checkout, with variables set for the build and for the tests."""
    python = environment(VENV, requirements("test") | {"build>=1.4"})
    with TemporaryDirectory() as name:
        folder = Path(name)
        wheel = build_wheel(python, folder, building)
        pip(python, "install", "--no-deps", "--target", folder / "site", wheel)
        env = {"PYTHONPATH": str(folder / "site"), **ONE_THREAD, **testing}
        run(python, *PYTEST, *arguments, cwd=copy_tests(folder / "project"), env=env)


def demo(arguments: list[str]) -> None:
    run(_built("examples"), ROOT / "examples/segment.py", *arguments, cwd=Path.cwd())


def test(arguments: list[str]) -> None:
    run(_built("test"), *PYTEST, *arguments, env=ONE_THREAD)


def napari(arguments: list[str]) -> None:
    env = {"CYPIX_REQUIRE_NAPARI": "1", **ONE_THREAD}  # fail where the other jobs skip
    run(_built("test", "napari"), "-m", "pytest", "tests/napari_plugin", *arguments, env=env)


def checked(arguments: list[str]) -> None:
    _test_wheel(arguments, {"CYPIX_CHECKED": "1"}, {})


def sanitize(arguments: list[str]) -> None:
    # float-cast-overflow is not part of "undefined", and its result differs between CPUs.
    flags = "-fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all"
    # Python is not built with the sanitizer, so its runtime has to be loaded first, and with it
    # the C++ library, or it cannot follow the exceptions that SciPy and GDAL throw.
    runtimes = [output("gcc", f"-print-file-name={name}.so") for name in ("libasan", "libstdc++")]
    _test_wheel(
        ["--capture=sys", *arguments],  # a report is written straight to the descriptor
        {"CC": "gcc", "CFLAGS": f"-g {flags}", "LDFLAGS": flags},
        {
            "LD_PRELOAD": " ".join(filter(os.path.isabs, runtimes)),
            "PYTHONMALLOC": "malloc",
            "ASAN_OPTIONS": "detect_leaks=0:allocator_may_return_null=1",
            "UBSAN_OPTIONS": "print_stacktrace=1",
        },
    )


def lint(arguments: list[str]) -> None:
    tools = environment(VENV, requirements("lint")).parent
    checks: list[list[Word]] = [
        [tools / "ruff", "check", *arguments],
        [tools / "ruff", "format", "--check"],
        [tools / "cython-lint", *KERNELS.rglob("*.pyx"), *KERNELS.rglob("*.pxd")],
        [tools / "mypy"],
        [tools / "lint-imports"],
    ]
    os.environ["PATH"] = f"{tools}{os.pathsep}{os.environ['PATH']}"  # cython-lint runs pycodestyle
    raise SystemExit(sum(subprocess.call(check, cwd=ROOT) != 0 for check in checks))


def docs(arguments: list[str]) -> None:
    run(environment(VENV, requirements("docs")), "-m", "mkdocs", *(arguments or ["build"]))


def bench(arguments: list[str]) -> None:
    run(_built("bench"), "benchmarks/run.py", *arguments)


JOBS: dict[str, Callable[[list[str]], None]] = {
    job.__name__: job for job in (demo, test, napari, checked, sanitize, lint, docs, bench)
}

if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1] not in JOBS:
        raise SystemExit(__doc__)
    isolate()
    JOBS[sys.argv[1]](sys.argv[2:])
