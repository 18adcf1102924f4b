"""Commands for maintainers; not installed with the course."""
