"""The flags that choose the arithmetic, which several commands share."""

from typing import Annotated

from typer import Option

TargetOption = Annotated[
    str | None,
    Option("--target", metavar="NAME", help="What a compiler may do: strict, fma or fast.  [default: strict]"),
]
BackendOption = Annotated[
    str | None, Option(metavar="NAME", help="auto, scalar, batch, native or opencl.  [default: auto]")
]
DeviceOption = Annotated[
    str | None, Option(metavar="NAME", help="Part of the name of the OpenCL device.  [default: the first GPU]")
]
