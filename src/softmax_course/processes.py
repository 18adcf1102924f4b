"""How a child process ended, in words."""

import signal


def describe_exit(code: int) -> str:
    """`code` is as in `subprocess`: negative for a signal."""
    if code >= 0:
        return f"exited with status {code}"
    return f"was ended by signal {-code} ({signal.strsignal(-code)})"
