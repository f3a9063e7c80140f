"""The keys under which results are stored. Each digests all that its results depend on."""

from collections.abc import Mapping
from dataclasses import dataclass, fields

from lmmcheck.generation import GeneratingModel, Scenario, normalize_settings
from lmmcheck.study.config.study import Study
from lmmcheck.study.pipelines import build_method_pipeline
from lmmcheck.study.store.fingerprint import compute_fingerprint

# Raise this when a change to lmmcheck alters the numbers that a seed gives, beyond rounding.
RESULTS_VERSION = 1


@dataclass(frozen=True)
class StudyKeys:
    """No key depends on the wording, the number of replicates or the values on the grid's axes."""

    method_keys: Mapping[str, str]
    contrast_keys: tuple[str, ...]
    # The methods decide between a population's and a sample's true value, so this covers them too.
    truth_key: str

    @classmethod
    def from_study(cls, study: Study) -> "StudyKeys":
        data_key = _compute_data_key(study)
        method_keys = {
            method: compute_fingerprint(
                [data_key, method, build_method_pipeline(study, method).get_cache_key()]
            )
            for method in study.methods
        }
        contrast_keys = tuple(map(compute_fingerprint, study.contrasts.items()))
        truth_key = compute_fingerprint([sorted(method_keys.values()), sorted(contrast_keys)])
        return cls(method_keys, contrast_keys, truth_key)

    def get_key(self, method: str | None) -> str:
        """Return the key of `method`, or for None that of the true values."""
        return self.truth_key if method is None else self.method_keys[method]


def compute_study_key(study: Study) -> str:
    """Digest the data-generating model, the methods, the contrasts and `RESULTS_VERSION`."""
    return StudyKeys.from_study(study).truth_key


def compute_scenario_key(scenario: Scenario) -> str:
    return compute_fingerprint(normalize_settings(scenario.values))


def _compute_data_key(study: Study) -> str:
    scenario = study.scenarios[0]
    constants = {
        name: None if name in scenario.values else setting
        for name, setting in scenario.settings.items()
    }
    model = {field.name: getattr(study, field.name) for field in fields(GeneratingModel)}
    del model["source"], model["text_levels"]  # the wording, and the values on the axes
    if study.pilot:
        # Its table has only the columns that the methods read, and its digest covers the file.
        model["pilot"] = {**vars(study.pilot), "table": None, "groups": set(study.pilot.groups)}
    return compute_fingerprint([RESULTS_VERSION, constants, model])
