"""The check of each exercise. A check raises `Rejected`, or says what was achieved."""

from typing import Protocol

from softmax_course.exercises.checks import (
    ascend_c,
    first_steps,
    formulas,
    long_rows,
    planning,
    softmaxes,
    stopwatch,
    threads,
    tuning,
)
from softmax_course.exercises.submission import Submission


class Check(Protocol):
    @property
    def functions(self) -> tuple[str, ...]:
        """The names that the check calls, the main one first."""

    def __call__(self, submission: Submission) -> str: ...


CHECKS: dict[str, Check] = {
    "00_scaled_add": first_steps.scaled_add,
    "00_long_add": first_steps.long_add,
    "01_safe_limit": formulas.safe_limit,
    "01_sigmoid": first_steps.sigmoid,
    "02_ub_budget": formulas.ub_budget,
    "02_half_ub": softmaxes.half_ub,
    "02_plan_rms_norm": planning.PlanCheck(),
    "03_variance": softmaxes.variance,
    "03_log_softmax": softmaxes.log_softmax,
    "04_l2_norm": softmaxes.l2_norm,
    "04_masked_softmax": softmaxes.masked_softmax,
    "04_backward": softmaxes.backward,
    "05_logsumexp": long_rows.logsumexp,
    "05_merge": long_rows.merge,
    "06_v1_to_v2": long_rows.v1_to_v2,
    "07_barriers": threads.barriers,
    "07_no_atomics": threads.no_atomics,
    "08_tail": long_rows.tail,
    "08_flags": long_rows.flags,
    "09_few_rows": tuning.few_rows,
    "09_overlap": tuning.overlap,
    "10_timing": stopwatch.StopwatchCheck(),
    "11_queues": ascend_c.queues,
    "11_three_slips": ascend_c.three_slips,
    "11_brcb": ascend_c.brcb,
    "12_tail": ascend_c.tail,
    "12_double_buffer": ascend_c.double_buffer,
    "12_exam": ascend_c.exam,
}
