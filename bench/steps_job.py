"""Plain PyTorch that times itself, for steps.py. An argument picks the works whose names it matches."""

import json
import re
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

Work = Callable[[], Any]


def randint(high: int, *shape: int) -> Tensor:
    return torch.randint(high, shape, device="cuda")


def randn(*shape: int) -> Tensor:
    return torch.randn(shape, device="cuda")


def training(net: nn.Module, loss: Callable[[], Tensor]) -> Work:
    """The rate is 0, so that every step does the same."""
    optimizer = torch.optim.AdamW(net.cuda().parameters(), 0.0)

    def step() -> Any:
        optimizer.zero_grad()
        loss().backward()
        optimizer.step()
        return next(net.parameters()).grad

    return step


def segmentation() -> Work:
    net = nn.ModuleList(
        nn.Conv2d(*sizes, padding="same") for sizes in [(3, 16, 3), (16, 32, 3), (32, 16, 1), (48, 8, 3)]
    )
    images, labels = randn(4, 3, 96, 96), randint(8, 4, 96, 96)

    def loss() -> Tensor:
        coarse = net[1](functional.max_pool2d(net[0](images).relu(), 2)).relu()
        context = functional.interpolate(net[2](functional.adaptive_avg_pool2d(coarse, 5)), 48, mode="bilinear")
        scores = net[3](torch.cat([coarse, context], 1))
        return functional.cross_entropy(functional.interpolate(scores, 96, mode="bilinear"), labels)

    return training(net, loss)


def vocoder() -> Work:
    layers: list[nn.Module] = []
    for width in 128, 64, 32:
        layers += [nn.Conv1d(width, width // 2, 7, padding=3, padding_mode="reflect"), nn.LeakyReLU()]
        layers += [nn.Upsample(scale_factor=4, mode="linear")]
    net, frames, sound = nn.Sequential(*layers, nn.Conv1d(16, 1, 1)), randn(8, 128, 128), randn(8, 8192)
    windows = [torch.hann_window(size, device="cuda") for size in (256, 1024)]

    def loss() -> Any:
        both = torch.cat([net(frames)[:, 0], sound])
        spectra = [both.stft(len(each), window=each, return_complex=True).abs() for each in windows]
        return sum(functional.l1_loss(*each.chunk(2)) for each in spectra)

    return training(net, loss)


def encoder(length: int, dropout: float, is_compiled: bool = False) -> Work:
    """Over a batch of padded sequences, in bfloat16."""
    layer = nn.TransformerEncoderLayer(512, 8, 2048, dropout, batch_first=True)
    net = nn.ModuleList([nn.Embedding(8192, 512), nn.TransformerEncoder(layer, 2), nn.Linear(512, 8192)])
    tokens = randint(8192, 8, length)
    is_padding = torch.arange(length, device="cuda") >= length - randint(length // 2, 8, 1)

    def loss() -> Tensor:
        with torch.autocast("cuda", torch.bfloat16):
            scores = net[2](net[1](net[0](tokens), src_key_padding_mask=is_padding, is_causal=False))
            return functional.cross_entropy(scores.flatten(0, 1), tokens.flatten())

    return training(net, torch.compile(loss) if is_compiled else loss)


def graph_network(form: str) -> Work:
    """Each of 100,000 nodes takes the mean of its neighbours, three times. A few nodes have thousands."""
    nodes = 100_000
    edges = (torch.rand(2, 10 * nodes, device="cuda") ** 2 * nodes).long()
    shares = 1 / edges[0].bincount(minlength=nodes).clamp(min=1)
    matrix = torch.sparse_coo_tensor(edges, shares[edges[0]], (nodes, nodes)).coalesce().to_sparse_csr()
    net, features, labels = nn.ModuleList(nn.Linear(64, 64) for _ in range(3)), randn(nodes, 64), randint(64, nodes)

    def means(x: Tensor) -> Tensor:
        if form == "sparse":
            return matrix @ x
        return torch.zeros_like(x).index_add(0, edges[0], x.index_select(0, edges[1])) * shares[:, None]

    def loss() -> Tensor:
        x = features
        for layer in net:
            x = x + means(layer(x)).relu()
        return functional.cross_entropy(x, labels)

    return training(net, torch.compile(loss) if form == "compiled" else loss)


def attention(shape: tuple[int, ...], how: str) -> Work:
    dtype = torch.float32 if "float32" in how else torch.bfloat16
    upstream, *inputs = (randn(*shape).to(dtype).requires_grad_() for _ in range(4))
    mask = randint(10, shape[0], 1, shape[2], shape[2]) > 0 if "mask" in how else None
    options = mask, 0.1 * ("dropout" in how), "causal" in how
    return lambda: torch.autograd.grad(functional.scaled_dot_product_attention(*inputs, *options), inputs, upstream)[0]


def operators() -> dict[str, Work]:
    aten, index, values, rows, table = torch.ops.aten, randint(100, 1000), randn(1000), randn(1000, 64), randn(100, 64)
    image, large, grid, labels = randn(2, 8, 16, 16), randn(2, 8, 32, 32), randn(2, 16, 16, 2), randint(8, 2, 16, 16)
    sums, wide, taken = randn(100), index[:, None].expand(-1, 64), randint(64, 100, 64)
    return {
        "index_add": lambda: sums.index_add(0, index, values),
        "index_add of rows": lambda: table.index_add(0, index, rows),
        "scatter_add of rows": lambda: table.scatter_add(0, wide, rows),
        "scatter_add in each row": lambda: table.scatter_add(1, taken, table),
        "index_put": lambda: table.index_put((index,), rows, True),
        "interpolate, backward": lambda: aten.upsample_bilinear2d_backward(large, [32, 32], image.shape, False),
        "grid_sample, backward": lambda: aten.grid_sampler_2d_backward(image, image, grid, 0, 0, False, [True] * 2)[0],
        "adaptive_avg_pool2d, backward": lambda: aten._adaptive_avg_pool2d_backward(image, large),
        "pad, backward": lambda: aten.replication_pad2d_backward(large, image, [8] * 4),
        "nll_loss": lambda: functional.nll_loss(image, labels),
    }


def seconds_of(work: Work, calls: int, waits: bool) -> float:
    times = []
    for _ in range(7):
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(calls):
            work()
        if waits:
            torch.cuda.synchronize()
        times.append((time.perf_counter() - start) / calls)
    return statistics.median(times)


def works() -> dict[str, Callable[[], Work]]:
    made: dict[str, Callable[[], Work]] = {
        "step, segmentation": segmentation,
        "step, vocoder": vocoder,
        "step, encoder of 128 tokens": partial(encoder, 128, 0.1),
        "step, encoder of 2,048 tokens": partial(encoder, 2048, 0.1),
        "step, the same compiled": partial(encoder, 2048, 0.1, True),
    }
    for form in "scattered", "compiled", "sparse":
        made[f"step, graph network, {form}"] = partial(graph_network, form)
    for shape in (8, 8, 128, 64), (16, 8, 999, 40), (8, 8, 2048, 64), (2, 16, 4096, 128):
        for how in "causal", "dropout", "mask", "mask and dropout", "mask in float32":
            made[f"attention, {' x '.join(map(str, shape))}, {how}"] = partial(attention, shape, how)
    for name, work in operators().items():
        made[f"host's time, {name}"] = partial(partial, work)
    return made


def result_of(work: Work) -> Tensor:
    torch.manual_seed(1)
    return work().detach().double()


if __name__ == "__main__":
    torch.manual_seed(0)
    for name, make in works().items():
        if re.search("".join(sys.argv[1:]), name):
            torch.manual_seed(0)
            work, is_host = make(), name.startswith("host")
            first, *others = (result_of(work) for _ in range(3))
            row = {"work": name, "size": float(first.norm()), "repeats": all(map(first.equal, others))}
            print(json.dumps({**row, "seconds": seconds_of(work, 40 if is_host else 10, not is_host)}), flush=True)
