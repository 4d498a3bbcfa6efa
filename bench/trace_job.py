"""A small training job that launches kernels as fast as it can. It saves the seconds of its second half."""

import sys
import time

import torch


def main(steps: int) -> None:
    torch.manual_seed(0)
    layers = [torch.nn.Conv2d(3, 32, 3, padding=1), torch.nn.ReLU(), torch.nn.Conv2d(32, 5, 3, padding=1)]
    net = torch.nn.Sequential(*layers).cuda()
    optimizer = torch.optim.AdamW(net.parameters(), 1e-4)
    images = torch.randn(16, 3, 64, 64, device="cuda")
    start = 0.0
    for step in range(steps):
        if step == steps // 2:
            torch.cuda.synchronize()
            start = time.perf_counter()
        optimizer.zero_grad()
        out = net(images)
        grid = out[:, 3:].permute(0, 2, 3, 1).tanh()
        torch.nn.functional.grid_sample(out[:, :3], grid, align_corners=False).square().mean().backward()
        optimizer.step()
    torch.cuda.synchronize()
    with open(sys.argv[2], "w") as result:
        print(time.perf_counter() - start, file=result)


if __name__ == "__main__":
    main(int(sys.argv[1]))
