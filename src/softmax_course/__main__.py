"""`python -m softmax_course` is the `softmax-course` command."""

import sys

from softmax_course.cli import main

sys.exit(main())
