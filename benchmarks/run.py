"""Run the benchmarks, and write their figures and a chart into docs/benchmarks.md.

    python benchmarks/run.py [NAME ...]

Names such as `bench_lbp` run only those, and only print. Each benchmark has a process of its own,
with BLAS and OpenMP held to one thread. Leave the machine idle meanwhile.
"""

import importlib
import multiprocessing
import os
import platform
import re
import sys
from concurrent.futures import ProcessPoolExecutor
from importlib.metadata import version
from pathlib import Path

from harness import Cell, Row, data_folder
from matplotlib.figure import Figure

import cypix_ext

HERE = Path(__file__).parent
PAGE = HERE.parent / "docs" / "benchmarks.md"
MARK = "<!-- benchmarks/run.py writes everything between these two marks. -->"
KINDS = ("bench", "grid", "accuracy", "scale")
PACKAGES = [
    *("numpy", "scipy", "scikit-image", "scikit-learn", "itk-texturefeatures", "faiss-cpu"),
    *("opencv-python-headless", "pyradiomics-cuda", "flash-radiomics"),
]


def measured(name: str) -> list[Row | Cell]:
    rows = []
    for row in importlib.import_module(name).rows():
        print(line(row) if isinstance(row, Row) else row, flush=True)
        rows.append(row)
    return rows


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def line(row: Row) -> str:
    ratio = number(row.ratio) if row.ours > 0 else ""
    target = "" if row.target is None else number(row.target)
    missed = " **missed**" * bool(row.target and row.ours * row.target > row.peer)
    figures = f"{number(row.ours)} | {number(row.peer)} | {row.unit} | {ratio} | {target}{missed}"
    return f"| {row.job} | {row.against} | {figures} | {row.note} |"


def table(rows: list[Row]) -> str:
    head = "| Job | Against | cypix | Other | Unit | Ratio | Target | Note |"
    return "\n".join([head, "|---|---|--:|--:|---|--:|--:|---|", *map(line, rows)])


def grid(cells: list[Cell]) -> str:
    times = {(cell.row, cell.column): number(cell.time) for cell in cells}
    rows, columns = (list(dict.fromkeys(names)) for names in zip(*times, strict=True))
    lines = [["ns/pixel", *columns], ["---", *["--:"] * len(columns)]]
    lines += [[row, *(times.get((row, column), "") for column in columns)] for row in rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def machine() -> str:
    cpus = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpus.read_text()) if cpus.exists() else None
    packages = ", ".join(f"{name} {version(name)}" for name in PACKAGES)
    return (
        f"Measured on {model[1] if model else platform.processor()}, {os.cpu_count()} CPUs, with "
        f"the {cypix_ext.INSTRUCTION_SET} kernels; Python {platform.python_version()}, {packages}."
    )


def chart(rows: list[Row], path: Path) -> None:
    rows = sorted(rows, key=lambda row: row.ratio)
    figure = Figure(figsize=(10, 1 + 0.42 * len(rows)), layout="constrained")
    axes, places = figure.subplots(), range(len(rows))
    bars = axes.barh(places, [row.ratio for row in rows], color="#0072b2", log=True)
    axes.bar_label(bars, [f"{number(row.ratio)}x" for row in rows], padding=4)
    axes.plot(
        [row.target or float("nan") for row in rows], places, "|", color="#e69f00", ms=16, mew=2
    )
    axes.set_yticks(places, [f"{row.job}\nagainst {row.against}" for row in rows], fontsize=8)
    axes.set(xlim=(1, 2 * rows[-1].ratio), xlabel="Times as fast, on one thread (mark: target)")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path)


def main(names: list[str]) -> None:
    every = [path.stem for kind in KINDS for path in sorted(HERE.glob(f"{kind}_*.py"))]
    if unknown := set(names) - set(every):
        raise SystemExit(f"no benchmark {', '.join(unknown)}: choose from {', '.join(every)}")
    if not names:
        data_folder()  # fail now, not many minutes in
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    rows: dict[str, list] = {kind: [] for kind in KINDS}
    for name in names or every:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            rows[name.split("_")[0]] += process.submit(measured, name).result()
    if not names:
        write_page(rows)


def write_page(rows: dict[str, list]) -> None:
    timed = [row for row in rows["bench"] + rows["grid"] if isinstance(row, Row)]
    headlines = [row for row in timed if row.headline]
    chart(headlines, PAGE.with_suffix(".png"))
    cells = [cell for cell in rows["grid"] if isinstance(cell, Cell)]
    sections = {
        "Against peers": table(headlines),
        "Time of the five-feature map, by window, bins and type": grid(cells),
        "Other speed targets": table([row for row in timed if not row.headline]),
        "Accuracy": table(rows["accuracy"]),
        "Memory and scale": table(rows["scale"]),
    }
    before, _, after = PAGE.read_text("utf-8").split(MARK)
    figures = [machine(), *(f"## {title}\n\n{text}" for title, text in sections.items())]
    PAGE.write_text("\n\n".join([before + MARK, *figures, MARK + after]), "utf-8")


if __name__ == "__main__":
    main(sys.argv[1:])
