"""Parts of the generated Python scripts. Text enters a script only as a quoted literal."""

from lmmcheck.backends.base import OPTIONAL_FIELDS
from lmmcheck.backends.case import Case


def build_dataframe_lines(case: Case, data_file: str) -> list[str]:
    """Return code that builds the data frame `d`, with the levels of its factors in order."""
    return [
        f"d = pd.read_csv({data_file!r}, dtype=str, keep_default_na=False)",
        *(
            f"d[{name!r}] = pd.Categorical(d[{name!r}]).set_categories({list(case.factors[name])})"
            if name in case.factors
            else f"d[{name!r}] = [float(cell or 'nan') for cell in d[{name!r}]]"
            for name in case.data
        ),
    ]


def build_request_lines(case: Case, data_file: str) -> list[str]:
    """Return code that builds `request`, as a function or a program receives it.

    A module or a command may be relative to lmmcheck's working directory. So the script is run
    there, and resolves `data_file` relative to its own path.
    """
    request = {key: value for key, value in case.to_request().items() if key != "data"}
    request["wanted"] = sorted(OPTIONAL_FIELDS)
    return [
        "import csv",
        "import json",
        "from pathlib import Path",
        "",
        "# Run this from the directory in which lmmcheck was run.",
        f"request = {request!r}",
        f"path = Path(__file__).parent / {data_file!r}",
        "with path.open(newline='', encoding='utf-8') as file:",
        "    columns = zip(*csv.reader(file))",
        "request['data'] = {}",
        "for name, *cells in columns:",
        "    if (levels := request['factors'].get(name)) is None:",
        "        request['data'][name] = [json.loads(cell) if cell else None for cell in cells]",
        "    else:",
        "        request['data'][name] = [cell if cell in levels else None for cell in cells]",
        "",
    ]


def build_python_script(*lines: str) -> tuple[str, str]:
    return ".py", "\n".join(lines) + "\n"
