"""Regenerate results/, and the tables that the manual takes from it.

    python benchmarks/regenerate_results.py [PART...] [--jobs N]

A part is `main` (what `lmmcheck run` writes), `validation`, or a study. Each is built in an empty
directory and copied in only if it is valid. Files that git tracks and the part no longer gives are
deleted. Any other file that is found there is named, and left.
"""

import argparse
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

from lmmcheck.simulations.published import TABLE_FORMATTERS

import lmmcheck
from lmmcheck.study import find_builtin_studies

ROOT = Path(__file__).parents[1]
PAGE = Path("docs", "published-studies.md")
STUDIES = (
    "skin_icc",
    "skin_sites",
    "skin_people",
    "skin_covariates",
    "few_schools",
    "omitted_slope",
    "ar1_as_cs",
    "dropout",
    "variance_test",
    "slope_variance_test",
    "omitted_variable",
    *TABLE_FORMATTERS,
)
PARTS = ("main", *STUDIES, "validation")
STUDY_FILE_PATTERNS = ("report.md", "tables.csv", "*.svg", "lmmcheck-files.txt")


class Skipped(Exception):
    """The part cannot be made on this machine."""


def run_command(staging_directory: Path, jobs: int | None, *arguments: str) -> int:
    """Runs in `staging_directory`, so that the paths in its report start with results/."""
    line = [sys.executable, "-m", "lmmcheck", *arguments, *(["--jobs", str(jobs)] if jobs else [])]
    return subprocess.run(line, cwd=staging_directory, stdout=subprocess.DEVNULL).returncode


def build_validation(staging_directory: Path, jobs: int | None) -> bool:
    """Other packages may fail checks, which is the finding. lmmcheck's own engine may not."""
    backends = lmmcheck.list_backends().backends
    if absent := [entry.name for entry in backends if not entry.installed]:
        raise Skipped(f"it needs {', '.join(absent)}. See `lmmcheck backends`")
    run_command(staging_directory, jobs, "validate", *(entry.name for entry in backends))
    if not (record := staging_directory / "results" / "validation" / "result.json").exists():
        return False
    checks = json.loads(record.read_text(encoding="utf-8"))["checks"]
    return not any((entry["backend"], entry["status"]) == ("lmmcheck", "fail") for entry in checks)


def build_study(name: str, staging_directory: Path, jobs: int | None) -> bool:
    output_directory, directory = staging_directory / "output", staging_directory / "results" / name
    result = lmmcheck.simulate(
        find_builtin_studies()[name], jobs=jobs, out=output_directory, store=False, progress=True
    )
    directory.mkdir(parents=True)
    for path in (
        path for pattern in STUDY_FILE_PATTERNS for path in output_directory.glob(pattern)
    ):
        shutil.copy(path, directory)
    if name in TABLE_FORMATTERS and result.ok:
        (directory / "published.md").write_text(
            TABLE_FORMATTERS[name](result), "utf-8", newline="\n"
        )
    return result.ok and not any(row.disagrees for row in result.outcome.performance)


def build_part(part: str, staging_directory: Path, jobs: int | None) -> bool:
    """Write `staging_directory`/results/, and return whether it is valid."""
    if part == "main":
        return run_command(staging_directory, jobs, "run") == 0
    if part == "validation":
        return build_validation(staging_directory, jobs)
    return build_study(part, staging_directory, jobs)


def list_part_files(part: str, root: Path) -> set[Path]:
    """Whatever is in no other part's directory belongs to `main`."""
    results = root / "results"
    return {
        path.relative_to(root)
        for path in results.rglob("*")
        if path.is_file()
        and part == (top if (top := path.relative_to(results).parts[0]) in PARTS else "main")
    }


def list_git_files(root: Path, *options: str) -> set[Path]:
    line = ["git", "ls-files", "-z", *options, "results"]
    listing = subprocess.run(line, cwd=root, capture_output=True, encoding="utf-8", check=True)
    return set(map(Path, filter(None, listing.stdout.split("\0"))))


def install_part(part: str, staging_directory: Path, root: Path) -> set[Path]:
    """Returns the files that are neither new, nor ignored, nor safe to delete."""
    stale_paths = list_part_files(part, root) - list_part_files(part, staging_directory)
    for path in stale_paths & list_git_files(root):
        (root / path).unlink()
        for directory in path.parents[:-2]:
            if not any((root / directory).iterdir()):
                (root / directory).rmdir()
    shutil.copytree(staging_directory / "results", root / "results", dirs_exist_ok=True)
    if part in TABLE_FORMATTERS:
        table = (root / "results" / part / "published.md").read_text(encoding="utf-8")
        page = with_table((root / PAGE).read_text(encoding="utf-8"), part, table)
        (root / PAGE).write_text(page, "utf-8", newline="\n")
    return stale_paths & list_git_files(root, "--others", "--exclude-standard")


def with_table(page: str, name: str, table: str) -> str:
    start, end = f"<!-- start of {name} -->\n\n", f"\n<!-- end of {name} -->"
    return re.sub(f"{start}.*{end}", lambda _: start + table + end, page, flags=re.DOTALL)


def regenerate_parts(parts: list[str], root: Path = ROOT, jobs: int | None = None) -> bool:
    lines, is_valid = [], True
    for part in parts:
        print(f"Making {part}", file=sys.stderr, flush=True)
        with TemporaryDirectory() as staging_directory:
            try:
                if build_part(part, Path(staging_directory), jobs):
                    others = sorted(install_part(part, Path(staging_directory), root))
                    lines += [f"{part}: written", *(f"  not part of it: {path}" for path in others)]
                else:
                    is_valid = False
                    saved_directory = shutil.copytree(
                        staging_directory, mkdtemp(), dirs_exist_ok=True
                    )
                    lines.append(
                        f"{part}: FAILED, and left as it was. The new one is in {saved_directory}"
                    )
            except Skipped as cause:
                lines.append(f"{part}: skipped, and left as it was: {cause}")
    print("\n".join(lines))
    return is_valid


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--jobs", type=int, help="by default, one for each core")
    options = parser.parse_args()
    if unknown := [part for part in options.parts if part not in PARTS]:
        parser.error(f"There is no part {unknown[0]!r}. Choose from {', '.join(PARTS)}.")
    sys.exit(not regenerate_parts(options.parts or list(PARTS), jobs=options.jobs))
