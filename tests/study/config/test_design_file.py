from lmmcheck.study import load_study
from study_tables import build_zero_mean_study


def test_the_digest_depends_on_the_file_and_its_options_but_not_on_the_methods(tmp_path):
    path = tmp_path / "design.csv"
    path.write_text("x,z\n1,2\n3,5\n4,4\n")

    def compute_digest(formula, **sections):
        table = build_zero_mean_study(str(path), methods={"m": {"formula": formula}}, **sections)
        return load_study(table).pilot.source_digest

    original_digest = compute_digest("y ~ x")
    assert compute_digest("y ~ x + z") == original_digest
    assert compute_digest("y ~ x", pilot={"levels": {"x": [1, 3, 4]}}) != original_digest
    path.write_text("x,z\n1,2\n3,5\n4,6\n")
    assert compute_digest("y ~ x") != original_digest
