"""The kernels of online learning."""
