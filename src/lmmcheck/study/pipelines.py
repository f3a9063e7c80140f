"""From an entry of [methods] to its analysis pipeline."""

from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial

from lmmcheck.analysis import (
    EstimandKind,
    FunctionPipeline,
    MethodEstimates,
    ModelPipeline,
    Pipeline,
)
from lmmcheck.backends import get_shared_backend, require_builtin_backend
from lmmcheck.data import format_key_path
from lmmcheck.errors import locate_errors
from lmmcheck.generation import (
    DataProcess,
    EstimandEntry,
    MethodEntry,
    ObservedBatch,
    SimulationSpec,
    code_method,
    code_probe_batch,
    create_stream,
    has_fixed_design,
    select_method_rows,
    uses_raw_response,
)
from lmmcheck.model import has_shared_layout

StudyPipeline = Pipeline[ObservedBatch]


def build_method_pipeline(study: SimulationSpec, method: str) -> StudyPipeline:
    """Return the pipeline of `method`, which is valid in every scenario."""
    entry, estimands = study.methods[method], study.select_estimands(method)
    kinds = {name: _classify_estimand(estimand) for name, estimand in estimands.items()}
    if entry.function:
        ignored_names = study.contrasts.keys() - estimands.keys()
        location = f"{study.source}: {format_key_path('methods', method)}"
        return FunctionPipeline(
            method, kinds, study.alphas, entry.function, ignored_names, location
        )
    validate_backend_name(study, method)
    with _locate_backend_errors(study, method):
        backend = get_shared_backend(entry.backend)
    return ModelPipeline(
        method,
        kinds,
        study.alphas,
        spec=replace(entry.spec, method=entry.method),
        backend=backend,
        df_method=entry.df if "df" in entry.model_fields_set else None,
        ratio_test=entry.test,
        variance_scale=entry.variance_scale,
        code_batch=partial(code_method, study, method),
        has_shared_layout=partial(_has_shared_layout, entry),
        coding_key={
            "where": entry.where,
            "average": entry.average,
            "cluster": entry.cluster,
            "estimands": {
                name: (kinds[name].name, estimand.contrast, estimand.average_over)
                for name, estimand in estimands.items()
            },
        },
    )


def build_pipeline(process: DataProcess, method: str) -> StudyPipeline:
    """Return the pipeline for one scenario. Raises InputError if its model cannot be coded there.

    On a fixed design the model is coded once, and then given each batch's responses.
    """
    study, entry = process.study, process.study.methods[method]
    pipeline = build_method_pipeline(study, method)
    if not isinstance(pipeline, ModelPipeline):
        return pipeline
    probe_coding = code_probe_batch(process, method)
    is_fixed = (
        has_fixed_design(process, entry)
        and uses_raw_response(study, entry)
        and not (entry.spec.formula.offsets or entry.average)
    )
    return replace(pipeline, fixed_coding=probe_coding) if is_fixed else pipeline


def run_method(pipeline: StudyPipeline, data: ObservedBatch) -> MethodEstimates:
    """Run `pipeline`, with a random stream keyed by each replicate's seed and the method's name."""
    return pipeline.run_analysis(
        data, lambda index: create_stream(int(data.seeds[index]), pipeline.name)
    )


def validate_backend_name(study: SimulationSpec, method: str) -> None:
    """A name must be built in, because a study file may not run code."""
    if isinstance(name := study.methods[method].backend, str):
        with _locate_backend_errors(study, method):
            require_builtin_backend(name)


def _locate_backend_errors(study: SimulationSpec, method: str) -> AbstractContextManager[None]:
    return locate_errors(f"{study.source}: {format_key_path('methods', method, 'backend')}")


def _classify_estimand(estimand: EstimandEntry) -> EstimandKind:
    if estimand.is_joint:
        return EstimandKind.JOINT_HYPOTHESIS
    return EstimandKind.VARIANCE if estimand.variance else EstimandKind.CONTRAST


def _has_shared_layout(entry: MethodEntry, data: ObservedBatch) -> bool:
    return has_shared_layout(entry.spec, select_method_rows(entry, data.observed_scope).table)
