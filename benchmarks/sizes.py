"""CPU time for a replicate on one core over many shapes of study, to show any cliff.

python benchmarks/sizes.py [WORD...]     only the shapes whose names hold one of the words
"""

import sys
import time

import lmmcheck

UNEQUAL = "integers(2, 40)"
SLOPE, THREE = "1 + x1", "1 + x1 + x2"
AR1, UN = "ar1(t | id)", "un(t | id)"


def build_study(
    clusters, rows, *, coefficients=2, effects="1", missing_probability=0, grid=1, **method
):
    covariates = [f"x{number}" for number in range(1, coefficients)]
    residual = method.get("residual")
    within = {"levels": f"seq(1, {rows})"} if residual else {"units": rows, "within": "id"}
    term = "" if residual == UN or "cluster" in method else f" + ({effects} | id)"
    serial = {"structure": AR1, "correlation": 0.5} if residual else {}
    return {
        "title": "A shape",
        "seed": 1,
        "replicates": 2,
        "parameters": {"effect": [step / 1000 for step in range(grid)]},
        "design": {
            "id": {"units": clusters},
            "t": within,
            **{name: {"value": "normal(0, 1)"} for name in covariates},
        },
        "truth": {
            "response": "y",
            "mean": "effect * x1",
            "random": {f"{effects} | id": {"sd": [1, 0.5, 0.5][: effects.count("+") + 1]}},
            "residual": {"sd": 1, **serial},
        },
        **({"missing": {"probability": missing_probability}} if missing_probability else {}),
        "methods": {"only": {"formula": f"y ~ {' + '.join(covariates)}{term}", **method}},
        "contrasts": {"x1": "slope(x1)"},
    }


SHAPES = {
    "intercept, 5 × 2": build_study(5, 2),
    "intercept, 5 × 500": build_study(5, 500),
    "intercept, 500 × 5": build_study(500, 5),
    "intercept, 5,000 × 5": build_study(5000, 5),
    "intercept, 50 × 2 to 40": build_study(50, UNEQUAL),
    "intercept, 500 × 2 to 40": build_study(500, UNEQUAL),
    "slope, 10 × 10": build_study(10, 10, effects=SLOPE),
    "slope, 500 × 5": build_study(500, 5, effects=SLOPE),
    "slope, 5,000 × 5": build_study(5000, 5, effects=SLOPE),
    "slope, 100 × 500": build_study(100, 500, effects=SLOPE),
    "slope, 100 × 10": build_study(100, 10, effects=SLOPE),
    "slope, 100 × 10, Kenward-Roger": build_study(100, 10, effects=SLOPE, df="kenward-roger"),
    "slope, 100 × 10, 30 coefficients": build_study(100, 10, effects=SLOPE, coefficients=30),
    "three effects, 10 × 10": build_study(10, 10, effects=THREE, coefficients=3),
    "three effects, 100 × 10": build_study(100, 10, effects=THREE, coefficients=3),
    "CR2, 100 × 10": build_study(100, 10, cluster="id"),
    "CR2, 100 × 10, 30 coefficients": build_study(100, 10, cluster="id", coefficients=30),
    "ar1, 50 × 6, a tenth lost": build_study(50, 6, residual=AR1, missing_probability=0.1),
    "ar1, 10 × 500, a tenth lost": build_study(10, 500, residual=AR1, missing_probability=0.1),
    "un, 200 × 8, a tenth lost": build_study(200, 8, residual=UN, missing_probability=0.1),
    "intercept, 20 × 5, 500 scenarios": build_study(20, 5, grid=500),
}


def measure_cost(shape):
    """Seconds for a replicate, from a run that lasts at least a second, and its replicates."""
    replicates, scenarios = 2, len(shape["parameters"]["effect"])
    replicates = 200 if scenarios > 1 else replicates
    while True:
        start = time.process_time()
        lmmcheck.simulate(shape, replicates=replicates, jobs=1)
        if (seconds := time.process_time() - start) >= 1:
            return seconds / (replicates * scenarios), replicates
        replicates = int(replicates * min(max(1.3 / seconds, 1.5), 30))


def main():
    lmmcheck.simulate(build_study(5, 2), jobs=1)
    print("| Model, clusters × rows | Replicates | µs each |\n|---|--:|--:|")
    for name, shape in SHAPES.items():
        if any(word in name for word in sys.argv[1:] or [""]):
            seconds, replicates = measure_cost(shape)
            print(f"| {name} | {replicates:,} | {float(f'{seconds * 1e6:.2g}'):,g} |", flush=True)


if __name__ == "__main__":
    main()
