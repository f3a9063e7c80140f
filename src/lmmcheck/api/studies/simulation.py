"""Monte Carlo studies, and their exact theory.

The numerical libraries take a second to load, in each process. They are imported only once the
workers have been started, so that all processes load them concurrently.
"""

import os
from typing import TYPE_CHECKING

from lmmcheck.output import prepare_output_directory
from lmmcheck.parallel import create_executor

if TYPE_CHECKING:
    from lmmcheck.api.studies.study_result import StudyResult
    from lmmcheck.study import ProgressCallback, StudySource


def simulate(
    study: "StudySource",
    replicates: int | None = None,
    jobs: int | None = None,
    seed: int | None = None,
    out: str | os.PathLike[str] | None = None,
    *,
    mcse: float | None = None,
    scheduler: str | None = None,
    store: bool = True,
    progress: "bool | ProgressCallback" = False,
) -> "StudyResult":
    """Run a Monte Carlo study. Its numbers depend on neither `jobs` nor `scheduler`.

    Parameters
    ----------
    study : str, path or mapping
        A study file, the name of a built-in study, or the table that its TOML would give.
    replicates : int, optional
        The number of replicates of each scenario, instead of the study's.
    jobs : int, optional
        The number of processes. By default one for each core, unless the study is too short to
        gain from them.
    seed : int, optional
        Replaces the study's seed.
    out : str or path, optional
        The directory for the report and the stored replicates. Nothing is written without it.
    mcse : float, optional
        Instead of `replicates`: use enough to keep the Monte Carlo SE of any rate within this.
    scheduler : str, optional
        Instead of `jobs`: the address of a Dask scheduler.
    store : bool, default True
        Whether `out` gets each replicate's estimates, from which a later call resumes.
    progress : bool or callable, default False
        True shows a bar on standard error. A callable receives the finished and the total number
        of replicates.

    Returns
    -------
    StudyResult

    Raises
    ------
    InputError
        If the study or an argument is invalid, or another run is using `out`.
    StorageError
        If the replicates cannot be stored, as on a full disk.
    """
    with create_executor(jobs, scheduler, preload="lmmcheck.study:run_study") as executor:
        executor.start_workers()
        from lmmcheck.api.studies.study_result import StudyResult
        from lmmcheck.report import STUDY_FILE_NAMES, show_progress_bar
        from lmmcheck.study import (
            load_study,
            open_store,
            require_equal_modules,
            resolve_replicate_count,
            run_study,
        )

        loaded_study = load_study(study, seed, resolve_replicate_count(replicates, mcse))
        loaded_study.require_analyses()
        require_equal_modules(loaded_study, executor)
        directory = (
            None
            if out is None
            else prepare_output_directory(out, STUDY_FILE_NAMES, command="simulate")
        )
        with open_store(
            directory, loaded_study, STUDY_FILE_NAMES, enabled=store
        ) as replicate_store:
            with show_progress_bar(progress) as callback:
                result = StudyResult(run_study(loaded_study, executor, callback, replicate_store))
            if directory:
                result.write(directory)
    return result


def theory(
    study: "StudySource", seed: int | None = None, out: str | os.PathLike[str] | None = None
) -> "StudyResult":
    """Compute a study's exact measures without simulating, with a note on each that is absent.

    Parameters
    ----------
    study : str, path or mapping
        A study file, the name of a built-in study, or the table that its TOML would give.
    seed : int, optional
        Replaces the study's seed. It matters only if the design has draws with `fixed = true`.
    out : str or path, optional
        The directory for the report. Nothing is written without it.

    Returns
    -------
    StudyResult
    """
    from lmmcheck.api.studies.study_result import StudyResult
    from lmmcheck.report import THEORY_FILE_NAMES
    from lmmcheck.study import build_exact_outcome, load_study

    loaded_study = load_study(study, seed)
    directory = (
        None if out is None else prepare_output_directory(out, THEORY_FILE_NAMES, command="theory")
    )
    result = StudyResult(build_exact_outcome(loaded_study))
    if directory:
        result.write(directory)
    return result
