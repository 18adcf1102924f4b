"""Answers that fail only at the end of a range, and the cause that a wrong answer is given."""

from pathlib import Path

import pytest

from softmax_course import exercises

SOLUTIONS = Path(__file__).parents[3] / "solutions"
LN_KEEP = "T.tile.ln(keep_ub, keep_ub)"
PENALTY = "T.tile.sub(keep_ub, keep_ub, 1.0); T.tile.mul(keep_ub, keep_ub, {})"
SCALED_ADD = "T.tile.mul(z_ub, x_ub, scale)\n            T.tile.add(z_ub, z_ub, y_ub)"
RESCALE = "T.tile.mul(row_sum, row_sum, rescale)"

#: An exercise, edits of its solution, and words of the cause. With none, no cause may be named.
WRONG = [
    # A finite number for infinity
    *(
        ("04_masked_softmax", {LN_KEEP: PENALTY.format(size)}, "too small a number")
        for size in ("1e9", "1e30", "3.4028234e38")
    ),
    *(
        ("08_tail", {"e=-T.infinity(dtype)": f"e=-{n}", "e=T.infinity(dtype)": f"e={n}"}, "finite")
        for n in ("100.0", "1e38")
    ),
    ("08_tail", {"row_min, T.infinity(dtype)": "row_min, 1e30"}, "finite"),
    ("05_logsumexp", {"-3.4028234e38)": "-1e30)"}, "starts too high"),
    ("05_logsumexp", {"e=-T.infinity(dtype)": "e=-1e30"}, ""),
    ("05_merge", {"-3.4028234e38)": "-1e30)"}, "can lie below"),
    ("06_v1_to_v2", {"row_max, -T.infinity(dtype)": "row_max, -1e30"}, ""),
    ("06_v1_to_v2", {"e=-T.infinity(dtype)": "e=-1e30"}, ""),
    ("07_no_atomics", {"max(mine)": "max(pl.simt.max(mine, -1e30))"}, "can lie below"),
    ("01_sigmoid", {"-1.0)": "-1.0); T.tile.min(below, below, 87.0)"}, "clamped"),
    # Off by one
    ("08_tail", {"ceildiv(n_cols,": "ceildiv(n_cols - 1,"}, ""),
    ("08_tail", {"width > n_cols": "width - 1 > n_cols"}, ""),
    ("05_logsumexp", {"ceildiv(n_cols,": "ceildiv(n_cols - 1,"}, ""),
    ("00_long_add", {"ceildiv(n_cols,": "ceildiv(n_cols - 1,"}, ""),
    ("06_v1_to_v2", {"ceildiv(n_cols,": "ceildiv(n_cols - 1,"}, ""),
    ("04_backward", {"ceildiv(n_rows,": "ceildiv(n_rows - 1,"}, ""),
    ("04_l2_norm", {"ceildiv(n_cols,": "ceildiv(n_cols - 1,"}, ""),
    ("09_few_rows", {"ceildiv(n_cols,": "ceildiv(n_cols - 1,"}, ""),
    ("09_overlap", {"-(-n_rows //": "-((1 - n_rows) //"}, ""),
    ("02_ub_budget", {"-(-size // 32)": "(size // 32 + 1)"}, ""),
    ("02_ub_budget", {"    rows = 0": "    rows = 1"}, "must be 0"),
    ("02_ub_budget", {"<= UB_CAPACITY": "<= 192 * 1024"}, ""),
    # The same case fails each of a group, for different reasons
    (
        "00_scaled_add",
        {SCALED_ADD: "T.tile.add(z_ub, x_ub, y_ub); T.tile.mul(z_ub, z_ub, scale)"},
        "y is scaled too",
    ),
    ("00_scaled_add", {"add(z_ub, z_ub,": "add(z_ub, x_ub,"}, "x is not scaled"),
    ("00_scaled_add", {"add(z_ub, z_ub,": "mul(z_ub, z_ub,"}, ""),
    ("00_scaled_add", {"x_ub, scale)": "x_ub, 2.0)"}, "the number 2"),
    ("00_long_add", {"x_gm[row : row + 1, col : col +": "x_gm[row : row + 1, 0 :"}, "first tile"),
    ("01_sigmoid", {"-1.0)": "1.0)"}, "a sign is missing"),
    ("01_sigmoid", {"below, below, 1.0)": "below, below, 2.0)"}, ""),
    ("01_safe_limit", {"math.log(": "math.log2("}, "base 2"),
    ("01_safe_limit", {"/ n_cols": "/ (n_cols + 1)"}, ""),
    ("02_half_ub", {"T.tile.sub(x_ub, x_ub, spread)": "pass"}, "max is not subtracted"),
    ("02_half_ub", {"T.tile.div(x_ub": "T.tile.mul(x_ub"}, ""),
    ("02_plan_rms_norm", {"T.tile.add(rms, rms, EPSILON)": "pass"}, "EPSILON is missing"),
    ("03_variance", {"T.tile.sub(x_ub, x_ub, wide)": "pass"}, "mean is not subtracted"),
    ("03_variance", {"T.tile.sub(x_ub": "T.tile.add(x_ub"}, ""),
    ("03_log_softmax", {"T.tile.ln(single, single)": "pass"}, "not its logarithm"),
    ("04_l2_norm", {"T.tile.sqrt(length, length)": "pass"}, "root is missing"),
    ("04_masked_softmax", {"1.0 / temperature": "temperature"}, "multiplied by the temperature"),
    ("04_backward", {"T.tile.mul(dy_ub, dy_ub, y_ub)": "pass"}, "not multiplied by y"),
    ("05_logsumexp", {RESCALE: "pass"}, "exp(old max - new max)"),
    ("05_logsumexp", {RESCALE: f"{RESCALE}; {RESCALE}"}, ""),
    ("05_logsumexp", {"-3.4028234e38)": "-T.infinity(dtype))"}, "-inf - -inf"),
    ("05_logsumexp", {"T.tile.max(of_tile, of_tile, row_max)": "pass"}, "replaces the running"),
    ("05_merge", {"-3.4028234e38)": "-T.infinity(dtype))"}, "-inf - -inf"),
    ("06_v1_to_v2", {"T.tile.div(total, total, row_sum)": "pass"}, "V2 never divides"),
    ("07_no_atomics", {"= partial[SUM, lane]": "= partial[SUM, lane] * 2.0"}, ""),
    ("08_tail", {"T.ceildiv(n_cols, width)": "n_cols // width"}, "never visited"),
    ("08_tail", {"T.tile.max(row_max, row_max, of_tile)": "pass"}, ""),
    ("10_timing", {"median(times)": "median(times) * 1000"}, "milliseconds"),
    ("10_timing", {"median(times)": "median(times) / 2"}, ""),
]


@pytest.mark.parametrize(("name", "edits", "cause"), WRONG)
def test_a_wrong_answer_gets_its_own_cause_or_none(name, edits, cause, tmp_path):
    text = (SOLUTIONS / f"{name}.py").read_text()
    for old, new in edits.items():
        assert old in text
        text = text.replace(old, new)
    (tmp_path / f"{name}.py").write_text(text)
    result = exercises.check_file(tmp_path / f"{name}.py")
    assert result.status == "failed", result
    assert result.reason.startswith(("Wrong", "UnwrittenOutput", "OutOfBounds", "Flag")), result
    named = " ".join(result.details.partition("Likely cause:")[2].split())
    assert cause in named and bool(named) == bool(cause) and " Or: " not in named, result
