"""One of other people's programs, for real.py. After two steps it says so, waits for a line, and times the rest."""

import hashlib
import json
import os
import runpy
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from meshes import torus


class Program(NamedTuple):
    step: Callable[[], object]
    wait: Callable[[], object]
    result: Callable[[], Any]
    steps: int = 20


def humanoid(worlds: int) -> Program:
    warp, mujoco, simulator = map(import_module, ("warp", "mujoco", "mujoco_warp"))
    scene = mujoco.MjModel.from_xml_path(str(Path(simulator.__path__[0], "test_data/humanoid/humanoid.xml")))
    start = mujoco.MjData(scene)
    mujoco.mj_resetDataKeyframe(scene, start, 0)
    mujoco.mj_step(scene, start, 20)
    model, data = simulator.put_model(scene), simulator.put_data(scene, start, nworld=worlds, nconmax=48, njmax=192)
    data.qvel.assign(data.qvel.numpy() + np.random.normal(0, 0.05, data.qvel.shape).astype("f4"))
    with warp.ScopedCapture() as capture:
        simulator.step(model, data)
    held = capture.graph, model, data  # The graph does not keep their memory.
    return Program(lambda: warp.capture_launch(held[0]), warp.synchronize, data.qpos.numpy, 100)


def newton(name: str, result: Callable[[Any], Any], steps: int, *flags: str) -> Program:
    """The example runs unedited, up to its main loop."""
    warp, made = import_module("warp"), []
    warp.config.enable_backward = "diffsim" in name  # The others would only compile those kernels, for minutes.
    vars(import_module("newton.examples"))["run"] = lambda example, _: made.append(example)
    sys.argv = [name, "--viewer", "null", *flags]
    runpy.run_module(f"newton.examples.{name}", run_name="__main__")
    return Program(made[0].step, warp.synchronize, lambda: result(made[0]).numpy(), steps)


def particles(name: str, steps: int) -> Program:
    import_module("warp").init()
    example = import_module(f"warp.examples.core.example_{name}").Example(stage_path=None)
    return Program(example.step, import_module("warp").synchronize, lambda: example.x.numpy(), steps)


def training(make: Callable[[Any], tuple[list[Any], Callable[[], Any]]]) -> Program:
    torch = import_module("torch")
    torch.manual_seed(0)
    with torch.device("cuda"):
        parameters, loss = make(torch)
    optimizer = torch.optim.Adam(parameters, 1e-4)

    def step() -> None:
        optimizer.zero_grad()
        loss().backward()
        optimizer.step()

    return Program(step, torch.cuda.synchronize, lambda: parameters[0].grad.cpu().numpy())


def rendering(torch: Any) -> tuple[list[Any], Callable[[], Any]]:
    render, (points, triangles) = import_module("nvdiffrast.torch"), torus(54)
    vertices, faces = torch.tensor(points / 3.5).float().requires_grad_(), torch.tensor(triangles).int()
    texture, target = torch.rand(1, 512, 512, 3, requires_grad=True), torch.rand(8, 512, 512, 3)
    views, context = torch.linalg.qr(torch.randn(8, 3, 3))[0], render.RasterizeCudaContext()

    def loss() -> Any:
        places = torch.nn.functional.pad(vertices @ views, (0, 1), value=1.0)
        image, slopes = render.rasterize(context, places, faces, (512, 512))
        texels = render.interpolate(vertices[None, :, :2] / 2 + 0.5, image, faces, slopes, "all")
        colours = render.texture(texture, *texels, filter_mode="linear-mipmap-linear") * (image[..., 3:] > 0)
        return (render.antialias(colours, image, places, faces) - target).square().mean()

    return [vertices, texture], loss


def llama(torch: Any) -> tuple[list[Any], Callable[[], Any]]:
    library = import_module("transformers")
    sizes = {"hidden_size": 512, "intermediate_size": 1024, "num_hidden_layers": 2, "num_attention_heads": 8}
    model, tokens = (
        library.LlamaForCausalLM(library.LlamaConfig(vocab_size=8192, **sizes)),
        torch.randint(8192, (8, 2048)),
    )
    call = torch.compile(model)

    def loss() -> Any:
        with torch.autocast("cuda", torch.bfloat16):
            return call(input_ids=tokens, labels=tokens).loss

    return list(model.parameters()), loss


def vision(name: str, torch: Any) -> tuple[list[Any], Callable[[], Any]]:
    options: dict[str, Any] = {"weights_backbone": None} if "lab" in name else {}
    model, images = import_module("torchvision").models.get_model(name, **options), torch.randn(16, 3, 224, 224)
    return list(model.parameters()), lambda: (model(images)["out"] if options else model(images)).square().mean()


def graph_network(name: str, is_compiled: bool, torch: Any) -> tuple[list[Any], Callable[[], Any]]:
    model, nodes = getattr(import_module("torch_geometric").nn, name)(64, 64, 3, 8), 100_000
    edges, features = (torch.rand(2, 10 * nodes) ** 2 * nodes).long(), torch.randn(nodes, 64)
    call = torch.compile(model) if is_compiled else model
    return list(model.parameters()), lambda: call(features, edges).square().mean()


def ranking() -> Program:
    """Pages are ranked for 16 readers at once, by cuSPARSE."""
    cupy, pages = import_module("cupy"), 200_000
    ends = cupy.asarray(np.random.random((2, 17 * pages)) ** 2 * pages, "i4")
    links = import_module("cupyx.scipy.sparse").csr_matrix(
        (cupy.full(ends.shape[1], 1 / 17, "f4"), tuple(ends)), (pages, pages)
    )
    ranks = cupy.asarray(np.random.random((pages, 16)), "f4", "F")

    def step() -> None:
        ranks[:] = links @ ranks
        ranks[:, 0] = links.T @ ranks[:, 0]
        ranks[:] /= ranks.max()

    return Program(step, cupy.cuda.Device().synchronize, ranks.get)


def bodies(example: Any) -> Any:
    return example.state_0.body_q


def points(example: Any) -> Any:
    return example.state_0.particle_q


# With the module that each needs.
PROGRAMS: dict[str, tuple[str, Callable[[], Program]]] = {
    "MuJoCo Warp, 512 humanoids": ("mujoco_warp", partial(humanoid, 512)),
    "Newton, pyramids": (
        "newton",
        partial(newton, "contacts.example_pyramid", bodies, 20, "--num-pyramids=3", "--pyramid-size=10"),
    ),
    "Newton, quadrupeds": (
        "newton",
        partial(newton, "basic.example_basic_urdf", bodies, 60, "--solver=xpbd", "--world-count=64"),
    ),
    "Newton, cloth": ("newton", partial(newton, "cloth.example_cloth_hanging", points, 20, "--solver=xpbd")),
    "Newton, differentiable cloth": (
        "newton",
        partial(newton, "diffsim.example_diffsim_cloth", lambda example: example.states[0].particle_qd, 4),
    ),
    "Newton, material points": ("newton", partial(newton, "mpm.example_mpm_granular", points, 28)),
    "Warp, grains": ("warp", partial(particles, "dem", 30)),
    "Warp, fluid": ("warp", partial(particles, "sph", 4)),
    "nvdiffrast, a fit": ("nvdiffrast", partial(training, rendering)),
    "Llama, compiled": ("transformers", partial(training, llama)),
    "ResNet-50": ("torchvision", partial(training, partial(vision, "resnet50"))),
    "DeepLab": ("torchvision", partial(training, partial(vision, "deeplabv3_mobilenet_v3_large"))),
    "GraphSAGE, compiled": ("torch_geometric", partial(training, partial(graph_network, "GraphSAGE", True))),
    "graph attention": ("torch_geometric", partial(training, partial(graph_network, "GAT", False))),
    "CuPy, sparse products": ("cupy", ranking),
}


def seconds_of_step(program: Program) -> float:
    start = time.perf_counter()
    program.step()
    program.wait()
    return time.perf_counter() - start


if __name__ == "__main__":
    began, report = time.perf_counter(), os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # The programs print too.
    np.random.seed(0)
    chosen = PROGRAMS[sys.argv[1]][1]()
    seconds_of_step(chosen)
    size = float(np.linalg.norm(chosen.result()))
    seconds_of_step(chosen)
    print(json.dumps({"start": time.perf_counter() - began, "size": size}), file=report)
    input()
    seconds = statistics.median(seconds_of_step(chosen) for _ in range(chosen.steps))
    print(json.dumps({"seconds": seconds, "bits": hashlib.sha256(chosen.result().tobytes()).hexdigest()}), file=report)
