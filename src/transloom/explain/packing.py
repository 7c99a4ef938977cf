"""A page's data as compact text, which `assets/data.js` unpacks. A base model's vectors are millions of numbers."""

import base64
import gzip
import json
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor


class Rounded(NamedTuple):
    """A tensor that the page gets as nested lists, with so many decimals."""

    tensor: Tensor
    decimals: int


def pack(data: dict[str, Any]) -> str:
    """Returns data as JSON, a zero byte and the tensors' numbers, gzipped and in base64.

    It has no time stamp, so the same trace gives the same page.
    """
    arrays: list[np.ndarray] = []

    def with_references(value: Any) -> Any:
        if isinstance(value, Rounded):
            start = sum(array.size for array in arrays)
            arrays.append((value.tensor.detach().cpu().flatten() * 10**value.decimals).round().long().numpy())
            return {"packed_at": start, "shape": list(value.tensor.shape), "decimals": value.decimals}
        if isinstance(value, dict):
            return {key: with_references(item) for key, item in value.items()}
        return [with_references(item) for item in value] if isinstance(value, list) else value

    head = json.dumps(with_references(data), separators=(",", ":")).encode()
    # The sign goes into the lowest bit. With the lowest bytes of all the numbers first, and so on, gzip finds that the
    # higher ones are nearly all zero.
    integers = np.concatenate(arrays)
    planes = (2 * np.abs(integers) + (integers < 0)).astype("<u4").view(np.uint8).reshape(-1, 4).T
    return base64.b64encode(gzip.compress(head + b"\0" + planes.tobytes(), compresslevel=6, mtime=0)).decode()
