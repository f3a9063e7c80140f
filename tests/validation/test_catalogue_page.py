from pathlib import Path
from runpy import run_path


def test_page_in_the_docs_is_that_of_the_code():
    script = run_path(str(Path(__file__).parents[2] / "benchmarks" / "catalogue_page.py"))

    assert script["PAGE"].read_text(encoding="utf-8") == script["build_page"]()
