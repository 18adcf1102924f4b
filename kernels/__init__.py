"""Softmax kernels for Ascend NPUs."""
