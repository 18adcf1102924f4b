"""The course: plots, sample data, exercise checks and the command line."""

from npulab import _moved

_moved.alias(
    {
        "softmax_course.health": "softmax_course.doctor",
        "softmax_course.scripts": "softmax_course.running",
    }
)
