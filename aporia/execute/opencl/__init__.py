"""A-IR on an OpenCL device. Only `device` and `executor` import pyopencl."""
