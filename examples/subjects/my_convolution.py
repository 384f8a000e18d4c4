"""Tests your own operator. Run: cplab verify --subject examples/subjects/my_convolution.py"""

import torch
from cplab_subject import Call, Subject
from torch.distributed.nn.functional import all_gather
from torch.nn.functional import conv1d, pad

subject = Subject("my-convolution")


@subject.convolution(layout="contiguous", strategy="halo")
def halo(x: torch.Tensor, taps: torch.Tensor, call: Call) -> torch.Tensor:
    reach = taps.size(1) - 1
    if reach > x.size(2):
        raise ValueError("the filter is longer than a shard")
    # Every rank uses the gathered tensor, so that every rank joins in its backward pass.
    tails = torch.cat(all_gather(x[..., x.size(2) - reach :].contiguous(), call.group), dim=2)
    before = pad(tails, (reach, 0)).narrow(2, call.rank * reach, reach)
    return conv1d(torch.cat([before, x], dim=2), taps[:, None], groups=x.size(1))


subject.serve()
