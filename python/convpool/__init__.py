"""Convolution and pooling on NumPy arrays. See also convpool.onnxruntime and convpool.torch.

Arrays are float32, float16 or ml_dtypes.bfloat16, or 8-bit where ONNX has that, in any memory
order. A wrong argument raises ValueError with the library's message; a valid one that the library
does not compute raises its subclass UnsupportedError.
"""

from convpool.frontends import (
    Problem,
    Runner,
    compute,
    ms_avg_pool3d,
    ms_conv3d,
    onnx_op,
    tf_conv2d,
)
from convpool.layers import Conv, Pool
from convpool.native import Array, ConvDesc, PoolDesc, UnsupportedError, isa_available

__all__ = [
    "Array",
    "Conv",
    "ConvDesc",
    "Pool",
    "PoolDesc",
    "Problem",
    "Runner",
    "UnsupportedError",
    "compute",
    "isa_available",
    "ms_avg_pool3d",
    "ms_conv3d",
    "onnx_op",
    "tf_conv2d",
]
