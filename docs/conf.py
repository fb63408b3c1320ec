"""Sphinx settings. The pages stay plain Markdown, so what only the site needs is added here."""

import re
from functools import cached_property

from docutils import nodes
from sphinx.util.docutils import SphinxDirective
from typer.main import get_command
from typer.testing import CliRunner

import loclin
from loclin.cli.main import app as program

project = "loclin"
release = loclin.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "sphinx.ext.napoleon"]

myst_heading_anchors = 3  # as GitHub makes them
default_role = "literal"
smartquotes = False  # they would turn --option into a dash
autodoc_default_options = {
    "members": True,
    "inherited-members": "_MetadataRequester, BaseEstimator, BaseException, float, tuple",
}
autodoc_member_order = "bysource"
autodoc_typehints = "none"  # the docstrings give the types in words
napoleon_use_ivar = True
napoleon_use_rtype = False
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"loclin {release}"
templates_path = ["_theme"]
exclude_patterns = ["_theme"]
html_static_path = ["_theme/static"]
html_css_files = ["site.css"]
html_show_search_summary = False  # a site that is opened from files may not fetch its pages
html_copy_source = False
html_show_copyright = False


class CommandHelp(SphinxDirective):
    """A section for each command, with its `--help`."""

    def run(self):
        sections = []
        for name in get_command(program).commands:
            text = CliRunner().invoke(program, [name, "--help"], prog_name="loclin").output
            title = nodes.title(text=f"loclin {name}")
            body = nodes.literal_block(text=text, language="text")
            sections.append(nodes.section("", title, body, ids=[name]))
        return sections


def adapt_page(app, name, source):
    """Link to the site's copy of the changelog, and make the sidebar from the index's tables."""
    source[0] = source[0].replace("](../CHANGELOG.md", "](changelog.md")
    if name == "index":
        for section in source[0].split("\n## ")[1:]:
            caption = section.partition("\n")[0]
            pages = "\n".join(re.findall(r"^\| \[.+?\]\((.+?)\)", section, re.MULTILINE))
            source[0] += f"\n```{{toctree}}\n:hidden:\n:caption: {caption}\n{pages}\n```\n"


def escape_shapes(app, what, name, member, options, lines):
    """Keep reStructuredText from taking the name in `shape (n_features_in_,)` for a link."""
    lines[:] = [re.sub(r"_(?=[,)])", r"\\_", line) if " : " in line else line for line in lines]


def skip_member(app, what, name, member, skip, options):
    """Leave out scikit-learn's metadata routing, and properties, which their class describes."""
    is_property = isinstance(member, property | cached_property)
    return True if is_property or name.endswith("_request") else None


def setup(app):
    app.add_directive("command-help", CommandHelp)
    app.connect("source-read", adapt_page)
    app.connect("autodoc-process-docstring", escape_shapes, priority=0)
    app.connect("autodoc-skip-member", skip_member)
