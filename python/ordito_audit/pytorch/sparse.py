"""The product of a compressed sparse matrix and a dense one. cuSPARSE's adds the parts of a row atomically."""

from typing import Any

import torch
from torch import Tensor

from .registry import FLOAT_TYPES, switch
from .tiled import kernels_for

sparse = switch("sparse", "Repeatable products of a CSR or CSC matrix and a dense one", "SparseCsr")


@sparse.kernel("addmm.out")
def addmm(own: Any, old: Tensor, matrix: Tensor, dense: Tensor, *, beta: Any = 1, alpha: Any = 1, out: Tensor) -> Any:
    others = old, dense, out
    if matrix.layout not in (torch.sparse_csr, torch.sparse_csc) or matrix.dtype not in FLOAT_TYPES:
        return NotImplemented
    if any((each.layout, each.dtype, each.device) != (torch.strided, matrix.dtype, matrix.device) for each in others):
        return NotImplemented
    if (matrix.dim(), matrix.dense_dim(), dense.dim()) != (2, 0, 2) or matrix.shape[1] != dense.shape[0]:
        return NotImplemented
    (rows, _), columns = matrix.shape, dense.shape[1]
    if rows * columns * matrix._nnz() == 0 or (kernels := kernels_for(dense)) is None:
        return NotImplemented
    old, matrix, product = old.expand(rows, columns), matrix.to_sparse_csr(), dense.new_empty((rows, columns))
    parts = (each.contiguous() for each in (matrix.crow_indices(), matrix.col_indices(), matrix.values(), dense))
    width = 16 if columns <= 16 else 64
    with torch.cuda.device(dense.get_device()):
        kernels.sparse_product[(rows * -(-columns // width),)](*parts, product, columns, 8, width, num_warps=1)
    out.resize_(rows, columns)
    return torch.mul(product, alpha, out=out) if beta == 0 else torch.add(old * beta, product, alpha=alpha, out=out)
