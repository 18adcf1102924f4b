"""Reports. A `Diagnostic` is the data, the catalogue has the words, a `KernelError` shows both."""
