"""A model with hundreds of slots is compiled in parts, which must train as the whole would."""

from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from safetensors.torch import load_file, save_file

LAYERS = 45


def test_a_deep_network_trains_as_in_pytorch(tool):
    compiler, runner = tool("smallnnc"), tool("smallnn-run")
    lines = ['%h0 = input "x" : f64[rows, 3]', '%y = input "y" : i64[rows]']
    for n in range(LAYERS):
        lines.append(f'%a{n} = linear "{n}" %h{n}, features = 3')
        lines += [f"%t{n} = tanh %a{n}", f"%h{n + 1} = add %h{n}, %t{n}"]
    lines += [f"%loss = cross_entropy %h{LAYERS}, %y", "adam %loss"]
    Path("deep.mlir").write_text("\n".join(["snn.model @deep {", *lines, "}"]))
    compiler.succeeds("deep.mlir", "--entries=initialize,train", "-o", "deep.so")

    torch.manual_seed(0)
    layers = torch.nn.ModuleList(torch.nn.Linear(3, 3) for _ in range(LAYERS)).double()
    x, y = torch.randn(400, 3).double(), torch.randint(3, [400])
    np.save("x.npy", x)
    np.save("y.npy", y)
    save_file(layers.state_dict(), "start")
    data = ["--input=x=x.npy", "--input=y=y.npy", "--no-shuffle", "--batch-size=200"]
    runner.succeeds("./deep.so", *data, "--weights=start", "--epochs=1", "--save=end")

    optimizer = torch.optim.Adam(layers.parameters())
    for rows, labels in zip(x.split(200), y.split(200), strict=True):
        hidden = rows
        for layer in layers:
            hidden = hidden + layer(hidden).tanh()
        optimizer.zero_grad()
        F.cross_entropy(hidden, labels).backward()
        optimizer.step()
    trained = {name: load_file("end")[name] for name in layers.state_dict()}
    torch.testing.assert_close(trained, layers.state_dict())
