"""The course: plots, sample data, exercise checks and the command line."""
