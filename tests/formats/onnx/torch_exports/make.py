"""Writes the PyTorch exports in this folder. It needs torch and onnxscript; the tests do not."""

from pathlib import Path

import onnx
import torch
from torch import nn
from torch.nn import functional


class Convolutional(nn.Module):
    def __init__(self):
        super().__init__()
        self.first = nn.Sequential(nn.Conv2d(1, 2, 3, padding=1), nn.BatchNorm2d(2), nn.ReLU())
        self.second = nn.Conv2d(2, 2, 2, groups=2)
        self.last = nn.Linear(2, 3)

    def forward(self, x):
        x = functional.max_pool2d(self.first((x - 0.5) / 0.3), 2)
        x = functional.leaky_relu(self.second(functional.pad(x, (1, 0, 0, 1))), 0.1)
        x = functional.adaptive_avg_pool2d(functional.avg_pool2d(x, 2, 1), 1)
        return self.last(x.view(x.size(0), -1))


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.inner, self.last = nn.Linear(4, 4), nn.Linear(6, 2, bias=False)

    def forward(self, x):
        h = x + functional.relu6(self.inner(x))
        a, b = h.chunk(2, dim=1)
        parts = [torch.maximum(a, b), -x[:, 1:3].abs(), b.clamp(max=0.25)]
        return self.last(torch.cat(parts, dim=1))


def models():
    hidden = [nn.Flatten(), nn.Linear(4, 5), nn.ReLU(), nn.Dropout(), nn.Linear(5, 3)]
    yield "mlp", nn.Sequential(*hidden), (2, 2)
    yield "softmax", nn.Sequential(*hidden, nn.LogSoftmax(dim=1)), (2, 2)
    yield "convolutional", Convolutional(), (1, 6, 6)
    yield "residual", Residual(), (4,)


def export(model, shape, path, dynamo):
    if dynamo:
        batch = {"dynamic_shapes": [{0: torch.export.Dim("batch")}], "external_data": False}
    else:
        batch = {"dynamic_axes": {"x": {0: "batch"}}}
    example = (torch.zeros(2, *shape),)
    torch.onnx.export(model.eval(), example, path, input_names=["x"], dynamo=dynamo, **batch)
    saved = onnx.load(path)
    for node in saved.graph.node:  # Stack traces name the files of the exporting machine.
        node.ClearField("metadata_props")
        node.ClearField("doc_string")
    onnx.save(saved, path)


if __name__ == "__main__":
    torch.manual_seed(0)
    for name, model, shape in models():
        for exporter in ("script", "dynamo"):
            path = Path(__file__).with_name(f"{name}_{exporter}.onnx")
            export(model, shape, path, exporter == "dynamo")
