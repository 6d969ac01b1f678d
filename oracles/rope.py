"""RoPE frequencies for each scaling and both config layouts, from Transformers."""

import copy
from pathlib import Path

from transformers import AutoConfig
from transformers.models.llama.modeling_llama import LlamaRotaryEmbedding

from storage import write_json

ORIGINAL = "original_max_position_embeddings"
LLAMA3 = {"rope_type": "llama3", "factor": 32.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0}
YARN = {"rope_type": "yarn", "factor": 4.0, ORIGINAL: 32768}

SCALINGS: dict[str, dict[str, object]] = {
    "default": {"rope_type": "default"},
    "linear": {"rope_type": "linear", "factor": 4.0},
    "linear under the older key": {"type": "linear", "factor": 2.5},
    "llama3": LLAMA3 | {ORIGINAL: 8192},
    "llama3 with no original length": LLAMA3,
    "yarn": YARN,
    "yarn with its own ramp": YARN | {"beta_fast": 16.0, "beta_slow": 2.0, "truncate": False},
    "yarn with an attention factor": YARN | {"attention_factor": 1.25},
    "yarn with mscale": YARN | {"mscale": 1.0, "mscale_all_dim": 0.7},
    "yarn with an implied factor": YARN | {"factor": None},
}


def write(path: Path) -> None:
    base = {"model_type": "llama", "head_dim": 64, "max_position_embeddings": 131072}
    theta = {"rope_theta": 500000.0}
    configs: dict[str, dict[str, object]] = {
        f"{family} with every default": {"model_type": family}
        for family in ("llama", "qwen2", "qwen3")
    }
    configs["null scaling"] = base | theta | {"rope_scaling": None}
    for name, scaling in SCALINGS.items():
        configs[f"{name}, old layout"] = base | theta | {"rope_scaling": scaling}
        configs[f"{name}, new layout"] = base | {"rope_parameters": scaling | theta}
    write_json(path, {"cases": [_case(name, config) for name, config in configs.items()]})


def _case(name: str, config: dict[str, object]) -> dict[str, object]:
    # Transformers fills its defaults into the dictionaries it is given.
    parsed = AutoConfig.for_model(**copy.deepcopy(config))
    embedding = LlamaRotaryEmbedding(parsed)
    return {
        "name": name,
        "config": config,
        "inverse_frequencies": embedding.inv_freq.tolist(),
        "attention_factor": embedding.attention_scaling,
    }
