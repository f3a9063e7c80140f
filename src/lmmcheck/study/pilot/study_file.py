"""The commented study file, and its design file, that reproduce the fit of pilot data."""

import os
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from lmmcheck.backends import generate_fit_warnings
from lmmcheck.data import DataSource, read_toml, render_data
from lmmcheck.errors import InputError, locate_errors
from lmmcheck.language import Name, format_expression, format_term, get_children, parse_expression
from lmmcheck.output import sanitize_line, write_files
from lmmcheck.study.chunks import ScenarioRun
from lmmcheck.study.config.loading import build_study
from lmmcheck.study.pilot.contrasts import suggest_contrasts
from lmmcheck.study.pilot.design import build_pilot_design
from lmmcheck.study.pilot.fit_protocol import PilotFit
from lmmcheck.study.pilot.toml_format import format_toml_comment, format_toml_entry
from lmmcheck.study.pilot.truth import (
    build_true_residual,
    format_true_mean,
    iter_true_random_terms,
    make_unique_name,
)

_ERROR_LOCATION = "This model cannot be written as a study"


@dataclass(frozen=True)
class PilotStudy:
    directory: Path
    files: Mapping[str, str]  # the text of the study file and then of its design, by file name
    commands: tuple[str, ...]
    warnings: tuple[str, ...]


def build_pilot_study(
    fit: PilotFit, data: DataSource, residual: str | None, out: str | os.PathLike[str] | None
) -> PilotStudy:
    """Build the files for the path `out`, from the `fit` of `data`, and check that they run."""
    if not fit.estimation.converged:
        raise InputError(
            "The pilot's fit did not converge, so it cannot serve as a truth. See why with "
            "'lmmcheck fit', and simplify the model."
        )
    path = Path("study.toml" if out is None else out).expanduser()
    if path.suffix != ".toml":
        raise InputError(f"out: {os.fspath(path)!r} is not a study file. End its name with .toml.")
    template = _StudyTemplate(fit, path, residual)
    if (
        out is not None
        and isinstance(data, str | os.PathLike)
        and Path(data).expanduser().resolve() == template.design_path.resolve()
    ):
        raise InputError("out: The study's design would replace the pilot data. Rename it.")
    files = {
        path.name: "\n".join(template.iter_lines()) + "\n",
        template.design_path.name: render_data(template.design.table),
    }
    _require_runnable(files, path)
    commands, warnings = tuple(template.iter_commands()), tuple(template.iter_warnings())
    return PilotStudy(path.parent, files, commands, warnings)


def _require_runnable(files: Mapping[str, str], path: Path) -> None:
    with TemporaryDirectory() as directory, locate_errors(_ERROR_LOCATION):
        write_files(directory, files)
        table = read_toml(Path(directory, path.name))
        study = build_study(table, path.stem, _ERROR_LOCATION, Path(directory))
    ScenarioRun(study, study.scenarios[0])


class _StudyTemplate:
    def __init__(self, fit: PilotFit, path: Path, residual: str | None) -> None:
        self.estimation, self.path, self.residual = fit.estimation, path, residual
        self.spec = fit.estimation.coding.spec
        self.design = design = build_pilot_design(fit.estimation.coding)
        self.design_path = path.with_name(f"{path.stem}-design.csv")
        used_names = {*design.table.columns, design.response}
        self.size_names: dict[str, str] = {}
        for unit in design.units:
            label = f"n_{unit}" if self.size_names else "n"
            self.size_names[unit] = make_unique_name(label, used_names)
            used_names.add(self.size_names[unit])
        self.inner_size_names: dict[tuple[str, str], str] = {}
        for outer, inner in design.units_within:
            self.inner_size_names[outer, inner] = make_unique_name(f"n_{inner}", used_names)
            used_names.add(self.inner_size_names[outer, inner])
        self.coefficients, self.mean = format_true_mean(fit.estimation, used_names)
        self.contrasts, self.omitted_terms = suggest_contrasts(fit)

    def iter_commands(self) -> Iterator[str]:
        path = os.fspath(self.path)
        yield shlex.join(["lmmcheck", "simulate", path])
        if self.size_names:
            size_name = next(iter(self.size_names.values()))
            names = [name for name, contrast in self.contrasts.items() if len(contrast.texts) == 1]
            options = ["--solve", size_name, "--method", "fitted", "--contrast", names[-1]]
            yield shlex.join(["lmmcheck", "power", path, *options])

    def iter_warnings(self) -> Iterator[str]:
        yield from generate_fit_warnings(self.estimation)
        if self.estimation.batch.is_singular[0]:
            yield (
                "The pilot's fit is singular, but the real covariance seldom is. Put plausible "
                "values in [truth]."
            )
        if self.omitted_terms:
            yield (
                f"No contrast was written for {', '.join(self.omitted_terms)}: no estimable one "
                "was found that differs from those of the other terms."
            )
        if not self.size_names:
            yield (
                "The size of the design is the pilot's: every grouping column also has another "
                "part in the model, so none can be given more units."
            )

    def iter_lines(self) -> Iterator[str]:
        yield from self._iter_header_lines()
        sections = {
            "parameters": self._iter_parameter_lines(),
            "pilot": self._iter_pilot_lines(),
            "truth": self._iter_truth_lines(),
            "methods": self._iter_method_lines(),
            "contrasts": self._iter_contrast_lines(),
        }
        for section, line_iterator in sections.items():
            if lines := list(line_iterator):
                yield from ("", f"[{section}]", *lines)

    def _iter_header_lines(self) -> Iterator[str]:
        yield from format_toml_comment(
            f"The truth is the {self.estimation.method} fit of {self.spec.formula.text} to "
            f"{self.estimation.n_obs:,} rows of pilot data."
        )
        for text in self.iter_warnings():
            yield from format_toml_comment(text)
        yield from (f"#   {sanitize_line(command)}" for command in self.iter_commands())
        yield ""
        yield format_toml_entry("title", f"Replicates of a pilot study of {self.design.response}")
        yield from ("seed = 1", "replicates = 1_000")
        yield "# The pilot's rows, without their responses and with the units numbered."
        yield format_toml_entry("design", self.design_path.name)

    def _iter_parameter_lines(self) -> Iterator[str]:
        yield "# A list in place of a number makes a grid of scenarios."
        for unit, name in self.size_names.items():
            yield format_toml_entry(name, self.design.units[unit], f"units of {unit}")
        for (outer, inner), name in self.inner_size_names.items():
            comment = f"units of {inner} in each {outer}; the pilot's mean keeps the pilot's sizes"
            yield format_toml_entry(name, self.design.units_within[outer, inner], comment)
        yield "# The fitted coefficients. They are rough, so plan for an effect that would matter."
        for name, value in self.coefficients.items():
            yield format_toml_entry(name, value)

    def _iter_pilot_lines(self) -> Iterator[str]:
        if self.size_names:
            yield "# For another size, the pilot's units are repeated or thinned out evenly."
        for unit, name in self.size_names.items():
            yield format_toml_entry(("units", unit), name)
        for pair, name in self.inner_size_names.items():
            yield format_toml_entry(("units_within", *pair), name)
        for name, levels in self.design.levels.items():
            yield format_toml_entry(("levels", name), levels)

    def _iter_truth_lines(self) -> Iterator[str]:
        yield format_toml_entry("response", self.design.response)
        yield format_toml_entry("mean", self.mean)
        for term, variance_entry in iter_true_random_terms(self.estimation):
            yield format_toml_entry(("random", term), variance_entry)
        yield format_toml_entry("residual", build_true_residual(self.estimation))

    def _iter_method_lines(self) -> Iterator[str]:
        spec, formula = self.spec, self.spec.formula
        left_side = format_expression(Name(self.design.response))
        right_side = format_expression(get_children(parse_expression(formula.text))[1])
        yield _format_method(
            "fitted",
            formula=f"{left_side} ~ {right_side}",
            method=None if self.estimation.method == "REML" else "ML",
            weights=spec.weights,
            residual=self.residual,
            variance_by=spec.variance_by,
        )
        if spec.groups:
            terms = [] if formula.fixed.has_intercept else ["0"]
            terms += map(format_term, formula.fixed.terms)
            terms += [f"offset({format_expression(node)})" for node in formula.offsets]
            fixed_part = " + ".join(terms) or "1"
            yield "# For comparison: the same mean, with independent errors of one variance."
            yield _format_method("ols", formula=f"{left_side} ~ {fixed_part}", weights=spec.weights)

    def _iter_contrast_lines(self) -> Iterator[str]:
        for name, contrast in self.contrasts.items():
            value = list(contrast.texts) if len(contrast.texts) > 1 else contrast.texts[0]
            yield format_toml_entry(name, value, contrast.comment)


def _format_method(name: str, **options: str | None) -> str:
    return format_toml_entry(name, {key: value for key, value in options.items() if value})
