import csv

import numpy as np

from lmmcheck.study import CsvLayout, load_study, parse_first_row
from study_tables import build_study_table


def test_every_float_and_message_reads_back_to_the_last_bit():
    layout = CsvLayout.from_study(load_study(build_study_table()))
    shape = len(layout.numeric_names), 500
    numbers = np.random.default_rng(0).integers(0, 2**63, shape).view(float)
    numbers[:, :6] = [np.nan, np.inf, -np.inf, -0.0, 5e-324, 1e22]
    messages = np.array(["", ' a, "b"\r\n#c ', "体重 \udc80", "],[", "NA"] * 100, dtype=object)
    columns = dict(zip(layout.numeric_names, numbers, strict=True))
    columns |= {"ols.singular": np.arange(500) % 3 == 0, "ols.failure": messages}

    parsed_columns = layout.parse_rows(layout.format_rows([], 0, columns))

    for name, values in columns.items():
        assert list(map(repr, parsed_columns[name].tolist())) == list(map(repr, values.tolist()))


def test_text_starts_no_spreadsheet_formula_and_reads_back_unchanged():
    layout = CsvLayout(["scenario.a", "scenario.b"], ["-c.truth"], ["m.singular"], ["m.failure"])
    failures = ["=1+1", " @x", "'-y", ""]
    columns = {
        "-c.truth": np.full(4, -2.0),
        "m.singular": np.zeros(4, bool),
        "m.failure": np.array(failures, dtype=object),
    }

    header, rows = layout.format_header(), layout.format_rows(["-exp(1)", "'+LPS'"], 0, columns)

    cells = {cell for row in csv.reader((header + rows).decode().splitlines()) for cell in row}
    assert {cell for cell in cells if cell.startswith(("=", "+", "-", "@"))} == {"-2.0"}
    assert CsvLayout.from_header(header) == layout
    assert parse_first_row(rows)[:2] == ["-exp(1)", "'+LPS'"]
    assert layout.parse_rows(rows)["m.failure"].tolist() == failures
