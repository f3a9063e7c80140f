"""Run the examples of each page of the manual, in order, in an empty folder.

    python -m pytest tests/manual_examples.py

Words after a code block's language say how:

    file=NAME    save the block under this name, and do not run it
    status=1     the block's last command ends with this status
    needs=R      skip the block without R
    template     the block shows a form, or needs what only the reader has

Every other `sh` or `python` block has to succeed. A page's Python blocks share their names. A
`text output` block holds lines that the block before it must print.
"""

import contextlib
import io
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[1]


def read_examples(page):
    for token in MarkdownIt().parse(page.read_text(encoding="utf-8")):
        if token.type == "fence" and token.info:
            language, *words = token.info.split()
            options = dict(word.partition("=")[::2] for word in words)
            is_runnable = language in {"sh", "python"} or options.keys() & {"file", "output"}
            if is_runnable and "template" not in options:
                yield f"{page.name}, line {token.map[0] + 1}", language, options, token.content


PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if any(read_examples(page))
]


def run_shell_example(code, status, location):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = {**os.environ, "PATH": path, "COLUMNS": "80"}
    completed_process = subprocess.run(
        ["bash", "-ec", code], capture_output=True, text=True, env=environment
    )
    assert completed_process.returncode == status, (
        f"{location}\n{completed_process.stdout}\n{completed_process.stderr}"
    )
    return completed_process.stdout + completed_process.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run_and_print_what_is_shown(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    names, printed = {"__name__": "__main__"}, None
    has_r = shutil.which("Rscript") or os.environ.get("LMMCHECK_REQUIRE_R")
    for location, language, options, code in read_examples(page):
        if "file" in options:
            Path(options["file"]).write_text(code, encoding="utf-8")
        elif "output" in options:
            for line in code.splitlines() if printed is not None else ():
                assert " ".join(line.split()) in " ".join(printed.split()), f"{location}\n{printed}"
        elif "needs" in options and not has_r:
            printed = None
        elif language == "sh":
            printed = run_shell_example(code, int(options.get("status", 0)), location)
        else:
            with contextlib.redirect_stdout(io.StringIO()) as stream:
                exec(compile(code, location, "exec"), names)
            printed = stream.getvalue()
