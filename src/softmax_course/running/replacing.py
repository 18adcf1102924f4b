"""Changes to Python and torch that last as long as a script runs."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager


@contextmanager
def replaced(owner: object, **attributes: object) -> Iterator[None]:
    """Give `owner` these attributes inside the block, whether or not it had them."""
    with ExitStack() as undo:
        for name, value in attributes.items():
            if name in vars(owner):
                undo.callback(setattr, owner, name, vars(owner)[name])
            else:
                undo.callback(delattr, owner, name)
            setattr(owner, name, value)
        yield
