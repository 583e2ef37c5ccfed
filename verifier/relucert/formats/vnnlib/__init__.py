"""VNN-LIB 1.0 and the single-network linear part of 2.0, read exactly. See docs/onnx.md."""

from relucert.formats.vnnlib.declarations import Tensor
from relucert.formats.vnnlib.file import VnnlibFile, read_vnnlib
from relucert.formats.vnnlib.matching import match_tensors
from relucert.formats.vnnlib.result import result_text

__all__ = ["Tensor", "VnnlibFile", "match_tensors", "read_vnnlib", "result_text"]
