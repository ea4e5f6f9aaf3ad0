"""The kernels, compiled for any CPU of the platform."""
