"""Sphinx's settings. The source folder is the repository's root, and the README is the home page.

The Markdown has no directive of Sphinx's, so that it also reads well on a Git host.
"""

import re
import sys
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
sys.path[:0] = [str(HERE), str(ROOT / "python"), str(ROOT / "scripts")]

project = html_title = "Tindra"
root_doc = "README"
include_patterns = ["*.md", "docs/**"]
exclude_patterns = [".*", "build"]
extensions = [
    "breathe",
    "myst_parser",
    "sphinx.ext.autodoc",
    "sphinx.ext.napoleon",
    "sphinxcontrib.mermaid",
    "api_pages",
]

html_theme = "furo"
html_show_copyright = html_copy_source = False
html_css_files, html_static_path = ["tables.css"], ["tables.css"]
myst_heading_anchors = 3
myst_fence_as_directive = ["mermaid"]
default_role = "code"
smartquotes_action = "D"  # Only dashes, since docstrings quote the values of arguments.

# Only docstrings are needed, so Keras, PyMC and the code that runs on them are not loaded.
autodoc_mock_imports = ["keras", "malt", "pymc", "pytensor", "scipy", "tindra.tf.keras", "xarray"]
autodoc_mock_imports += [
    f"keras_tindra.src.{name}" for name in ("distribution_lib", "ops", "random", "rnn", "tensors")
]
autodoc_typehints = "none"
add_module_names = False
toc_object_entries_show_parents = "hide"
napoleon_use_ivar = True
breathe_projects = {"tindra": ROOT / "build" / "doxygen" / "xml"}
breathe_default_project = "tindra"
breathe_show_include = False
suppress_warnings = ["duplicate_declaration.cpp"]  # Each header opens the namespace again.


def _add_contents(app: Any, name: str, source: list[str]) -> None:
    """Each row of the README's table of pages becomes a section of the sidebar."""
    if name == root_doc:
        for part, links in re.findall(r"^\| ([^|]+) \| (\[.*) \|$", source[0], re.MULTILINE):
            pages = "\n".join(re.findall(r"\]\((.*?)\.md\)", links))
            source[0] += f"\n```{{toctree}}\n:hidden:\n:caption: {part}\n\n{pages}\n```\n"


def setup(app: Any) -> None:
    app.connect("source-read", _add_contents)
