"""Fits by R of generated data, typed as each program prints them."""

import json
import re
import subprocess
from copy import deepcopy
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import pandas as pd

import lmmcheck

FACTORS = ("arm", "visit", "sex")


@dataclass(frozen=True)
class Job:
    layout: str  # lmerTest, nlme or mmrm; or SAS, SPSS or Stata, which are built from lmerTest
    formula: str
    subject_count: int = 24
    method: str = "REML"
    ddfm: str = "satterthwaite"
    seed: int = 1

    def generate_data(self):
        rng = np.random.default_rng(self.seed)
        subject, t = np.divmod(np.arange(4 * self.subject_count), 4)
        site, item = subject % (self.subject_count // 3), rng.integers(7, size=len(t))
        arm = rng.permutation(np.arange(self.subject_count) % 3)[subject]
        effects = rng.normal(size=(4, self.subject_count))
        x = rng.normal(size=len(t)).round(2)
        y = 5 + 0.5 * arm + 0.4 * t + 0.6 * x + rng.normal(size=len(t))
        y += (
            effects[0, subject]
            + 0.6 * t * effects[1, subject]
            + effects[2, site]
            + effects[3, item]
        )
        columns = {"id": subject, "site": site, "item": item, "visit": t, "sex": subject % 2}
        labels = {name: np.char.add(name[0], codes.astype(str)) for name, codes in columns.items()}
        frame = pd.DataFrame(
            {**labels, "arm": np.array(list("aBc"))[arm], "t": t, "x": x, "y": y.round(3)}
        )
        return frame[(t == 0) | (rng.random(len(t)) > 0.15)]

    def run_audit(self, listing):
        residual = {"nlme": "ar1(t | id)", "mmrm": "un(visit | id)"}.get(self.layout)
        options = {"method": self.method, "residual": residual}
        return lmmcheck.audit(self.generate_data(), self.formula, reported=listing, **options)


def build_listings(jobs, directory, rscript):
    requests = []
    for index, job in enumerate(jobs):
        job.generate_data().to_csv(path := directory / f"{index}.csv", index=False)
        requests.append(asdict(job) | {"data": str(path)})
    (request_path := directory / "jobs.json").write_text(json.dumps(requests))
    command = [rscript, str(Path(__file__).with_suffix(".R")), str(request_path)]
    fits = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    return {job: format_listing(job, fit) for job, fit in zip(jobs, fits, strict=True)}


def format_label(layout, name):
    if name == "(Intercept)":
        return {"SAS": "Intercept", "SPSS": "Intercept", "Stata": "_cons"}.get(layout, name)
    parts = [
        re.fullmatch(f"({'|'.join(FACTORS)}|.*)(.*)", part).groups() for part in name.split(":")
    ]
    if layout == "SAS":
        return " ".join(["*".join(factor for factor, _ in parts), *(level for _, level in parts)])
    if layout == "SPSS":
        return " * ".join(f"[{factor}={level}]" if level else factor for factor, level in parts)
    if layout == "Stata" and parts != [(name, "")]:
        return "#".join(f"{level or 'c'}.{factor}" for factor, level in parts)
    return name


def format_covariance(layout, terms, cov):
    table = {}
    for i, j in zip(*np.tril_indices(len(terms)), strict=True):
        first, second = (format_label(layout, terms[index]) for index in (i, j))
        if layout in ("SAS", "SPSS"):
            table[f"UN({i + 1},{j + 1})"] = f"{cov[i][j]:.4f}" if abs(cov[i][j]) > 1e-7 else "0"
        else:
            table[f"var({first})" if i == j else f"cov({first},{second})"] = f"{cov[i][j]:.5f}"
    return table


def format_listing(job, fit):
    layout, deviance = job.layout, -2 * fit["loglik"]
    covariance = {label: f"{value:.4f}" for label, value in fit["residual"].items()}
    for group, entry in fit.get("random", {}).items():
        covariance[group] = format_covariance(layout, **entry)
    aic, bic = fit["aic"], fit["bic"]
    if layout in ("SAS", "SPSS"):
        # Both count the coefficients only under ML. SAS leaves out parameters on a boundary, and
        # its n is the subjects. That of SPSS is the rows, less the coefficients under REML.
        values = [
            value
            for table in covariance.values()
            if isinstance(table, dict)
            for value in table.values()
        ]
        count = 1 + len(values) - (layout == "SAS") * values.count("0")
        count += len(fit["solution"]) * (job.method == "ML")
        row_count = len(job.generate_data()) - len(fit["solution"]) * (job.method == "REML")
        unit_count = next(iter(fit["levels"].values())) if layout == "SAS" else row_count
        aic, bic = deviance + 2 * count, deviance + np.log(unit_count) * count
    separator = {"SAS": "*", "SPSS": " * ", "Stata": "#"}.get(layout, ":")
    return {
        "software": layout,
        "reference": "last" if layout in ("SAS", "SPSS") else "first",
        "ddfm": job.ddfm,
        **{
            key: f"{v:.1f}"
            for key, v in {"minus2_loglik": deviance, "aic": aic, "bic": bic}.items()
        },
        "solution": {
            format_label(layout, name): [f"{v:.{d}f}" for v, d in zip(row, (4, 4, 1), strict=False)]
            for name, row in fit["solution"].items()
        },
        "covariance": covariance,
        "type3": {
            term.replace(":", separator): [num_df, f"{den_df:.1f}", f"{statistic:.2f}"]
            for term, (num_df, den_df, statistic) in (fit.get("type3") or {}).items()
        },
    }


def list_number_paths(node, path=()):
    if isinstance(node, dict | list):
        for key, item in node.items() if isinstance(node, dict) else enumerate(node):
            yield from list_number_paths(item, (*path, key))
    elif re.fullmatch(r"-?[\d.]+", str(node)):
        yield path


def move_number(listing, path):
    """A criterion by 0.5, a numerator df by 1, and any other by 5% and 0.05."""
    parent = moved = deepcopy(listing)
    for key in path[:-1]:
        parent = parent[key]
    text = parent[path[-1]]
    if isinstance(text, int):
        parent[path[-1]] += 1
        return moved
    value, digit_count = float(text), len(text.partition(".")[2]) or 4
    value += 0.5 if len(path) == 1 else np.copysign(0.05, value) + 0.05 * value
    if round(value, digit_count).is_integer():  # Whole df stand for any within 0.5.
        value += 0.1
    parent[path[-1]] = f"{value:.{digit_count}f}"
    return moved
