"""What a model's files tell of it, read without loading it."""

import json
import re
from math import prod
from pathlib import Path
from typing import Any

from besbench.models.backend import Facts
from besbench.models.local.weights import fingerprint

# Older checkpoints store attention masks and frequencies among the parameters.
_BUFFERS = (".attn.bias", ".attention.bias", ".masked_bias", ".inv_freq")
# A trainer leaves its own state beside the weights, and nothing loads that.
_PICKLED = (
    r"(?:pytorch|adapter)_model.*\.bin"
    r"|(?!optimizer|scheduler|scaler|rng_state|training_args).*\.(?:pt|pth|ckpt)"
)
_LONGEST_HEADER = 2**27


def read_facts(folder: Path) -> Facts:
    facts: dict[str, Any] = {}
    for read in (_from_names, _from_weights, _from_config, _from_card):
        try:
            facts |= read(folder)
        except Exception:  # A missing or odd file leaves its facts unknown.
            continue
    return {name: value for name, value in facts.items() if value}


def _from_names(folder: Path) -> dict[str, Any]:
    names = [path.name for path in folder.iterdir()]
    formats = {
        "safetensors": any(name.endswith(".safetensors") for name in names),
        "pickle (can run code on loading)": any(re.fullmatch(_PICKLED, name) for name in names),
    }
    return {
        "revision": fingerprint(folder) if folder.parent.name == "snapshots" else None,
        "weight_format": " and ".join(name for name, found in formats.items() if found),
    }


def _one_copy(folder: Path) -> list[Path]:
    """The files that get loaded. Others, such as model.fp16.safetensors, repeat them."""
    if (single := folder / "model.safetensors").exists():
        return [single]
    index = json.loads((folder / "model.safetensors.index.json").read_bytes())
    return [folder / name for name in {Path(shard).name for shard in index["weight_map"].values()}]


def _from_weights(folder: Path) -> dict[str, Any]:
    counts: dict[str, int] = {}
    for path in _one_copy(folder):
        with path.open("rb") as file:
            length = min(int.from_bytes(file.read(8), "little"), _LONGEST_HEADER)
            header = json.loads(file.read(length))
        for name, tensor in header.items():
            if name != "__metadata__" and not name.endswith(_BUFFERS):
                counts[tensor["dtype"]] = counts.get(tensor["dtype"], 0) + prod(tensor["shape"])
    return {
        "parameter_count": sum(counts.values()),
        "quantisation": f"none ({max(counts, key=counts.__getitem__)})",
    }


def _from_config(folder: Path) -> dict[str, Any]:
    config = json.loads((folder / "config.json").read_bytes())
    text = config.get("text_config") or config
    facts = {
        "architecture": (config.get("architectures") or [config.get("model_type")])[0],
        "context_length": text.get("max_position_embeddings") or text.get("n_positions"),
    }
    if packing := config.get("quantization_config"):
        bits = f", {packing['bits']} bits" if packing.get("bits") else ""
        # Packed tensors hold more parameters than their shapes show.
        facts |= {
            "quantisation": f"{packing.get('quant_method', 'yes')}{bits}",
            "parameter_count": None,
        }
    return facts


def _from_card(folder: Path) -> dict[str, Any]:
    from huggingface_hub.repocard import metadata_load

    card = metadata_load(folder / "README.md") or {}
    keys = {"licence": "license", "training_data": "datasets", "base_model": "base_model"}
    if card.get("license") == "other" and card.get("license_name"):
        keys["licence"] = "license_name"
    lists = {
        fact: v if isinstance(v, list) else [v]
        for fact, key in keys.items()
        if (v := card.get(key))
    }
    return {fact: ", ".join(map(str, values))[:1000] for fact, values in lists.items()}
