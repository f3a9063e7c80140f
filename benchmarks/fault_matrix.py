"""Run every broken backend of the tests against every property, as a default run would.

    python benchmarks/fault_matrix.py [EXAMPLES]       # writes docs/broken-backends.md

Most responses of a broken backend are correct, so all backends share one cache of checked fits.
"""

import pickle
import sys
from collections import defaultdict
from itertools import tee
from pathlib import Path
from unittest.mock import patch

from joblib import Parallel, cpu_count, delayed

from lmmcheck.validation import (
    SHARD_COUNT,
    TIERS,
    Fitter,
    PropertySearch,
    collect_properties,
    mixed_models,
    run_shard,
    use_temporary_hypothesis_home,
)
from lmmcheck.validation.cases import shared_cases

ROOT = Path(__file__).resolve().parents[1]
SEED = 1


def list_broken_backends():
    sys.path.insert(0, str(ROOT / "tests"))
    from broken_backends import FAULTS

    return FAULTS


class SharingFitter(Fitter):
    def __init__(self, backend, shared):
        super().__init__(backend)
        self.shared = shared

    def _get_cached_solution(self, key, case):
        self._solutions[key] = self.shared.setdefault(key, super()._get_cached_solution(key, case))
        return self._solutions[key]

    def get_response_checker(self, case, requested_fields=None):
        checker = super().get_response_checker(case, requested_fields)
        if id(checker) not in self.shared:
            key = id(checker.submitted.solution), pickle.dumps(checker.record)
            self.shared[id(checker)] = checker, self.shared.setdefault(key, checker)
        return self.shared[id(checker)][1]


def find_failures(shard_index, examples):
    """Return the failing pairs of a backend and a property in one shard of the shared cases.

    The index SHARD_COUNT stands for the properties that have their own strategies.
    """
    cache, failures = {}, set()
    cases = shared_cases.generate_examples(mixed_models(), f"{SEED} {shard_index}")

    def get_cached_examples(strategy, seed):
        nonlocal cases
        cases, copy = tee(cases)
        return copy

    with (
        use_temporary_hypothesis_home(),
        patch.object(shared_cases, "generate_examples", get_cached_examples),
    ):
        for backend_name, fault in list_broken_backends().items():
            fitter = SharingFitter(fault.backend, cache)
            for property_name, counts in run_checks(fitter, shard_index, examples):
                if counts.status_counts["fail"]:
                    failures.add((backend_name, property_name))
    return failures


def run_checks(fitter, shard_index, examples):
    """Yield pairs of a property's name and its CheckCounts."""
    if shard_index < SHARD_COUNT:
        properties = [prop for prop in collect_properties() if prop.uses_shared_cases]
        counts_by_key = run_shard(properties, fitter, TIERS, SEED, shard_index, examples)
        yield from ((name, counts) for (name, _), counts in counts_by_key.items())
        return
    for prop in collect_properties():
        if not prop.uses_shared_cases:
            search = PropertySearch(prop, fitter, examples or prop.examples, shrink_seconds=0)
            yield prop.name, search.run_search(SEED)


def build_page(failures, examples):
    run = f"A run with `--examples {examples}`" if examples else "A default run"
    faults, names = list_broken_backends(), [prop.name for prop in collect_properties()]
    argument = f" {examples}" if examples else ""
    caught_by = defaultdict(list)
    for number, prop in enumerate(names, 1):
        for name in (name for name in faults if (name, prop) in failures):
            is_expected = prop in faults[name].expected_properties
            caught_by[name].append(f"**{number}**" if is_expected else str(number))
    counts = [sum((name, prop) in failures for name in faults) for prop in names]
    lines = [
        "# Broken backends",
        "",
        f"Each backend in `tests/broken_backends.py` is the engine with one fault. {run} "
        f"fails {len(caught_by)} of the {len(faults)}, and {sum(map(bool, counts))} of the "
        f"{len(names)} properties fail at least one. The faults were written with the catalogue "
        "in view. The tests run each against the property meant for it, which is in bold, "
        "with up to the default number of cases.",
        "",
        f"`python benchmarks/fault_matrix.py{argument}` writes this page.",
        "",
        "| Backend | Fault | Properties that fail it |",
        "|---|---|---|",
    ]
    for name, fault in faults.items():
        description = fault.description.replace("|", "\\|")
        lines.append(f"| `{name}` | {description} | {', '.join(caught_by[name]) or 'none'} |")
    lines += ["", "| Number | Property | Backends that it fails |", "|--:|---|--:|"]
    lines += [f"| {i + 1} | `{prop}` | {counts[i]} |" for i, prop in enumerate(names)]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    examples = int(sys.argv[1]) if sys.argv[1:] else None
    tasks = (delayed(find_failures)(index, examples) for index in range(SHARD_COUNT, -1, -1))
    failures = set().union(*Parallel(cpu_count())(tasks))
    (ROOT / "docs" / "broken-backends.md").write_text(
        build_page(failures, examples), encoding="utf-8"
    )
