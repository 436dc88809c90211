"""Every code block of the README and the manual runs, and prints what its page shows."""

import importlib.util
import os
import re
import shutil
import subprocess
import sys
from ctypes.util import find_library
from importlib.machinery import PathFinder

import pytest

import run_page
from page_blocks import PAGES, ROOT, blocks, needs, shows


def name_of(page):
    return str(page.relative_to(ROOT))


def hub_folders():
    """KerasHub needs an older Keras, so both are installed apart."""
    folders = (os.environ.get(f"TINDRA_TEST_{name}") for name in ("OLDER_KERAS", "KERAS_HUB"))
    return list(filter(None, folders))


def case(page):
    is_statistical = {"arviz", "pymc"} & set(needs(page))
    return pytest.param(
        page, id=name_of(page), marks=[pytest.mark.statistics] * bool(is_statistical)
    )


@pytest.mark.parametrize("page", [case(page) for page in PAGES if "```" in page.read_text()])
def test_the_page_runs(page, tmp_path):
    folders = hub_folders() if "keras_hub" in needs(page) else []
    for name in needs(page):
        if not (
            shutil.which(name)
            or importlib.util.find_spec(name)
            or PathFinder.find_spec(name, folders)
            or find_library(name.removeprefix("lib"))
        ):
            pytest.skip(f"{name} is not installed")
    command = [sys.executable, run_page.__file__, page, tmp_path]
    path = os.pathsep.join(filter(None, [*folders, os.environ.get("PYTHONPATH")]))
    env = {**os.environ, "PYTHONPATH": path}
    run = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stderr
    for plot in re.findall(rf"\]\({page.stem}/(.*?)\)", page.read_text()):
        assert (tmp_path / plot).exists()


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_every_block_is_run_or_says_why_not(page):
    found = blocks(page)
    for i, block in enumerate(found):
        if name := block.marks.get("file"):
            later = "".join(x.code for x in found[i + 1 :] if "not run" not in x.marks)
            assert name in later or (name == "CMakeLists.txt" and "cmake" in later)
        elif block.language == "python":
            compile(block.code, page, "exec")
        elif block.language == "sh":
            subprocess.run(["bash", "-n", "-c", block.code], check=True)


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_the_targets_that_a_page_names_exist(page):
    named = re.findall(r"(?:^|`)make ([a-z-]+)", page.read_text(), re.MULTILINE)
    targets = re.findall(r"^([a-z-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
    assert set(named) <= set(targets)


@pytest.mark.parametrize(
    "text",
    [
        "```cmake\nproject(x)\n```\n",
        "```text\n1\n```\n",
        "<!-- skip: yes -->\n```python\n1\n```\n",
        "<!-- not run: needs a GPU -->\n```python\n1\n```\n```text\n1\n```\n",
        "- A list\n  ```python\n  1\n  ```\n",
    ],
)
def test_a_block_that_nothing_runs_is_refused(text, tmp_path):
    (tmp_path / "page.md").write_text(text)
    with pytest.raises(ValueError, match=r"page\.md"):
        blocks(tmp_path / "page.md")


def test_output_is_compared():
    assert shows("loss  0.25 in ...\ndone", "loss 0.2501 in 3 s\ndone\n")
    assert not shows("loss 0.25", "loss 0.26")
    assert not shows("3 rows", "4 rows")
    assert not shows("done", "done\nand more")
    assert not shows("loss 0.25", "loss nan")
