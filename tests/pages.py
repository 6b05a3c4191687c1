"""Running the code on the manual's pages. As a script, it redraws the manual's pictures:

python tests/pages.py [PAGE ...]
"""

import contextlib
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
from commands import succeed
from PIL import Image

ROOT = Path(__file__).resolve().parents[1]
README, DOCS = ROOT / "README.md", ROOT / "docs"
PAGES = [README, *sorted(DOCS.rglob("*.md"))]


def blocks(page):
    """The language and text of each block that is run: Python, and a tutorial's commands."""
    languages = "python|sh" if page.parent.name == "tutorials" else "python"
    return re.findall(rf"^```({languages})\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)


def commands(block):
    """The arguments of each `cypix` command in a block of shell."""
    lines = re.findall("^cypix (.*)", block.replace("\\\n", " "), re.M)
    return [shlex.split(line, comments=True) for line in lines]


def pictures(page):
    """The files in docs/pictures/ that a page shows. Its own code must draw them."""
    return re.findall(r"!\[[^]]*\]\((?:\.\./)?pictures/([^)]+)\)", page.read_text("utf-8"))


def run(page):
    """Run a page's blocks in order, in the current folder."""
    plt.switch_backend("agg")  # needs no display
    names = {"__name__": "__main__"}
    for number, (language, code) in enumerate(blocks(page), 1):
        if language == "python":
            exec(compile(code, f"{page.name}, block {number}", "exec"), names)
            continue
        for words in commands(code):
            print(succeed(words))
            assert "-o" not in words or Path(words[words.index("-o") + 1]).exists()
    plt.close("all")


def publish(picture, folder):
    """Copy a picture into the manual. A PNG is cut down to a palette, to keep it small."""
    if picture.suffix == ".png":
        Image.open(picture).convert("RGB").quantize(128).save(folder / picture.name, optimize=True)
    else:
        shutil.copy(picture, folder)


def redraw(pages):
    for page in pages:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            if page == README:
                subprocess.check_call([sys.executable, ROOT / "examples" / "segment.py"])
                publish(Path("output", "segmentation.png"), DOCS)
            elif pictures(page):
                run(page)
                for name in pictures(page):
                    publish(Path(name), DOCS / "pictures")


if __name__ == "__main__":
    redraw([Path(name).resolve() for name in sys.argv[1:]] or PAGES)
