"""ATen operations in terms of simpler ones, where PyTorch has no decomposition or its own leaves out a check."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

_MEAN = 1  # ATen's number for that reduction of a loss


def _variance(x: Tensor, dim: Any = None, correction: float | None = None, keepdim: bool = False) -> Tensor:
    """Where an overload has `unbiased` in the place of `correction`, true stands for 1."""
    wide = x.float() if x.dtype.itemsize < 4 else x
    deviations = wide - wide.mean(dim, keepdim=True)
    total = (deviations * deviations).sum(dim, keepdim=keepdim)
    count = x.numel() // max(total.numel(), 1) - (1 if correction is None else correction)
    return (total / max(count, 0)).to(x.dtype)


def _variance_and_mean(
    x: Tensor, dim: Any = None, correction: float | None = None, keepdim: bool = False
) -> tuple[Tensor, Tensor]:
    return _variance(x, dim, correction, keepdim), x.mean(dim, keepdim)


def _shrink_backward(gradient: Tensor, x: Tensor, limit: float) -> Tensor:
    return torch.where((x >= -limit) & (x <= limit), 0, gradient)


def _sort(x: Tensor, dim: int = -1, descending: bool = False, stable: bool | None = None) -> tuple[Tensor, Tensor]:
    """Each element's rank is the number of those that go before it. NaN is the largest."""
    rows = x.movedim(dim, -1)
    own, other, places = rows[..., :, None], rows[..., None, :], torch.arange(rows.shape[-1])
    is_less = (other < own) | (own.isnan() & ~other.isnan())
    is_more = (other > own) | (other.isnan() & ~own.isnan())
    is_tied_and_earlier = ~is_less & ~is_more & (places < places[:, None])
    ranks = ((is_more if descending else is_less) | is_tied_and_earlier).sum(-1)
    order = torch.zeros_like(ranks).scatter(-1, ranks, places.expand_as(ranks)).movedim(-1, dim)
    return x.gather(dim, order), order


def _top(x: Tensor, k: int, dim: int = -1, largest: bool = True, sorted: bool = True) -> tuple[Tensor, ...]:
    return tuple(each.narrow(dim, 0, k) for each in _sort(x, dim, largest))


def _solve_triangular(a: Tensor, b: Tensor, *, upper: bool, left: bool = True, unitriangular: bool = False) -> Tensor:
    if not left:
        return _solve_triangular(a.mT, b.mT, upper=not upper, unitriangular=unitriangular).mT
    size = a.shape[-1]
    rows: dict[int, Tensor] = {}
    for row in reversed(range(size)) if upper else range(size):
        rest = b[..., row, :].expand(*torch.broadcast_shapes(a.shape[:-2], b.shape[:-2]), -1)
        for column, known in rows.items():
            rest = rest - a[..., row, column, None] * known
        rows[row] = rest if unitriangular else rest / a[..., row, row, None]
    return torch.stack([rows[row] for row in range(size)], -2)


def _cholesky(a: Tensor, *, upper: bool = False, check_errors: bool = False) -> tuple[Tensor, Tensor]:
    """The factor, and the order of the first minor that is not positive, or 0."""
    rest, columns = a.mT if upper else a, []
    failed_at, places = torch.zeros(a.shape[:-2], dtype=torch.int32), torch.arange(a.shape[-1])
    for at in range(a.shape[-1]):
        pivot = rest[..., at, at, None]
        failed_at = torch.where((failed_at == 0) & ~(pivot[..., 0] > 0), at + 1, failed_at)
        below = torch.where(places > at, rest[..., :, at] / pivot.sqrt(), 0)
        columns.append(torch.where(places == at, pivot.sqrt(), below))
        rest = rest - below[..., :, None] * below[..., None, :]
    if check_errors:
        _check_factorised(failed_at)
    return torch.stack(columns, -2 if upper else -1), failed_at


def _check_factorised(failed_at: Tensor, *_: Any, **__: Any) -> None:
    if (failed_at != 0).any():
        raise torch.linalg.LinAlgError("the matrix could not be factorised")


def _binary_cross_entropy(x: Tensor, target: Tensor, *options: Any) -> Tensor:
    if not ((x >= 0) & (x <= 1) & (target >= 0) & (target <= 1)).all():
        raise RuntimeError("all elements of input and target should be between 0 and 1")
    return torch._decomp.decomposition_table[torch.ops.aten.binary_cross_entropy.default](x, target, *options)


def _margin_backward(
    gradient: Tensor, x: Tensor, target: Tensor, p: int, margin: float, weight: Tensor | None = None, reduction: int = 1
) -> Tensor:
    rows, labels = torch.atleast_2d(x), target.reshape(-1, 1)
    gaps, is_label = margin - rows.gather(1, labels) + rows, labels == torch.arange(rows.shape[1])
    slopes = torch.where((gaps > 0) & ~is_label, torch.ones_like(gaps) if p == 1 else 2 * gaps, 0)
    slopes = torch.where(is_label, -slopes.sum(1, keepdim=True), slopes) * (1 if weight is None else weight[labels])
    count = rows.numel() if reduction == _MEAN else rows.shape[1]
    return (slopes / count * gradient.reshape(-1, 1)).reshape(x.shape)


def _distances(a: Tensor, b: Tensor, p: float, _: Any = None) -> Tensor:
    return torch.linalg.vector_norm(a[..., :, None, :] - b[..., None, :, :], p, -1)


def _distances_backward(gradient: Tensor, a: Tensor, b: Tensor, p: float, distances: Tensor) -> Any:
    if p not in (1, 2):
        return NotImplemented
    gaps, lengths = a[..., :, None, :] - b[..., None, :, :], distances[..., None]
    terms = gradient[..., None] * (gaps.sign() if p == 1 else gaps)
    return (terms if p == 1 else torch.where(lengths == 0, 0, terms / lengths)).sum(-2)


def _pairs(x: Tensor) -> Tensor:
    """Of the rows of a matrix, each pair's place in a square table."""
    return torch.ones(len(x), len(x), dtype=torch.bool).triu(1)


def _pair_distances_backward(gradient: Tensor, x: Tensor, p: float, _: Tensor) -> Any:
    table = x.new_zeros(len(x), len(x)).masked_scatter(_pairs(x), gradient)
    return _distances_backward(table + table.T, x, x, p, _distances(x, x, p))


def _padded(x: Tensor, pad: Sequence[int], value: float = 0) -> Tensor:
    for dim, (before, after) in enumerate(zip(pad[::2], pad[1::2], strict=True), 1):
        kept = x.narrow(-dim, max(-before, 0), x.shape[-dim] + min(before, 0) + min(after, 0)).movedim(-dim, 0)
        first, last = (kept.new_full((max(count, 0), *kept.shape[1:]), value) for count in (before, after))
        x = torch.cat([first, kept, last]).movedim(0, -dim)
    return x


DECOMPOSITIONS: dict[str, Callable[..., Any]] = {
    "var": _variance,
    "std": lambda *arguments, **options: _variance(*arguments, **options).sqrt(),
    "var_mean": _variance_and_mean,
    "hardshrink_backward": _shrink_backward,
    "softshrink_backward": _shrink_backward,
    "rrelu_with_noise": lambda x, noise, lower=1 / 8, upper=1 / 3, *_: torch.where(x > 0, x, x * ((lower + upper) / 2)),
    "multi_margin_loss_backward": _margin_backward,
    "_cdist_forward": _distances,
    "_cdist_backward": _distances_backward,
    "_pdist_forward": lambda x, p=2: _distances(x, x, p)[_pairs(x)],
    "_pdist_backward": _pair_distances_backward,
    "is_nonzero": lambda x: bool(x != 0) if x.dtype != torch.bool else x.item(),
    "sort": _sort,
    "topk": _top,
    "linalg_solve_triangular": _solve_triangular,
    "linalg_cholesky_ex": _cholesky,
    "_linalg_check_errors": _check_factorised,
    "binary_cross_entropy": _binary_cross_entropy,
    "constant_pad_nd": _padded,
    "masked_fill": lambda x, mask, value: torch.where(mask, torch.as_tensor(value).to(x.dtype), x),
    "relu": lambda x: x.clamp_min(0),
    "threshold_backward": lambda gradient, x, threshold: torch.where(x <= threshold, 0, gradient),
    "equal": lambda a, b: a.shape == b.shape and bool((a == b).all()),
    "allclose": lambda *arguments, **options: bool(torch.isclose(*arguments, **options).all()),
}
