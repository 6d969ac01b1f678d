"""The two file formats that fixtures are stored in."""

import json
from collections.abc import Mapping
from pathlib import Path

import torch
from safetensors.torch import save_file


def write_json(path: Path, value: object) -> None:
    path.write_text(_layout(value, "") + "\n", encoding="utf-8")


def write_tensors(path: Path, tensors: Mapping[str, torch.Tensor]) -> None:
    save_file({name: t.detach().float().contiguous() for name, t in tensors.items()}, path)


def _layout(value: object, indent: str) -> str:
    """Indented JSON, but with each list of numbers on one line."""
    inner = indent + "  "
    if isinstance(value, dict) and value:
        fields = (f"{inner}{json.dumps(key)}: {_layout(v, inner)}" for key, v in value.items())
        return "{\n" + ",\n".join(fields) + f"\n{indent}}}"
    if isinstance(value, list) and any(isinstance(item, dict) for item in value):
        return "[\n" + ",\n".join(inner + _layout(item, inner) for item in value) + f"\n{indent}]"
    return json.dumps(value, ensure_ascii=False, allow_nan=False)
