"""The tiny models. Between them they use every option that the Rust decoder implements."""

from dataclasses import dataclass
from typing import Literal

import torch

type LossMode = Literal["sequence", "token"]


@dataclass(frozen=True)
class Family:
    name: str
    seed: int
    config: dict[str, object]
    """Written to config.json as given, so that Transformers' defaults fill in the rest."""
    special_tokens: list[str]
    bos_token: str | None
    eos_token: str
    config_stop_token: str
    generation_stop_tokens: list[str]
    template_in: Literal["file", "string", "named list"]
    plain_added_tokens: tuple[str, ...] = ()
    stored_dtype: torch.dtype = torch.float32
    shards: int = 1
    head_projections: bool = True
    loss_mode: LossMode = "sequence"


LLAMA = Family(
    name="llama",
    seed=1,
    config={
        "architectures": ["LlamaForCausalLM"],
        "hidden_size": 48,
        "intermediate_size": 76,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "rms_norm_eps": 1e-5,
        "attention_bias": True,
        "mlp_bias": True,
        "rope_theta": 500.0,
        # Of the six frequencies this keeps one, blends one and slows four.
        "rope_scaling": {
            "rope_type": "llama3",
            "factor": 8.0,
            "low_freq_factor": 1.0,
            "high_freq_factor": 4.0,
            "original_max_position_embeddings": 32,
        },
    },
    special_tokens=[
        "<|begin_of_text|>",
        "<|end_of_text|>",
        "<|start_header_id|>",
        "<|end_header_id|>",
        "<|eom_id|>",
        "<|eot_id|>",
    ],
    bos_token="<|begin_of_text|>",
    # Each of the three sources names a different stop token.
    eos_token="<|eot_id|>",
    config_stop_token="<|end_of_text|>",
    generation_stop_tokens=["<|eom_id|>"],
    template_in="named list",
    shards=3,
    head_projections=False,
)

QWEN2 = Family(
    name="qwen2",
    seed=2,
    config={
        "architectures": ["Qwen2ForCausalLM"],
        "hidden_size": 48,
        "intermediate_size": 70,
        "num_attention_heads": 6,
        "num_key_value_heads": 2,
        "tie_word_embeddings": True,
        "use_sliding_window": False,
        "sliding_window": 8,
        "max_window_layers": 1,
        "rope_theta": 1000.0,
        "rope_scaling": {"type": "yarn", "factor": 8.0, "original_max_position_embeddings": 256},
    },
    special_tokens=["<|endoftext|>", "<|im_start|>", "<|im_end|>"],
    bos_token=None,
    eos_token="<|im_end|>",
    config_stop_token="<|im_end|>",
    generation_stop_tokens=["<|im_end|>", "<|endoftext|>"],
    template_in="string",
    stored_dtype=torch.bfloat16,
    loss_mode="token",
)

QWEN3 = Family(
    name="qwen3",
    seed=3,
    config={
        "architectures": ["Qwen3ForCausalLM"],
        "hidden_size": 32,
        "intermediate_size": 52,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "head_dim": 16,
        "rope_parameters": {"rope_type": "default", "rope_theta": 5000.0},
    },
    special_tokens=["<|endoftext|>", "<|im_start|>", "<|im_end|>"],
    plain_added_tokens=("<think>", "</think>"),
    bos_token=None,
    eos_token="<|im_end|>",
    config_stop_token="<|im_end|>",
    generation_stop_tokens=["<|im_end|>", "<|endoftext|>"],
    template_in="file",
)

FAMILIES = {family.name: family for family in (LLAMA, QWEN2, QWEN3)}
