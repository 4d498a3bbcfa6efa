"""The backward pass of the CTC loss."""

from typing import Any

import torch
from torch import Tensor

from .indexing import scatter
from .registry import require_alike, switch


def _mirror(lengths: Tensor, size: int) -> Tensor:
    """For each sequence, the places that turn its first `length` round."""
    places = torch.arange(size, device=lengths.device)
    return torch.where(places < lengths[:, None], lengths[:, None] - 1 - places, places)


def _padded(targets: Tensor, lengths: Tensor, longest: int) -> Tensor:
    """A row of labels for each sequence, with anything after its end."""
    if targets.dim() == 2:
        return targets[:, :longest]
    places = (lengths.cumsum(0) - lengths)[:, None] + torch.arange(longest, device=targets.device)
    return targets[places.clamp(max=len(targets) - 1)]


@switch("ctc_loss", "The backward pass of `ctc_loss`").kernel("_ctc_loss_backward")
def ctc_backward(
    own: Any,
    upstream: Tensor,
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: list[int],
    target_lengths: list[int],
    loss: Tensor,
    log_alpha: Tensor,
    blank: int,
    zero_infinity: bool = False,
) -> Tensor:
    """The forward pass over the sequences backwards gives the paths from each state to the end."""
    require_alike(log_probs)
    frames, letters = (torch.tensor(each, device=log_probs.device) for each in (input_lengths, target_lengths))
    scores, longest = log_probs.transpose(0, 1), max(target_lengths)
    labels = _padded(targets.to(log_probs.device).long(), letters, longest)
    labels = labels.where(torch.arange(longest, device=labels.device) < letters[:, None], blank)
    times, states = _mirror(frames, scores.shape[1])[:, :, None], _mirror(2 * letters + 1, 2 * longest + 1)[:, None]

    backwards = scores.gather(1, times.expand_as(scores)).transpose(0, 1)
    mirrored = labels.gather(1, _mirror(letters, longest))
    log_beta = torch.ops.aten._ctc_loss(backwards, mirrored, input_lengths, target_lengths, blank)[1]
    log_beta = log_beta.gather(1, times.expand_as(log_beta)).gather(2, states.expand_as(log_beta))

    classes = labels.new_full((len(labels), 2 * longest + 1), blank)
    classes[:, 1::2] = labels
    classes = classes[:, None].expand_as(log_alpha)
    is_frame = (torch.arange(scores.shape[1], device=frames.device) < frames[:, None])[:, :, None]
    is_state = (torch.arange(2 * longest + 1, device=frames.device) <= 2 * letters[:, None])[:, None]
    shares = (log_alpha + log_beta + loss[:, None, None] - scores.gather(2, classes)).exp()
    expected = scores.new_zeros(scores.shape)
    scatter(expected, 2, classes, shares.where(is_frame & is_state, 0))
    counts = is_frame & ~loss.isinf()[:, None, None] if zero_infinity else is_frame
    return ((scores.exp() - expected) * upstream[:, None, None]).where(counts, 0).transpose(0, 1).contiguous()
