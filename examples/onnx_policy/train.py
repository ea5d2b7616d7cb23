"""Trains a policy in PyTorch that balances a pendulum, and exports it as policy.onnx beside this file."""

from pathlib import Path

import onnx
import torch
from torch import nn

torch.manual_seed(0)
policy = nn.Sequential(nn.Linear(2, 32), nn.Tanh(), nn.Linear(32, 32), nn.Tanh(), nn.Linear(32, 1))
optimiser = torch.optim.Adam(policy.parameters(), 3e-3)
for _ in range(400):
    angle, speed = torch.rand(2, 64, 1) - 0.5
    cost = torch.zeros(())
    for _ in range(100):
        torque = policy(torch.cat([angle, speed], 1))
        speed = speed + 0.02 * (10 * angle.sin() + 3 * torque)
        angle = angle + 0.02 * speed
        cost = cost + (angle**2 + 0.01 * speed**2 + 0.01 * torque**2).mean()
    optimiser.zero_grad()
    cost.backward()
    nn.utils.clip_grad_norm_(policy.parameters(), 1)
    optimiser.step()

path = Path(__file__).with_name("policy.onnx")
names = {"input_names": ["state"], "output_names": ["torque"]}
model = torch.onnx.export(policy.eval(), (torch.zeros(2, 2),), dynamic_shapes=({0: "batch"},), **names).model_proto
# These hold the paths of the exporting machine.
for node in model.graph.node:
    node.ClearField("metadata_props")
onnx.save(model, path)
