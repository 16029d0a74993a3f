"""Type aliases for NumPy arrays, which every layer shares."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Array = NDArray[Any]  # of any dtype, such as indices or a mask
