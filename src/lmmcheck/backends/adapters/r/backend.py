"""R's packages, each in a long-lived R process that runs `server.R`."""

import re
import shutil
from importlib.resources import files
from itertools import permutations
from typing import Any

import numpy as np

from lmmcheck.array_types import FloatArray
from lmmcheck.backends.adapters.r.calls import RCall, build_call, format_r_string, format_r_vector
from lmmcheck.backends.adapters.record_translation import (
    RandomEffectBlock,
    build_random_fields,
    rename_coefficients,
)
from lmmcheck.backends.adapters.translated_case import ColumnParts, TranslatedCase
from lmmcheck.backends.adapters.user_defined import PackageServerBackend
from lmmcheck.backends.base import UnsupportedError
from lmmcheck.backends.case import Case
from lmmcheck.backends.subprocess_server import SubprocessServer
from lmmcheck.data import Column, Factor
from lmmcheck.errors import InputError
from lmmcheck.language import INTERCEPT, Term
from lmmcheck.model import RecordFields, build_type3_hypotheses, compute_rank

_COMPANION_PACKAGES = {"lme4": ("lmerTest", "pbkrtest")}
# What each package's script prints after summary() and logLik().
_PRINT_STATEMENTS = {
    "lme4": (
        'print(VarCorr(fit), comp = "Variance")',
        "print(ranef(fit))",
        'if (isREML(fit)) print(coef(summary(fit, ddf = "Kenward-Roger")))',
    ),
    "nlme": ('if (inherits(fit, "lme")) print(list(VarCorr(fit), ranef(fit)))',),
    "glmmTMB": ("print(ranef(fit))",),
    "mmrm": (),
}


class RBackend(PackageServerBackend):
    def __init__(self, name: str, rscript: str, timeout: float) -> None:
        self.name = name
        if not shutil.which(rscript):
            raise InputError(
                f"{name}: There is no program {rscript!r}. Install R, or give the path of its "
                "Rscript with --rscript or LMMCHECK_RSCRIPT. On Windows that is bin/Rscript.exe in "
                "R's directory."
            )
        script_directory = str(files("lmmcheck.backends.adapters.r"))
        # A user's .Rprofile could print or change defaults. Messages are read in English.
        command = [
            rscript,
            "--no-init-file",
            f"{script_directory}/server.R",
            script_directory,
            name,
        ]
        self.program = SubprocessServer(command, timeout, {"LANGUAGE": "en"})
        if "version" not in (response := self.load_package()):
            self.close()
            package_list = ", ".join(
                f'"{package}"' for package in (name, *_COMPANION_PACKAGES.get(name, ()), "jsonlite")
            )
            raise InputError(
                f"{name}: {rscript} cannot load the package. {response.get('error', '')} In R, run "
                f"install.packages(c({package_list})), or choose another R with --rscript."
            )
        self.version = response["version"]

    def request_fit(self, case: Case, requested_fields: frozenset[str]) -> RecordFields:
        translation = TranslatedCase(case)
        call = build_call(self.name, translation)
        names = {
            _format_r_name(parts): name
            for parts, name in translation.generate_column_parts(translation.spec.formula.fixed)
        }
        if len(names) < len(translation.model.names):
            raise UnsupportedError("Two coefficients would have one name in R. Rename a column.")
        hypotheses = _build_hypotheses(translation) if "f_tests" in requested_fields else {}
        response = self.send_request(
            {
                "code": "\n".join(call.lines),
                "data": {
                    name: _serialize_column(translation, name, column)
                    for name, column in translation.columns.items()
                },
                "wanted": sorted(requested_fields),
                "alpha": case.alpha,
                "coefficients": list(names),
                "hypotheses": [rows.tolist() for rows in hypotheses.values()],
            }
        )
        if "coef" not in response:
            return response
        try:
            if "f_tests" in response:
                response["f_tests"] = dict(zip(hypotheses, response["f_tests"], strict=True))
            random = build_random_fields(
                translation, _parse_random_blocks(translation, call, response.pop("blocks", []))
            )
            residual = _build_residual_fields(translation, response.pop("residual"))
        except (LookupError, TypeError, ValueError) as error:
            # Another version of the package may use other names, which is not a defect in it.
            raise UnsupportedError(
                f"lmmcheck cannot read this fit's variances ({error!r})."
            ) from None
        return rename_coefficients(response, names) | random | residual | {"version": self.version}

    def script(self, case: Case, data_file: str) -> tuple[str, str]:
        translation = TranslatedCase(case)
        call = build_call(self.name, translation)
        lines = [
            f"library({_COMPANION_PACKAGES.get(self.name, (self.name,))[0]})",
            "options(digits = 10)",
            "",
            f'file <- read.csv({format_r_string(data_file)}, colClasses = "character",',
            '                 check.names = FALSE, na.strings = character(), encoding = "UTF-8")',
            "d <- data.frame(row.names = seq_len(nrow(file)))",
            *(_build_column_line(translation, name) for name in translation.columns),
            "",
            *call.lines,
            "print(summary(fit))",
            "print(logLik(fit))",
            *_PRINT_STATEMENTS[self.name],
        ]
        return ".R", "\n".join(lines) + "\n"


def _format_r_name(parts: ColumnParts) -> str:
    return ":".join(name + (level or "") for name, level, _ in parts) or INTERCEPT


def _build_hypotheses(translation: TranslatedCase) -> dict[str, FloatArray]:
    """With aliased columns, type III hypotheses would depend on which ones the package drops."""
    if (hypotheses := translation.case.hypotheses) is not None:
        return {name: np.array(rows, dtype=float) for name, rows in hypotheses.items()}
    x = translation.model.x[0]
    if len(x) < 2 or compute_rank(x, is_data=True) < len(x):
        return {}
    terms = build_type3_hypotheses(translation.coding, np.ones(len(x), dtype=bool))
    return {term: rows for term, rows in terms.items() if len(rows) > 1}


def _serialize_column(translation: TranslatedCase, name: str, column: Column) -> RecordFields:
    if isinstance(column, Factor):
        return {"levels": column.levels, "codes": column.codes[0].tolist()}
    return {"numbers": translation.get_values(name)}


def _build_column_line(translation: TranslatedCase, name: str) -> str:
    column = translation.columns[name]
    # read.csv() turns a carriage return into a newline, and reads a missing label as "".
    is_misread = isinstance(column, Factor) and any(
        "\r" in level or not level for level in column.levels
    )
    is_inlined = name in translation.derived_columns or is_misread
    source = (
        format_r_vector(translation.get_values(name))
        if is_inlined
        else f"file[[{format_r_string(name)}]]"
    )
    comment = (
        f"  # {format_r_string(translation.derived_columns[name])}"
        if name in translation.derived_columns
        else ""
    )
    if isinstance(column, Factor):
        return f"d${name} <- factor({source}, levels = {format_r_vector(column.levels)}){comment}"
    return f"d${name} <- as.numeric({source}){comment}"


def _parse_random_blocks(
    translation: TranslatedCase, call: RCall, blocks: list[RecordFields]
) -> list[RandomEffectBlock]:
    """lme4 writes a group of three factors as `k:(h:g)`, so groups are matched by their variables.

    A formula can spell one group in two ways, and then the effects distinguish them.
    """
    terms = translation.case.spec.formula.random  # With absorbed terms, which lme4 is given too.
    # R orders the variables of an interaction by their first occurrence in its formula.
    names = {
        _format_r_name(order): name
        for term in terms
        for parts, name in translation.generate_column_parts(term.effects)
        for order in permutations(parts)
    }

    def find_group(block: RecordFields) -> Term:
        if block["group"] in call.groups:
            return call.groups[block["group"]]
        variables = set(re.findall(r"\w+", block["group"]))
        effects = {names.get(effect) for effect in block["terms"]}
        matches = [
            term
            for term in terms
            if set(map(translation.add_factor_column, term.group)) == variables
        ]
        return max(
            matches,
            key=lambda term: sum(
                name in effects for _, name in translation.generate_column_parts(term.effects)
            ),
        ).group

    return [
        RandomEffectBlock(
            find_group(block),
            [names.get(term, term) for term in block["terms"]],
            block["cov"],
            dict(zip((row - 1 for row in block["rows"]), block["effects"], strict=True))
            if "rows" in block
            else None,
        )
        for block in blocks
    ]


def _build_residual_fields(translation: TranslatedCase, response: dict[str, Any]) -> RecordFields:
    """`response` has `variances`, a scalar or by level, and `rho` or the matrix `correlation`."""
    strata, variances = translation.model.residual_term.strata, response["variances"]
    parameters = {"rho": response["rho"]} if "rho" in response else {}
    if not strata:
        return {"sigma2": variances, "residual_params": parameters}
    levels = strata.levels
    by_level = variances if isinstance(variances, dict) else dict.fromkeys(levels, variances)
    level_variances = np.array([by_level[level] for level in levels], dtype=float)
    sd = np.sqrt(level_variances)
    with np.errstate(all="ignore"):
        parameters["variances"] = dict(zip(levels, level_variances, strict=True))
        parameters["sd_ratio"] = dict(zip(levels, sd / sd[0], strict=True))
        if "correlation" in response:
            cov = np.outer(sd, sd) * np.array(response["correlation"], dtype=float)
            parameters |= {"levels": levels, "cov": cov}
    return {"sigma2": level_variances[0], "residual_params": parameters}
