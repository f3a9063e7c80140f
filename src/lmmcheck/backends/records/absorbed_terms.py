"""A program's fit record for a model with absorbed random terms (see `find_absorbed_terms`)."""

import numpy as np

from lmmcheck.array_types import FloatArray
from lmmcheck.model import ModelMatrices, RandomTerm, RecordFields, solve_in_basis


def merge_absorbed_terms(record: RecordFields, model: ModelMatrices) -> RecordFields:
    """Add the variances and BLUPs of each absorbed term in `record` to the term that spans it.

    Only the sums are identified. `singular` and the intervals of the random effects describe the
    program's arbitrary split, so they are removed.
    """
    for term in model.absorbed_terms:
        group = term.group.name
        entry = (record.get("random") or {}).get(group) or {}
        names, cov = list(entry.get("terms") or ()), np.array(entry.get("cov"), dtype=float)
        host_names, loadings = _find_host(term, model)
        if not {*term.names, *host_names} <= set(names) or cov.shape != (len(names),) * 2:
            continue
        # b₂ + A′b₁, as a linear map from the reported effects to the retained ones.
        transform = np.eye(len(names))
        transform[
            np.ix_(*([names.index(n) for n in part] for part in (host_names, term.names)))
        ] = loadings.T
        retained = [name for name in names if name not in term.names]
        transform = transform[[names.index(name) for name in retained]]
        merged = {"terms": retained, "cov": (transform @ cov @ transform.T).tolist()}
        record = {key: value for key, value in record.items() if key != "singular"}
        record["random"] = {**record["random"], group: merged}
        if intervals := record.get("intervals"):
            record["intervals"] = {key: part for key, part in intervals.items() if key != "random"}
        if blups := (record.get("blups") or {}).get(group):
            merged_blups = {
                level: dict(
                    zip(retained, (transform @ [row[n] for n in names]).tolist(), strict=True)
                )
                for level, row in blups.items()
                if set(names) <= set(row)
            }
            record["blups"] = {**record["blups"], group: merged_blups}
    return record


def _find_host(term: RandomTerm, model: ModelMatrices) -> tuple[tuple[str, ...], FloatArray]:
    """Return the effects of the term that spans `term`, and A such that Z₁ = A Z₂."""
    hosts = (host for host in model.random_terms if host.group.name == term.group.name)
    candidates = ((host.names, solve_in_basis(term.z[0], host.z[0])) for host in hosts)
    return next((names, loadings) for names, loadings in candidates if loadings is not None)
