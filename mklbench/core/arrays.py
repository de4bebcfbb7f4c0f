"""The type of every array. Comments give the shapes."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
