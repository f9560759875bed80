"""The manual's code runs, its links lead somewhere, and it covers the public names."""

import importlib
import json
import os
import re
import subprocess
import sys
import textwrap
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import nearmost as nm
import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
PUBLIC = [importlib.import_module(f"nearmost{part}") for part in ("", ".sklearn", ".dask")]

FENCE = re.compile(
    r"^(?: *<!-- needs: (?P<needs>[^\n]*) -->\n)? *```(?P<language>\w*)\n(?P<code>.*?)^ *```$",
    re.MULTILINE | re.DOTALL,
)
COMMAND = re.compile(r"^(?:nearmost|python) (?:.*\\\n)*.*", re.MULTILINE)

# For each thing that a block may need: why it is missing, or nothing if it is here.
LACKS = {
    "cuda": nm.absent_backends().get("cuda"),
    "torch": None if find_spec("torch") else "PyTorch is not installed",
    "cluster": None if os.getenv("DASK_SCHEDULER_ADDRESS") else "DASK_SCHEDULER_ADDRESS is not set",
}

# It is given with -c, so that the processes which a block spawns do not run the page again.
RUNNER = """
import json, subprocess, sys

namespace = {"__name__": "__main__"}
for language, code in json.load(sys.stdin):
    if language == "python":
        exec(compile(code, sys.argv[1], "exec"), namespace)
    else:
        subprocess.run(["bash", "-o", "pipefail", "-c", code], check=True)
"""

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


class Step(NamedTuple):
    line: int
    language: str
    code: str
    needs: list[str]


def steps_of(page):
    """Its Python blocks and its commands. Blank lines give a traceback the page's line numbers."""
    text = page.read_text()
    for block in FENCE.finditer(text):
        before = text.count("\n", 0, block.start("code"))
        code = textwrap.dedent(block["code"])
        needs = block["needs"].split(", ") if block["needs"] else []
        if block["language"] == "python":
            yield Step(before + 1, "python", "\n" * before + code, needs)
        if block["language"] == "sh":
            yield from (Step(before + 1, "sh", line, needs) for line in COMMAND.findall(code))


def run_page(page, folder):
    """Returns how the steps that can run here went, and why each of the others cannot."""
    runnable, left_out = [], []
    for step in steps_of(page):
        if step.language == "python":
            compile(step.code, page, "exec")
        if reasons := [LACKS[need] for need in step.needs if LACKS[need]]:
            left_out.append(f"{page.name}:{step.line} ({'; '.join(reasons)})")
        else:
            runnable.append((step.language, step.code))
    # "auto" never takes a software GPU, which would spend the test's time on compiling.
    environment = os.environ | {
        "NEARMOST_DEVICE": "auto",
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    }
    done = subprocess.run(
        [sys.executable, "-c", RUNNER, page],
        input=json.dumps(runnable),
        cwd=folder,
        env=environment,
        capture_output=True,
        text=True,
        timeout=300,
    )
    return done, left_out


def prose_of(page):
    return FENCE.sub("", page.read_text())


def anchors_of(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    names = [re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings]
    return {*names, *(f"{name}-{n}" for name in names for n in range(1, names.count(name)))}


def broken_links(page):
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose_of(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            yield link


@pytest.mark.parametrize("page", [p for p in PAGES if any(steps_of(p))], ids=lambda page: page.name)
def test_the_code_runs(page, tmp_path):
    done, left_out = run_page(page, tmp_path)
    assert done.returncode == 0, done.stderr
    if left_out:
        pytest.skip(f"the page ran, but for {', '.join(left_out)}")


@each_page
def test_links_resolve(page):
    assert list(broken_links(page)) == []


@each_page
def test_no_block_escapes_by_a_slip_of_the_pen(page):
    assert not re.search(r"^ *(```|<!-- needs)", prose_of(page), re.MULTILINE)
    for block in FENCE.finditer(page.read_text()):
        assert block["language"] in ("python", "sh", "cpp", "cmake", "json", "text", "")
        # examples/CMakeLists.txt would pass over such a block.
        assert block["language"] != "cpp" or "`" not in block["code"]


def test_cpp_that_is_not_built_is_quoted_from_code_that_is():
    files = [*ROOT.glob("src/**/*.?pp"), *ROOT.glob("examples/*.cpp")]
    built = {line.strip() for file in files for line in file.read_text().splitlines()}
    quoted = {
        line.strip()
        for page in PAGES
        for block in FENCE.finditer(page.read_text())
        if block["language"] == "cpp" and page.name != "cpp.md"
        for line in block["code"].splitlines()
    }
    assert quoted - built <= {"..."}


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    links = [f"({page.relative_to(ROOT)})" for page in PAGES[1:]]
    assert [link for link in links if link not in readme] == []


@pytest.mark.parametrize("module", PUBLIC, ids=lambda module: module.__name__)
def test_every_public_name_is_in_the_manual(module):
    """As code, on a page that names its module. "Stream" in a sentence does not count."""
    texts = [page.read_text() for page in PAGES]
    code = "\n".join(
        piece
        for text in texts
        if module is nm or module.__name__ in text
        for piece in re.findall(r"```.*?```|`[^`]+`", text, re.DOTALL)
    )
    prefix = r"(?:\bnm\.|`)" if module is nm else r"\b"
    assert [name for name in module.__all__ if not re.search(rf"{prefix}{name}\b", code)] == []


@pytest.mark.parametrize("module", PUBLIC, ids=lambda module: module.__name__)
def test_every_public_name_has_a_docstring(module):
    assert [name for name in module.__all__ if not getattr(module, name).__doc__] == []


def test_every_header_is_in_the_manual():
    text = (ROOT / "docs" / "cpp.md").read_text()
    assert [h.name for h in ROOT.glob("include/nearmost/*") if h.name not in text] == []


def test_a_faulty_page_is_caught(tmp_path, monkeypatch):
    monkeypatch.setitem(LACKS, "cuda", "no GPU")
    page = tmp_path / "page.md"
    page.write_text(
        "# A title\n[here](#a-title) [lost](#b) [gone](gone.md)\n"
        "```python\nx = 1\n```\n"
        "<!-- needs: cuda -->\n```python\nx = 2\n```\n"
        "```sh\nmake nothing\npython -c 'print(3)' \\\n  > made\n```\n"
        "```python\nraise ValueError(x + int(open('made').read()))\n```\n"
    )
    done, left_out = run_page(page, tmp_path)
    assert done.returncode == 1
    assert 'page.md", line 16' in done.stderr
    assert "ValueError: 4" in done.stderr
    assert left_out == ["page.md:8 (no GPU)"]
    assert list(broken_links(page)) == ["#b", "gone.md"]

    page.write_text("```sh\nnearmost search absent.npy absent.npy\n```\n")
    assert run_page(page, tmp_path)[0].returncode == 1
    page.write_text("<!-- needs: cuda -->\n```python\nf(*, k=1)\n```\n")
    with pytest.raises(SyntaxError):
        run_page(page, tmp_path)
