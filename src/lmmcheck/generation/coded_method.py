"""One of a study's methods, coded on drawn data together with its contrasts."""

from dataclasses import replace

import numpy as np

from lmmcheck.data import Table, format_key_path
from lmmcheck.errors import InputError, locate_errors
from lmmcheck.generation.config.analyses import MethodEntry
from lmmcheck.generation.data_process import DataProcess
from lmmcheck.generation.drawn_data import ObservedBatch
from lmmcheck.generation.estimands.coded_variances import code_variance
from lmmcheck.generation.estimands.implied_settings import add_implied_settings
from lmmcheck.generation.estimands.row_selection import select_method_rows
from lmmcheck.generation.generating_model import GeneratingModel
from lmmcheck.generation.simulation_spec import SimulationSpec
from lmmcheck.language import Name, Number, list_names
from lmmcheck.model import (
    CodedContrast,
    CodedMethod,
    Coding,
    Grouping,
    ModelVariables,
    build_coding,
    compute_coefficient_weights,
    compute_contrast_offset,
)


def code_method(study: SimulationSpec, method: str, batch: ObservedBatch) -> CodedMethod:
    method_entry, estimands = study.methods[method], study.select_estimands(method)
    scope = batch.observed_scope
    table = select_method_rows(method_entry, scope).table
    coding = build_coding(method_entry.spec, table)

    def code_contrasts(*names: str) -> CodedContrast:
        vectors, offsets = [], []
        for name in names:
            with locate_errors(format_key_path("contrasts", name)):
                for written_row in batch.contrast_rows[name]:
                    grid = batch.grid.with_contrast(written_row, estimands[name].average_over)
                    row = add_implied_settings(written_row, grid, method_entry.predictor_names)
                    vectors.append(compute_coefficient_weights(row, coding, grid))
                    offsets.append(compute_contrast_offset(row, coding, grid))
        if not names:
            return CodedContrast(np.zeros((1, 0, len(coding.model.names))), np.zeros((1, 0)))
        return CodedContrast(*(np.stack(np.broadcast_arrays(*x), 1) for x in (vectors, offsets)))

    single_names = tuple(
        name for name, entry in estimands.items() if not (entry.is_joint or entry.variance)
    )
    joint_contrasts = {
        name: code_contrasts(name) for name, estimand in estimands.items() if estimand.is_joint
    }
    for name, contrast in joint_contrasts.items():
        if contrast.offsets.any():
            raise InputError(
                f"{format_key_path('contrasts', name)}: The formula's offset does not cancel in "
                "this joint test. Subtract it from the response instead."
            )
    variances = {}
    for name, estimand in estimands.items():
        if estimand.variance:
            with locate_errors(format_key_path("contrasts", name)):
                variances[name] = code_variance(
                    estimand.variance, coding, replace(scope, table=table)
                )
    cluster = _code_clusters(method_entry, table, coding)
    return CodedMethod(
        coding, cluster, single_names, code_contrasts(*single_names), joint_contrasts, variances
    )


def _code_clusters(method_entry: MethodEntry, table: Table, coding: Coding) -> Grouping | None:
    if (name := method_entry.cluster) is None:
        return None
    with locate_errors("cluster"):
        fitted_table = replace(
            table.take_rows(coding.row_indices), row_mask=coding.variables.is_used
        )
        variables = ModelVariables(fitted_table, [name])
        if (fitted_table.row_mask & ~variables.is_used).any():
            raise InputError(f"{name!r} is missing in some rows. Give every row a cluster.")
        return variables.get_grouping((Name(name),))


def list_explanatory_names(method_entry: MethodEntry) -> tuple[str, ...]:
    """List the names that a method reads, except on the left side of its formula."""
    spec = method_entry.spec
    right_side = replace(spec, formula=replace(spec.formula, response=Number(0)))
    return (*right_side.names, *method_entry.row_names)


def uses_raw_response(study: GeneratingModel, method_entry: MethodEntry) -> bool:
    """Whether the untransformed response is the formula's left side and is read nowhere else."""
    response = study.truth.response
    dependent_names = {response} | study.find_derived_names(
        lambda node: response in list_names(node)
    )
    is_untransformed = method_entry.spec.formula.response == Name(response)
    return is_untransformed and dependent_names.isdisjoint(list_explanatory_names(method_entry))


def has_fixed_design(process: DataProcess, method_entry: MethodEntry) -> bool:
    """Whether a method's rows and explanatory columns are equal in all replicates."""
    return process.has_fixed_rows and process.are_shared(
        map(Name, list_explanatory_names(method_entry))
    )


def code_probe_batch(process: DataProcess, method: str) -> CodedMethod:
    """Code `method` on one replicate of the probe batch, to detect invalid input early.

    One replicate can be degenerate at random, so `InputError` is raised only if both fail.
    """
    study, probe_batch = process.study, process.probe_batch
    with (
        locate_errors(study.format_location(process.scenario)),
        locate_errors(format_key_path("methods", method)),
    ):
        try:
            return code_method(study, method, probe_batch.get_replicate(0))
        except InputError:
            return code_method(study, method, probe_batch.get_replicate(1))
