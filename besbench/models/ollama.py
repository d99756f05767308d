"""What an Ollama server tells of a model."""

from typing import Any

import aiohttp

from besbench.models.backend import Facts

DEFAULT_ADDRESS = "http://localhost:11434"


async def read_facts(address: str, model: str) -> Facts:
    """Nothing, if it won't tell: the calls will show whether the model works."""
    root = address.rstrip("/").removesuffix("/api/chat").removesuffix("/api/generate")
    facts: dict[str, Any] = {}
    try:
        async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=5)) as session:
            async with session.post(f"{root}/api/show", json={"model": model}) as response:
                shown = await response.json(content_type=None)
            info, details = shown.get("model_info") or {}, shown.get("details") or {}
            family = info.get("general.architecture") or details.get("family")
            licence = info.get("general.license") or (shown.get("license") or "").strip()
            facts = {
                "parameter_count": info.get("general.parameter_count"),
                "architecture": family,
                "context_length": info.get(f"{family}.context_length"),
                "quantisation": details.get("quantization_level"),
                "weight_format": details.get("format"),
                "licence": licence.partition("\n")[0][:100],  # It gives the whole text.
                "base_model": info.get("general.base_model.0.name"),
            }
            async with session.get(f"{root}/api/tags") as response:
                listed = (await response.json(content_type=None))["models"]
            names = model, f"{model}:latest"
            facts["revision"] = next((m["digest"] for m in listed if m["name"] in names), None)
    except (aiohttp.ClientError, TimeoutError, ValueError, LookupError, AttributeError, TypeError):
        pass
    return {name: value for name, value in facts.items() if value and isinstance(value, int | str)}
