"""Checks and times the CUDA backend from a prebuilt tree, on a GPU or on the simulated device."""
