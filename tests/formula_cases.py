"""Seeded data frames and formulas that both R and lmmcheck can be given as they are."""

import random
from dataclasses import dataclass

ROW_COUNT = 36
# Each list sorts alike in every locale, so a character column has one order of levels in R.
LABEL_SETS = (
    ["a", "b", "c", "d"],
    ["a b", "b:c", "c/d", "d'e"],
    ["high dose", "low", "none", "placebo (0 mg)"],
    ["x.1", "y_2", "z-3", "zé"],
)
# Only for factors, which state their order.
FACTOR_LABEL_SETS = (*LABEL_SETS, ["10", "9", "1.5", "-1"], ["B", "a", "TRUE", "日本"])
NUMERIC_NAMES = ("x", "z", "k", "`body weight`")
FACTOR_NAMES = ("a", "b", "o", "`the arm`")
SMOOTH_FUNCTIONS = [
    "abs",
    "exp",
    "expm1",
    "sin",
    "cos",
    "tan",
    "atan",
    "sinh",
    "cosh",
    "tanh",
    "asinh",
]
POSITIVE_FUNCTIONS = ["sqrt", "log", "log2", "log10", "log1p", "acosh"]
UNIT_INTERVAL_FUNCTIONS = ["asin", "acos", "atanh"]


def draw_data_frame(rng):
    """Column specifications for model_matrices.R. None is a missing value."""

    def draw_cells(values):
        missing_rate = rng.choice([0, 0, 0.1])
        return [
            None if rng.random() < missing_rate else rng.choice(values) for _ in range(ROW_COUNT)
        ]

    def draw_numbers(values):
        return {"type": "numeric", "values": draw_cells(values)}

    def draw_factor(kind):
        labels = rng.choice(LABEL_SETS if kind == "character" else FACTOR_LABEL_SETS)
        levels = rng.sample(labels, rng.randint(2, 4))
        used_levels = levels[1:] if len(levels) > 2 and rng.random() < 0.2 else levels
        column = {"type": kind, "levels": levels, "values": draw_cells(used_levels)}
        if kind != "character" and rng.random() < 0.5:
            column["contrasts"] = rng.choice(
                ["contr.sum", "contr.helmert", "contr.SAS", "contr.poly", "contr.treatment"]
            )
            column["storage"] = rng.choice(["name", "matrix", "first column"])
        return column

    return {
        "y": draw_numbers([rng.uniform(1, 9) for _ in range(ROW_COUNT)]),
        # Multiples of 0.05 are ties for round(), and powers of ten are steps for floor(log()).
        "x": draw_numbers([count / 20 for count in range(-50, 51)]),
        "z": draw_numbers([0.001, 0.15, 0.25, 0.35, 1.005, 2.5, 2.675, 8, 10, 125, 1000]),
        "k": draw_numbers([0, 1, 2, 3]),
        "body weight": draw_numbers([rng.uniform(-2, 2) for _ in range(ROW_COUNT)]),
        "flag": {"type": "logical", "values": draw_cells([True, False])},
        "a": draw_factor("character"),
        "b": draw_factor("factor"),
        "o": draw_factor("ordered"),
        "the arm": draw_factor(rng.choice(["character", "factor", "ordered"])),
        "g": draw_factor("factor"),
        "h": draw_numbers([1, 2, 3, 10]),
    }


@dataclass
class FormulaGenerator:
    rng: random.Random
    columns: dict
    has_random_terms: bool

    def draw_formula(self):
        response = self.rng.choice(["y", "y", "log(y)", "scale(y)", "I(y - x)", "y / 10"])
        parts = [self.draw_terms(2) for _ in range(self.rng.randint(1, 2))]
        if self.rng.random() < 0.15:
            parts.append(f"offset({self.draw_number(1)})")
        if self.has_random_terms:
            groups = self.rng.sample(["g", "h", "g:h", "g/h", "h/a"], self.rng.randint(1, 2))
            parts += map(self.draw_random_term, groups)
        self.rng.shuffle(parts)
        prefix, suffix = self.rng.choice(
            [("", "")] * 6 + [("0 + ", ""), ("-1 + ", ""), ("", " - 1"), ("", " + 0"), ("1 + ", "")]
        )
        return f"{response} ~ {prefix}{' + '.join(parts)}{suffix}"

    def draw_random_term(self, group):
        effects = self.rng.choice(["1", "{}", "1 + {}", "0 + {}", "{} - 1"])
        bar = "|" if effects == "1" else self.rng.choice(["|", "||"])
        return f"({effects.format(self.draw_terms(1))} {bar} {group})"

    def draw_terms(self, depth):
        if depth == 0 or self.rng.random() < 0.25:
            return self.draw_variable()
        template = self.rng.choice(
            [
                *("{0} + {1}", "{0} * {1}", "{0}:{1}", "{0} / {1}", "{0} %in% {1}"),
                *("({0}) * ({1})", "({0}):({1})", "({0}) / ({1})", "({0} + {1})^2"),
                *("({0}) * {2} - {2}", "({0} + {2} - {2})", "({0}) * {2} - ({0}):{2}"),
            ]
        )
        operands = self.draw_terms(depth - 1), self.draw_terms(depth - 1), self.draw_variable()
        return template.format(*operands)

    def draw_variable(self):
        return self.rng.choice(
            [
                *[lambda: self.rng.choice(FACTOR_NAMES)] * 4,
                *[lambda: self.rng.choice([*NUMERIC_NAMES, "flag"])] * 2,
                *[lambda: f"I({self.draw_number(2)})"] * 2,
                lambda: f"scale({self.draw_number(1)}{self.draw_scale_options()})",
                lambda: f"{self.rng.choice(['I', 'factor'])}({self.draw_test(1)})",
                self.draw_computed_factor,
            ]
        )()

    def draw_computed_factor(self):
        yes, no, other = self.rng.sample(["late", "early", "mid point", "10", "9"], 3)
        test, inner_test = self.draw_test(1), self.draw_test(0)
        function = self.rng.choice(["factor", "as.factor"])
        return self.rng.choice(
            [
                f"{function}({self.rng.choice([*FACTOR_NAMES, 'k', 'k / 4', 'sign(x)', 'flag'])})",
                f"I({self.rng.choice(FACTOR_NAMES)})",
                f"ifelse({test}, '{yes}', '{no}')",
                f"ifelse({test}, '{yes}', ifelse({inner_test}, '{no}', '{other}'))",
                f"ifelse({test}, {self.rng.choice(FACTOR_NAMES)}, 'other')",
                f"ifelse({test}, {inner_test}, {self.rng.choice(['TRUE', 'FALSE', 'flag'])})",
            ]
        )

    def draw_scale_options(self):
        return self.rng.choice(
            ["", "", ", scale = FALSE", ", center = FALSE", ", 1, 2", ", center = 2", ", TRUE, 3"]
        )

    def draw_number(self, depth):
        """Steps such as floor() get only exact arguments: rounding error could cross a step."""
        if depth == 0:
            return self.draw_exact_number()
        first, second = self.draw_number(depth - 1), self.draw_number(depth - 1)
        summary = self.rng.choice(["mean", "sd", "min", "max"])
        removal = self.rng.choice([", na.rm = TRUE"] * 4 + [""])
        return self.rng.choice(
            [
                first,
                f"{first} {self.rng.choice('+-*')} {second}",
                f"({first}) / (1 + abs({second}))",
                self.rng.choice([f"-({first})^2", f"({first}) ** 3", f"({first})^0"]),
                f"2^-atan({first})",
                f"{self.rng.choice(SMOOTH_FUNCTIONS)}(atan({first}))",
                f"{self.rng.choice(POSITIVE_FUNCTIONS)}(2 + abs({first}))",
                f"{self.rng.choice(UNIT_INTERVAL_FUNCTIONS)}(atan({first}) / 2)",
                f"{self.rng.choice(['pmin', 'pmax'])}({first}, {second}, 0.5)",
                f"ifelse({self.draw_test(depth - 1)}, {first}, {self.rng.choice([second, '0'])})",
                f"({self.draw_test(depth - 1)}) * {first}",
                f"{first} - {summary}({second}{removal})",
                f"{first} * {self.rng.choice(['min', 'max'])}({second}, 1{removal})",
            ]
        )

    def draw_exact_number(self):
        name = self.rng.choice(NUMERIC_NAMES)
        return self.rng.choice(
            [
                *[name] * 6,
                f"round({name}{self.rng.choice(['', ', 1', ', 2', ', digits = 1', ', -1'])})",
                f"{self.rng.choice(['floor', 'ceiling', 'trunc', 'sign'])}({name})",
                f"floor(log(z, {self.rng.choice(['10', '2', 'base = 10'])}))",
                f"{name} {self.rng.choice(['%%', '%/%'])} {self.rng.choice(['2', '0.25', '-3'])}",
                self.rng.choice(["log(z, 3)", "pi * k", "1e-3 * z", "100000 * k"]),
            ]
        )

    def draw_test(self, depth):
        if depth and self.rng.random() < 0.5:
            # lme4 takes any bar for a random term, even inside I().
            connective = "&" if self.has_random_terms else self.rng.choice("&|")
            negation = self.rng.choice(["", "!"])
            return f"{negation}{self.draw_test(0)} {connective} {self.draw_test(0)}"
        name = self.rng.choice(FACTOR_NAMES)
        level = self.rng.choice([cell for cell in self.columns[name.strip("`")]["values"] if cell])
        return self.rng.choice(
            [
                f"{self.rng.choice(['x', 'k', 'z'])} {self.rng.choice(['<', '<=', '>', '>='])} 1",
                f"k {self.rng.choice(['==', '!='])} 1",
                f'{name} {self.rng.choice(["==", "!="])} "{level}"',
                self.rng.choice(["flag", "!flag", "flag == TRUE", "is.na(x)", "x > k"]),
            ]
        )


def draw_case(seed, formula_count):
    """One data frame, and formulas for it of which half have random terms."""
    rng = random.Random(seed)
    columns = draw_data_frame(rng)
    generators = (FormulaGenerator(rng, columns, index % 2 == 1) for index in range(formula_count))
    return {"columns": columns, "formulas": [generator.draw_formula() for generator in generators]}
