"""Wall time of each command as a process of its own, and of its function once that is loaded.

python benchmarks/commands.py [WORD...]     only the rows whose names hold one of the words
"""

import contextlib
import subprocess
import sys
import tempfile
import time
from functools import partial
from importlib.resources import files
from pathlib import Path

from large_fits import SLOPES, make_data

import lmmcheck

GROWTH = 300_000  # replicates


def simulate_growth(jobs):
    command = ["simulate", "growth", "--no-store", f"--replicates={GROWTH}", f"--jobs={jobs}"]
    return command, partial(lmmcheck.simulate, "growth", GROWTH, jobs)


def build_file_command(name, path):
    return [name, path, SLOPES], lambda: str(getattr(lmmcheck, name)(formula=SLOPES, data=path))


def build_study_command(name, study):
    return [name, study], partial(getattr(lmmcheck, name), study)


POWER = ["power", "sized.toml", "--solve=n", "--target=0.8", "--contrast=pooled", "--method=mixed"]
ROWS = {
    "`--help`": (["--help"], None),
    "`fit`, 180 rows": build_file_command("fit", "small.csv"),
    "`fit`, a million rows": build_file_command("fit", "large.csv"),
    "`audit`, 180 rows, every backend": build_file_command("audit", "small.csv"),
    "`new`, 180 rows": (["new", "--from=small.csv", SLOPES], None),
    "`theory`, 320 rows": build_study_command("theory", "skin"),
    "`theory`, 100,000 rows": build_study_command("theory", "large.toml"),
    "`replicate`": (["replicate", "skin", "1"], partial(lmmcheck.replicate, "skin", 1)),
    "`simulate skin`": build_study_command("simulate", "skin"),
    f"`simulate growth`, {GROWTH:,} replicates, one worker": simulate_growth(1),
    f"`simulate growth`, {GROWTH:,} replicates, two workers": simulate_growth(2),
    "`power`": (
        POWER,
        partial(
            lmmcheck.power, "sized.toml", solve="n", target=0.8, contrast="pooled", method="mixed"
        ),
    ),
    "`claims`": (["claims"], lmmcheck.claims),
    "`run`": (["run"], lmmcheck.run),
    "`backends`": (["backends"], None),
    "`validate lmmcheck`": (["validate", "lmmcheck"], None),
    "`validate lme4`": (["validate", "lme4"], None),
}


def write_inputs():
    make_data(SLOPES, 180, 18, 1).to_csv("small.csv", index=False)
    make_data(SLOPES, 1_000_000, 100_000, 1).to_csv("large.csv", index=False)
    skin = (files("lmmcheck.simulations") / "skin.toml").read_text(encoding="utf-8")
    Path("large.toml").write_text(skin.replace("units = 80", "units = 25_000"), encoding="utf-8")
    sized = skin.replace("units = 80", 'units = "n"').replace("6.25", "200")
    Path("sized.toml").write_text(f"{sized}\n[parameters]\nn = 80\n", encoding="utf-8")


def measure_seconds(work):
    start = time.perf_counter()
    work()
    return f"{float(f'{time.perf_counter() - start:.3g}'):g}"


def run_command(command):
    completed_process = subprocess.run(
        [sys.executable, "-m", "lmmcheck", *command], capture_output=True
    )
    if completed_process.returncode > 1:  # 1 is a finding
        raise RuntimeError(completed_process.stderr.decode())


def main():
    print("| Command | Seconds | In Python |\n|---|--:|--:|")
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        write_inputs()
        str(lmmcheck.fit(SLOPES, "small.csv"))
        lmmcheck.simulate("skin", replicates=100)
        for name, (command, function) in ROWS.items():
            if any(word in name for word in sys.argv[1:] or [""]):
                times = (
                    measure_seconds(partial(run_command, command)),
                    measure_seconds(function) if function else "",
                )
                print("|", " | ".join([name, *times]), "|", flush=True)


if __name__ == "__main__":
    main()
