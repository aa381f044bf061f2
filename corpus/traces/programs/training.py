"""Trains a small network on random data, and prints the seconds that the timed steps took.

The network is small so that launches, which the tracer sees, take most of the time.
"""

import sys
import time

import torch
from torch import nn

model = nn.Sequential(
    nn.Conv2d(3, 32, 3, padding=1),
    nn.BatchNorm2d(32),
    nn.ReLU(),
    nn.Conv2d(32, 64, 3, padding=1, stride=2),
    nn.ReLU(),
    nn.Flatten(2),
    nn.TransformerEncoderLayer(256, 8, 512, batch_first=True),
    nn.Flatten(),
    nn.Linear(64 * 256, 10),
).cuda()
optimizer = torch.optim.AdamW(model.parameters())
images = torch.randn(64, 3, 32, 32, device="cuda")
labels = torch.randint(10, (64,), device="cuda")


def train(steps: int) -> None:
    for _ in range(steps):
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(images), labels).backward()
        optimizer.step()
    torch.cuda.synchronize()


train(20)
start = time.perf_counter()
train(int(sys.argv[1]))
print(f"{time.perf_counter() - start:.3f}")
