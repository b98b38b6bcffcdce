"""Matrix math on any Vulkan device, with arrays that feel like NumPy's.

>>> import numpy as np, vkmat
>>> a = vkmat.asarray(np.ones((2, 3), np.float32))
>>> np.asarray(a @ a.T + 1).tolist()
[[4.0, 4.0], [4.0, 4.0]]

Work is queued, and waited for when a value is needed. `Shader` runs and checks your own shaders.
"""

from . import _native
from ._array import Array, asarray, empty, from_dlpack, zeros
from ._device import Device
from ._errors import CheckError, CheckWarning
from ._functions import attention, concatenate, layer_norm, map, rms_norm, softmax
from ._native import DeviceError
from ._products import matmul, solve_triangular
from ._quantized import Quantized
from ._shader import Shader

__version__: str = _native.version

__all__ = [
    "Array",
    "CheckError",
    "CheckWarning",
    "Device",
    "DeviceError",
    "Quantized",
    "Shader",
    "asarray",
    "attention",
    "concatenate",
    "empty",
    "from_dlpack",
    "layer_norm",
    "map",
    "matmul",
    "rms_norm",
    "softmax",
    "solve_triangular",
    "zeros",
]

# Tracebacks, help() and pickles then name them as users do.
for _name in __all__:
    globals()[_name].__module__ = __name__
del _name
