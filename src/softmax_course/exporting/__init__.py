"""A kernel as a standalone script: request -> building -> checks -> inlining -> script."""
