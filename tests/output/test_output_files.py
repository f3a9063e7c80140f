"""No command replaces or deletes a file that lmmcheck did not write."""

import errno
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import lmmcheck
from lmmcheck.errors import StorageError
from lmmcheck.output import (
    MANIFEST_NAME,
    prepare_output_directory,
    require_owned_files,
    write_owned_files,
)
from lmmcheck.validation.cases import counterexamples

RESULTS = Path(__file__).parents[2] / "results"
FORMULA = "y ~ x + (1 | id)"
DATA = pd.DataFrame(
    {"id": np.repeat(range(6), 4), "x": [0, 1, 2, 3] * 6, "y": np.sin(np.arange(24.0) ** 2)}
)
STUDY = {
    "parameters": {"n": 10},
    "design": {"id": {"units": "n"}, "x": {"levels": [0, 1]}},
    "truth": {"response": "y", "mean": "0.5 * x", "residual": {"sd": 1}},
    "methods": {"ols": {"formula": "y ~ x"}, "again": {"formula": "y ~ 1 + x"}},
    "contrasts": {"slope": "slope(x)"},
}
# Each command, and the function that does its computation.
COMMANDS = {
    "simulate": (
        lambda out: lmmcheck.simulate(STUDY, 20, jobs=1, out=out),
        "lmmcheck.study.run_study",
    ),
    "theory": (
        lambda out: lmmcheck.theory(STUDY, out=out),
        "lmmcheck.study.build_exact_outcome",
    ),
    "power": (
        lambda out: lmmcheck.power(STUDY, "n", method="ols", jobs=1, out=out),
        "lmmcheck.api.studies.power_analysis.create_executor",
    ),
    "validate": (
        lambda out: lmmcheck.validate(
            "lmmcheck", only="n_obs_counts_the_rows_used", examples=1, jobs=1, out=out
        ),
        "lmmcheck.api.validating.check_properties",
    ),
    "audit": (
        lambda out: lmmcheck.audit(DATA, FORMULA, backends=["lmmcheck"], out=out),
        "lmmcheck.api.auditing.Audit",
    ),
    "claims": (
        lambda out: lmmcheck.claims(only="M34", out=out),
        "lmmcheck.api.teaching.ClaimsResult",
    ),
}


def read_files(directory):
    paths = (path for path in directory.rglob("*") if path.is_file())
    return {path.relative_to(directory): path.read_bytes() for path in paths}


def write_user_file(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("# My own work\n")


def forbid_call(monkeypatch, target):
    monkeypatch.setattr(target, lambda *_, **__: pytest.fail("The computation was started."))


@pytest.mark.parametrize("name", COMMANDS)
def test_a_users_file_of_any_output_name_stops_the_command_early(name, tmp_path, monkeypatch):
    run_command, computation = COMMANDS[name]
    run_command(tmp_path / "output")
    run_command(tmp_path / "output")
    # The name of a stored scenario is a digest, which no user's file has.
    relative_paths = [
        path
        for path in read_files(tmp_path / "output")
        if path.suffix != ".lock" and path.parts[0] != "scenarios"
    ]
    forbid_call(monkeypatch, computation)

    assert len(relative_paths) >= 5
    for index, relative_path in enumerate(relative_paths):
        path = tmp_path / str(index) / relative_path
        write_user_file(path)
        with pytest.raises(lmmcheck.InputError, match="did not write") as caught:
            run_command(tmp_path / str(index))
        assert path.name in str(caught.value)
        assert path.read_text() == "# My own work\n"


@pytest.mark.parametrize("name", ["checks.csv", "zip.svg", "claims/report.md"])
def test_run_checks_both_of_its_directories_early(name, tmp_path, monkeypatch):
    write_user_file(tmp_path / name)
    forbid_call(monkeypatch, "lmmcheck.api.main_job.simulate")

    with pytest.raises(lmmcheck.InputError, match="did not write"):
        lmmcheck.run(tmp_path)


def test_theory_ignores_a_users_file_that_only_a_simulation_would_replace(tmp_path):
    for name in ("zip.svg", "fits.csv"):
        write_user_file(tmp_path / name)

    lmmcheck.theory(STUDY, out=tmp_path)

    assert {(tmp_path / name).read_text() for name in ("zip.svg", "fits.csv")} == {
        "# My own work\n"
    }


def test_a_users_export_of_a_result_is_protected(tmp_path):
    result = lmmcheck.theory(STUDY)
    exports = {
        "performance.csv": result.to_frame().assign(note="mine").to_csv(index=False),
        "result.json": json.dumps({**result.to_dict(), "note": "mine"}, indent=2),
    }
    for name, text in exports.items():
        directory = tmp_path / name
        directory.mkdir()
        (directory / name).write_text(text)

        with pytest.raises(lmmcheck.InputError, match="did not write"):
            result.write(directory)
        assert (directory / name).read_text() == text


def test_a_users_export_beside_a_manifest_is_not_removed(tmp_path):
    lmmcheck.theory(STUDY, out=tmp_path)
    fits = lmmcheck.simulate(STUDY, 20, jobs=1).to_frame("fits")
    fits.to_csv(tmp_path / "fits.csv", index=False)

    lmmcheck.theory(STUDY, out=tmp_path)

    assert (tmp_path / "fits.csv").exists()


def test_an_edited_file_is_protected_and_nothing_else_changes(tmp_path):
    write_owned_files(tmp_path, {"report.md": "old\n", "tables.csv": "old\n"})
    (tmp_path / "tables.csv").write_text("old\nmy note\n")
    expected_content = read_files(tmp_path)

    with pytest.raises(lmmcheck.InputError, match=r"tables\.csv.*edited"):
        write_owned_files(tmp_path, {"report.md": "new\n", "tables.csv": "new\n"})
    assert read_files(tmp_path) == expected_content


def test_converted_line_endings_and_an_earlier_version_are_still_owned(tmp_path):
    for text in ("first\n", "second\n"):
        write_owned_files(tmp_path, {"report.md": text})
    (tmp_path / "report.md").write_bytes(b"first\r\n")

    write_owned_files(tmp_path, {"report.md": "third\n"})

    assert (tmp_path / "report.md").read_text() == "third\n"


@pytest.fixture
def results_without_manifests(tmp_path):
    ignore = shutil.ignore_patterns(MANIFEST_NAME, "published.md", "*replicates*")
    return shutil.copytree(RESULTS, tmp_path / "results", ignore=ignore)


def test_output_without_a_manifest_is_recognised_and_can_be_replaced(results_without_manifests):
    directory = results_without_manifests
    require_owned_files(directory / path for path in read_files(directory))

    (directory / "result.json").unlink()  # It would reserve the directory for `run`.
    lmmcheck.theory(STUDY, out=directory)

    assert "slope" in (directory / "truths.csv").read_text()
    assert not (directory / "zip.svg").exists()


def test_every_kind_of_result_is_recognised_without_a_manifest(tmp_path):
    fit, null_fit = (lmmcheck.fit(text, DATA, method="ML") for text in (FORMULA, "y ~ (1 | id)"))
    results = [
        fit,
        fit.contrast("slope(x)"),
        fit.matrices("0"),
        lmmcheck.compare(null_fit, fit),
        lmmcheck.replicate(STUDY, 1),
        lmmcheck.theory(STUDY),
        lmmcheck.audit(DATA, FORMULA, backends=["lmmcheck"]),
    ]
    for index, result in enumerate(results):
        directory = tmp_path / str(index)
        result.write(directory)
        expected_files = read_files(directory)
        (directory / MANIFEST_NAME).unlink()

        result.write(directory)

        actual_files = read_files(directory)
        manifests = (files.pop(Path(MANIFEST_NAME)) for files in (actual_files, expected_files))
        actual_lines, expected_lines = (sorted(manifest.splitlines()) for manifest in manifests)
        assert (actual_files, actual_lines) == (expected_files, expected_lines)


def test_a_new_manifest_lists_the_tables_of_an_existing_report(results_without_manifests):
    directory = results_without_manifests
    write_owned_files(directory, {"report.html": "new\n", "report.md": "new\n"})

    write_owned_files(directory, {"truths.csv": "new\n"})

    assert (directory / "truths.csv").read_text() == "new\n"


@pytest.mark.parametrize("first_command", COMMANDS)
def test_a_directory_is_never_shared_by_two_commands(first_command, tmp_path):
    COMMANDS[first_command][0](tmp_path)

    # lmmcheck 0.2.0 wrote no manifest.
    for _ in ("with the manifest", "without it"):
        expected_files = read_files(tmp_path)
        for command in COMMANDS.keys() - {first_command}:
            with pytest.raises(lmmcheck.InputError, match=f"output of '{first_command}"):
                COMMANDS[command][0](tmp_path)
        assert read_files(tmp_path) == expected_files
        (tmp_path / MANIFEST_NAME).unlink(missing_ok=True)
    COMMANDS[first_command][0](tmp_path)


def test_write_rejects_the_directory_of_another_command(results_without_manifests):
    with pytest.raises(lmmcheck.InputError, match="output of 'run'"):
        lmmcheck.fit(FORMULA, DATA).write(results_without_manifests)


def test_an_interrupted_command_reserves_its_directory_only_if_it_wrote_output(tmp_path):
    prepare_output_directory(tmp_path, command="validate")
    prepare_output_directory(tmp_path, command="simulate")
    (tmp_path / "replicates").mkdir()

    with pytest.raises(lmmcheck.InputError, match="output of 'simulate'"):
        prepare_output_directory(tmp_path, command="validate")


def test_a_full_disk_is_a_storage_error(tmp_path, monkeypatch):
    def raise_disk_full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", raise_disk_full)

    with pytest.raises(StorageError, match="No space left"):
        write_owned_files(tmp_path, {"report.md": "text"})


@pytest.mark.parametrize(
    ("name", "edit"),
    [
        ("report.md", lambda text: f"{text}\nAsk Zebedee about this.\n"),
        ("skin_icc/report.md", lambda text: f"{text}\nAsk Zebedee about this.\n"),
        ("claims/report.md", lambda _: "# Claims\n"),
        ("result.json", lambda _: '{\n  "format_version": 1,\n  "ok": true\n}\n'),
        ("skin_icc/tables.csv", lambda _: "contrast,method,estimate\n"),
        ("power.svg", lambda _: '<svg xmlns="http://www.w3.org/2000/svg"/>'),
    ],
)
def test_a_users_file_among_output_without_a_manifest_is_protected(
    results_without_manifests, name, edit
):
    path = results_without_manifests / name
    path.write_text(edit(path.read_text(encoding="utf-8")), encoding="utf-8")

    with pytest.raises(lmmcheck.InputError, match="did not write"):
        require_owned_files([path])


def test_clearing_a_counterexample_leaves_a_users_script_and_data(results_without_manifests):
    directory = next(results_without_manifests.rglob("script.R")).parent
    for name in ("script.py", "data-99.csv"):
        write_user_file(directory / name)

    counterexamples.remove_counterexample(directory)

    assert {path.name for path in directory.iterdir()} == {"script.py", "data-99.csv"}


def test_a_users_table_in_place_of_stored_estimates_is_not_truncated(tmp_path):
    lmmcheck.simulate(STUDY, 20, jobs=1, out=tmp_path)
    path = tmp_path / "replicates" / "estimates.csv"
    lmmcheck.estimates(tmp_path).to_csv(path)
    expected_content = path.read_bytes()

    with pytest.raises(lmmcheck.InputError, match="did not write"):
        lmmcheck.simulate(STUDY, 20, jobs=1, out=tmp_path)
    assert path.read_bytes() == expected_content


def test_archiving_a_report_replaces_only_an_archived_report(tmp_path):
    for seed in (1, 2, 1, 2, 1):
        lmmcheck.simulate(STUDY, 20, jobs=1, seed=seed, out=tmp_path)
    path = tmp_path / "replicates" / "report.html"
    write_user_file(path)

    with pytest.raises(lmmcheck.InputError, match="did not write"):
        lmmcheck.simulate(STUDY, 20, jobs=1, seed=2, out=tmp_path)
    assert path.read_text() == "# My own work\n"


@pytest.mark.parametrize("suffix", ["svg", "png", "pdf"])
def test_a_plot_replaces_only_an_earlier_plot(suffix, tmp_path):
    from matplotlib.figure import Figure

    fit, path = lmmcheck.fit(FORMULA, DATA), tmp_path / f"plot.{suffix}"
    fit.plot(path)
    fit.plot(path)
    Figure().savefig(path)
    expected_content = path.read_bytes()

    with pytest.raises(lmmcheck.InputError, match="did not write"):
        fit.plot(path)
    assert read_files(tmp_path) == {Path(path.name): expected_content}
