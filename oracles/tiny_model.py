"""Writes and loads two-layer models with random weights."""

from pathlib import Path

import torch
from safetensors.torch import save_file
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedModel

from families import Family
from storage import write_json

# Real models have more embedding rows than tokens.
UNUSED_ROWS = 5


def write_model(family: Family, vocabulary: dict[str, int], folder: Path) -> None:
    config = {
        "model_type": family.name,
        "vocab_size": len(vocabulary) + UNUSED_ROWS,
        "num_hidden_layers": 2,
        "max_position_embeddings": 2048,
        "bos_token_id": vocabulary[family.bos_token] if family.bos_token else None,
        "eos_token_id": vocabulary[family.config_stop_token],
        "dtype": str(family.stored_dtype).removeprefix("torch."),
        **family.config,
    }
    write_json(folder / "config.json", config)
    stop_ids = [vocabulary[token] for token in family.generation_stop_tokens]
    write_json(folder / "generation_config.json", {"eos_token_id": stop_ids})

    model = AutoModelForCausalLM.from_config(AutoConfig.from_pretrained(folder))
    generator = torch.Generator().manual_seed(family.seed)
    # A tied output layer is not among the named parameters, so it is left out of the files.
    weights = {
        name: _draw(name, parameter.shape, generator).to(family.stored_dtype)
        for name, parameter in model.named_parameters()
    }
    _write_weights(weights, family.shards, folder)


def load_model(folder: Path, dtype: torch.dtype) -> PreTrainedModel:
    model, report = AutoModelForCausalLM.from_pretrained(
        folder, dtype=dtype, attn_implementation="sdpa", output_loading_info=True
    )
    assert not any(report.values()), report
    return model.eval()


def _draw(name: str, shape: torch.Size, generator: torch.Generator) -> torch.Tensor:
    """At the usual scale of 0.02 attention is uniform, and a wrong RoPE would go unnoticed."""
    noise = torch.randn(shape, generator=generator)
    if name.endswith("norm.weight"):
        return 1 + 0.25 * noise
    if name.endswith("bias"):
        return 0.2 * noise
    return noise * 1.4 / float(shape[1] ** 0.5)


def _write_weights(weights: dict[str, torch.Tensor], shards: int, folder: Path) -> None:
    metadata = {"format": "pt"}
    if shards == 1:
        save_file(weights, folder / "model.safetensors", metadata)
        return
    files = [f"model-{shard + 1:05}-of-{shards:05}.safetensors" for shard in range(shards)]
    file_of = {name: files[at * shards // len(weights)] for at, name in enumerate(weights)}
    for file in files:
        shard = {name: tensor for name, tensor in weights.items() if file_of[name] == file}
        save_file(shard, folder / file, metadata)
    total_size = sum(tensor.nbytes for tensor in weights.values())
    index = {"metadata": {"total_size": total_size}, "weight_map": file_of}
    write_json(folder / "model.safetensors.index.json", index)
