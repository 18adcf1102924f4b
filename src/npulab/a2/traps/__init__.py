"""Kernels that the fork accepts without a word, and makes wrong code of."""
