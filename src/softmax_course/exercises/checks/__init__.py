"""The check of each exercise. A check raises `Rejected`, or says what was achieved."""

from softmax_course.exercises.checks import first_steps

CHECKS = {
    "00_scaled_add": first_steps.scaled_add,
    "00_long_add": first_steps.long_add,
    "01_sigmoid": first_steps.sigmoid,
}
