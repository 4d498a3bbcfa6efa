"""What differs between NumPy, PyTorch, CuPy and JAX. None is imported before the caller has done so."""

import sys
from ctypes import c_void_p
from functools import cache
from importlib import import_module
from typing import Any

from . import native
from .dlpack import View, view_of

FLOATS = ("float16", "bfloat16", "float32", "float64")
INTEGERS = ("int32", "int64")


class NumPy:
    """The others keep what they share with it."""

    def __init__(self, module: Any) -> None:
        self.module = module

    def view(self, array: Any) -> View:
        # Not through DLPack, which refuses bfloat16, and before NumPy 2.1 an array that is read-only.
        array = self.module.require(array, array.dtype.newbyteorder("="), "A")
        strides = tuple(stride // max(array.itemsize, 1) for stride in array.strides)
        return View(array.ctypes.data, array.dtype.name, array.shape, strides, None, array)

    def empty(self, shape: tuple[int, ...], like: Any, dtype: str | None = None) -> Any:
        return self.module.empty(shape, dtype or like.dtype.newbyteorder("="))

    def contiguous(self, array: Any, dtype: str) -> Any:
        return self.module.ascontiguousarray(array, array.dtype if array.dtype.name == dtype == "bfloat16" else dtype)

    def is_tracked(self, array: Any) -> bool:
        """Whether derivatives are being taken with respect to it, in either mode."""
        return False

    def gpu(self, device: int) -> native.Gpu:
        raise TypeError("a NumPy array cannot be on a GPU")


class Torch(NumPy):
    def view(self, array: Any) -> View:
        if self.module._C._functorch.is_functorch_wrapped_tensor(array):
            raise TypeError("a tensor must not be traced by a transform of torch.func, such as grad, jvp or vmap")
        if self.module._C._is_tracing():
            raise TypeError("torch.jit.trace cannot record this operation")
        if array.layout != self.module.strided or not (array.is_cuda or array.is_cpu):
            raise TypeError(
                f"a tensor must be dense, and on the host or a CUDA GPU, not {array.layout} on {array.device}"
            )
        array = array.detach().resolve_neg() if array.is_neg() else array
        dtype, device = str(array.dtype).removeprefix("torch."), array.get_device() if array.is_cuda else None
        return View(array.data_ptr(), dtype, tuple(array.shape), array.stride(), device, array)

    def empty(self, shape: tuple[int, ...], like: Any, dtype: str | None = None) -> Any:
        return like.new_empty(shape, dtype=dtype and getattr(self.module, dtype))

    def contiguous(self, array: Any, dtype: str) -> Any:
        return array.to(getattr(self.module, dtype)).contiguous()

    def is_tracked(self, array: Any) -> bool:
        if array.requires_grad and self.module.is_grad_enabled():
            return True
        forward = self.module.autograd.forward_ad
        return getattr(forward, "_current_level", 0) >= 0 and forward.unpack_dual(array).tangent is not None

    def gpu(self, device: int) -> native.Gpu:
        # The public forms of these take several times as long, which shows in a small network's step.
        core = self.module._C
        allocate, free = core._cuda_cudaCachingAllocator_raw_alloc, core._cuda_cudaCachingAllocator_raw_delete
        return native.Gpu(device, core._cuda_getCurrentRawStream(device), allocate, free)


class CuPy(NumPy):
    def view(self, array: Any) -> View:
        with array.device:
            return view_of(array.__dlpack__(stream=-1))

    def empty(self, shape: tuple[int, ...], like: Any, dtype: str | None = None) -> Any:
        with like.device:
            return super().empty(shape, like, dtype)

    def contiguous(self, array: Any, dtype: str) -> Any:
        with array.device:
            return super().contiguous(array, dtype)

    def gpu(self, device: int) -> native.Gpu:
        cuda = self.module.cuda

        owners = {}

        def allocate(size: int, stream: int) -> int:
            owner = cuda.alloc(size)
            owners[owner.ptr] = owner
            return int(owner.ptr)

        return native.Gpu(device, cuda.get_current_stream(device).ptr, allocate, owners.pop)


class Jax(NumPy):
    """It shows no stream, so a call waits for its input, and for its own work."""

    def view(self, array: Any) -> View:
        if isinstance(array, self.module.core.Tracer) or len(array.devices()) != 1:
            raise TypeError("a JAX array must lie on one device, and not be traced by jit, grad or vmap")
        return view_of(array.block_until_ready().__dlpack__())

    def empty(self, shape: tuple[int, ...], like: Any, dtype: str | None = None) -> Any:
        # The copy is a buffer that nothing else can share.
        return self.module.numpy.zeros(shape, dtype or like.dtype, device=next(iter(like.devices()))).copy()

    def contiguous(self, array: Any, dtype: str) -> Any:
        return array.astype(dtype)

    def gpu(self, device: int) -> native.Gpu:
        return native.Gpu(device, 0, waits=True)


_LIBRARIES = {"numpy": ("ndarray", NumPy), "torch": ("Tensor", Torch), "cupy": ("ndarray", CuPy), "jax": ("Array", Jax)}


@cache
def library(name: str) -> NumPy:
    return _LIBRARIES[name][1](import_module(name))


def library_of(array: object) -> NumPy | None:
    for name, (array_type, _) in _LIBRARIES.items():
        if isinstance(array, getattr(sys.modules.get(name), array_type, ())):
            return library(name)
    return None


def autograd() -> Any:
    """That module imports PyTorch, so only a call with a tracked tensor asks for it."""
    return import_module(".autograd", __package__)


def is_tracked(array: object) -> bool:
    found = library_of(array)
    return found is not None and found.is_tracked(array)


class Operand:
    """An argument that has been checked, or a result. One whose derivatives would be lost is refused."""

    def __init__(self, name: str, array: Any, dtypes: tuple[str, ...], beside: "Operand | None" = None) -> None:
        found = library_of(array)
        if found is None or hasattr(array, "mask"):
            raise TypeError(f"{name} must be a plain array of NumPy, PyTorch, CuPy or JAX, not {type(array).__name__}")
        self._hold(name, array, found)
        if self.dtype not in dtypes:
            raise TypeError(f"{name} must be of {' or '.join(dtypes)}, not {str(array.dtype).removeprefix('torch.')}")
        if found.is_tracked(array):
            raise NotImplementedError(f"this operation has no derivative by {name}; give it {name}.detach()")
        if beside is not None and self.view.device != beside.view.device:
            raise ValueError(f"{name} is on {self.place()}, but {beside.name} on {beside.place()}")

    def _hold(self, name: str, array: Any, found: NumPy) -> None:
        self.name, self.array, self.library, self.view = name, array, found, found.view(array)
        self.shape, self.dtype, self.address = self.view.shape, self.view.dtype, c_void_p(self.view.address)

    def place(self) -> str:
        return "the host" if self.view.device is None else f"cuda:{self.view.device}"

    def result(self, shape: tuple[int, ...], dtype: str | None = None) -> "Operand":
        out = object.__new__(Operand)  # There is nothing to check.
        out._hold("the result", self.library.empty(shape, self.array, dtype), self.library)
        return out

    def contiguous(self) -> "Operand":
        flat = native.merged(self.shape, self.view.strides, 0)
        if flat is not None and flat[-1] == 1:
            return self
        return Operand(self.name, self.library.contiguous(self.array, self.dtype), (self.dtype,))

    def matrix(self, row_axes: int) -> native.Array:
        """Its first axes as rows and the others as columns. If that takes a copy, this operand becomes the copy."""
        if (layout := native.merged(self.shape, self.view.strides, row_axes)) is None:
            self._hold(self.name, self.library.contiguous(self.array, self.dtype), self.library)
            layout = native.merged(self.shape, self.view.strides, row_axes)
        if layout is None:
            raise ValueError(f"{self.name} has too many axes")
        return native.Array(self.view.address, native.TYPES[self.dtype], *layout)

    def call(self, function: str, check: bool, *arguments: object, flags: int = 0) -> None:
        """On this array's device and stream."""
        gpu = None if self.view.device is None else self.library.gpu(self.view.device)
        if gpu is not None:
            flags |= native.KEEP_ZEROS | (0 if check else native.UNCHECKED)
        native.call(function, gpu, flags, *arguments)
