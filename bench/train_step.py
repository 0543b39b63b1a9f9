"""Prints microseconds per training step of a small, launch-bound model.

With the argument "profiled" the steps run under torch.profiler.
"""

import contextlib
import sys
import time

import torch

STEPS = 500


def main() -> None:
    layers = [layer for _ in range(4) for layer in (torch.nn.Linear(256, 256), torch.nn.ReLU())]
    model = torch.nn.Sequential(*layers).cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    batch = torch.randn(64, 256, device="cuda")

    def microseconds_each(steps: int) -> float:
        start = time.perf_counter()
        for _ in range(steps):
            optimizer.zero_grad()
            model(batch).square().mean().backward()
            optimizer.step()
        torch.cuda.synchronize()
        return (time.perf_counter() - start) / steps * 1e6

    with contextlib.ExitStack() as stack:
        if sys.argv[1:] == ["profiled"]:
            only_cuda = [torch.profiler.ProfilerActivity.CUDA]
            stack.enter_context(torch.profiler.profile(activities=only_cuda))
        microseconds_each(STEPS // 5)  # to warm up
        print(f"{microseconds_each(STEPS):.1f}")


if __name__ == "__main__":
    main()
