"""The settings of the site that ``make docs`` builds."""

from pathlib import Path

import fastmetrics

project, release = "fastmetrics", fastmetrics.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme, html_show_copyright = "furo", False
default_role, highlight_language = "code", "none"
myst_heading_anchors = 3
autodoc_typehints = "none"  # each docstring gives them in words
autodoc_default_options = {"members": True}
napoleon_use_ivar = True

_AT_THE_ROOT = {"index": "README.md", "contributing": "CONTRIBUTING.md"}


def _with_root_page(_, name, source):
    if name in _AT_THE_ROOT:
        text = (Path(__file__).parents[1] / _AT_THE_ROOT[name]).read_text("utf-8")
        source[0] = (
            text.replace("](docs/", "](").replace("](CONTRIBUTING", "](contributing") + source[0]
        )
    source[0] = source[0].replace("```python\n>>>", "```pycon\n>>>")


def setup(app):
    """Let the pages at the repository's root be pages of the site too."""
    app.connect("source-read", _with_root_page)
