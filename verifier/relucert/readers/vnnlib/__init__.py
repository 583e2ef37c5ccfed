"""VNN-LIB 1.0 and the single-network linear part of 2.0, read exactly. See docs/onnx.md."""

from relucert.readers.vnnlib.declarations import Tensor
from relucert.readers.vnnlib.file import VnnlibFile, read_vnnlib
from relucert.readers.vnnlib.matching import match_tensors
from relucert.readers.vnnlib.result import result_text

__all__ = ["Tensor", "VnnlibFile", "match_tensors", "read_vnnlib", "result_text"]
