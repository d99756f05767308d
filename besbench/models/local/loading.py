"""Loads a model onto the best device, once all that needs no weights has been checked."""

import inspect
import os
import re
from contextlib import suppress
from copy import deepcopy
from pathlib import Path
from typing import Any, NamedTuple

import torch
import transformers
from transformers.models.auto import modeling_auto

from besbench.data.sources import readable_size
from besbench.errors import InputError, describe
from besbench.models.local.checkpoint import CHAT_MODEL, TRUST, Checkpoint, by_vllm

# Past this size, 32-bit weights would not fit an ordinary machine.
_MOST_BYTES_TO_WIDEN = 4 * 2**30
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
# Left over after loading, such tensors show that the rest were not meant to be used alone.
_ALTERS_WEIGHTS = ("weight_scale", ".scales", ".SCB", "lora_")
# transformers would load some of these as language models, with their real heads left out.
_WRITES_NO_TEXT = re.compile(r"Classification|MaskedLM|QuestionAnswering|Reward|Embedding")
_PROBE = "A probe"
# Some templates expect a list of parts in each turn, and drop a plain string without a word.
_AS_PARTS = (
    "{%- set besbench = namespace(turns=[]) -%}{%- for turn in messages -%}"
    "{%- set besbench.turns = besbench.turns + "
    "[{'role': turn.role, 'content': [{'type': 'text', 'text': turn.content}]}] -%}"
    "{%- endfor -%}{%- set messages = besbench.turns %}"
)


class _FewRowsLinear(torch.nn.Linear):  # type: ignore[misc]
    """The same product with the weights on the left, which CPU libraries do faster for few rows."""

    def forward(self, rows: torch.Tensor) -> torch.Tensor:
        product = (self.weight @ rows.reshape(-1, self.in_features).T).T.contiguous()
        if self.bias is not None:
            product += self.bias
        return product.view(*rows.shape[:-1], self.out_features)


class Prepared(NamedTuple):
    tokenizer: Any
    auto_class: Any
    device: torch.device
    dtype: Any


def load(folder: Path, trusted: bool) -> tuple[Any, Any]:
    checkpoint = Checkpoint.on_disk(str(folder), folder, trusted)
    tokenizer, auto, device, dtype = prepare(checkpoint)
    model, report = auto.from_pretrained(
        folder,
        dtype=dtype,
        use_safetensors=None if trusted else True,
        output_loading_info=True,
        trust_remote_code=trusted,
        local_files_only=True,
    )
    if report["missing_keys"]:  # transformers would fill them with noise.
        raise checkpoint.refusal(f"its files lack weights such as {min(report['missing_keys'])}")
    for key in sorted(report["unexpected_keys"]):
        if any(mark in key for mark in _ALTERS_WEIGHTS):
            raise checkpoint.refusal(f"transformers would ignore weights such as {key}")
    model = model.to(device).eval()
    if device.type == "cpu" and model.dtype == torch.float32:
        for module in model.modules():
            if type(module) is torch.nn.Linear:
                module.__class__ = _FewRowsLinear
    return tokenizer, model


def prepare(checkpoint: Checkpoint) -> Prepared:
    """Do all of loading but the weights, and raise InputError at whatever would stop it."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        return _prepare(checkpoint)
    except InputError:
        raise
    except Exception as error:
        if "trust_remote_code" in str(error) and not checkpoint.trusted:
            raise checkpoint.refusal(
                f"it brings its own code, which runs only with {TRUST}",
                by_vllm(checkpoint.model, "--trust-remote-code"),
            ) from None
        raise checkpoint.refusal(f"transformers can't load it ({describe(error)[:300]})") from None


def _prepare(checkpoint: Checkpoint) -> Prepared:
    config = read_config(checkpoint)
    auto = auto_class(checkpoint, config)
    packed = _stays_packed(checkpoint, config)
    with torch.device("meta"):  # Shapes alone, which take no memory.
        outline = auto.from_config(deepcopy(config), trust_remote_code=checkpoint.trusted)
    takes = inspect.signature(outline.forward).parameters.keys()
    if not (takes & {"cache", "past_key_values"} or hasattr(config, "auto_map")):
        raise checkpoint.refusal("it keeps no attention cache", "Serve it and use openai/NAME@URL.")

    available = torch.accelerator.is_available()
    device = torch.accelerator.current_accelerator() if available else torch.device("cpu")
    count, memory = outline.num_parameters(), _memory_of(device)
    # CPUs are slow at 16 bits.
    widen = not available and checkpoint.size < _MOST_BYTES_TO_WIDEN and 4 * count < memory
    needed = checkpoint.size if packed else count * (config.dtype or torch.bfloat16).itemsize
    if needed > memory:
        raise checkpoint.refusal(
            f"its weights need {readable_size(needed)} of memory, and the {device.type} has "
            f"{readable_size(memory)}",
            f"Use a quantised copy with Ollama, as ollama_chat/NAME, or a larger machine. "
            f"{by_vllm(checkpoint.model)}",
        )

    tokenizer = transformers.AutoTokenizer.from_pretrained(
        checkpoint.folder, trust_remote_code=checkpoint.trusted, local_files_only=True
    )
    # With no files to read, transformers makes a tokenizer that knows no words.
    words = tokenizer.decode(tokenizer("one two").input_ids, skip_special_tokens=True)
    if not words.strip() and "tokenizer.json" not in checkpoint.sizes:
        raise InputError(f"{checkpoint.model} is incomplete: it lacks its tokenizer's files.")
    takes_text = fit_template_to_text(tokenizer, checkpoint)
    if not takes_text and auto is not transformers.AutoModelForCausalLM:
        raise checkpoint.refusal("it is a vision model with no chat template for text alone")
    return Prepared(tokenizer, auto, device, torch.float32 if widen else "auto")


def _stays_packed(checkpoint: Checkpoint, config: Any) -> bool:
    """Whether the weights are quantised in memory too. Raises if they can't be read here."""
    from transformers.quantizers.auto import get_hf_quantizer

    packing = (
        getattr(config, "quantization_config", None)
        or getattr(config.get_text_config(), "quantization_config", None)
        or getattr(config, "compression_config", None)
        or checkpoint.read("hf_quant_config.json")
    )
    if not packing:
        return False
    why = f"it is quantised ({packing.get('quant_method', 'by an unknown method')})"
    try:
        quantizer = get_hf_quantizer(deepcopy(config), None, None, True, {})[0]
    except Exception as error:
        cause = describe(error)[:200]
        raise checkpoint.refusal(f"{why}, which transformers can't load here ({cause})") from None
    if quantizer is None:  # transformers would take the packed numbers for plain weights.
        raise checkpoint.refusal(f"{why}, which transformers can't load")
    return not getattr(quantizer.quantization_config, "dequantize", False)


def _memory_of(device: torch.device) -> int:
    """All of it, in bytes, whether in use or not."""
    if device.type == "cuda":
        return int(torch.cuda.get_device_properties(device).total_memory)
    limits = [2**62]
    with suppress(AttributeError):  # Windows has no sysconf.
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):
            limits.append(int(Path(path).read_bytes()))
    return min(limits)


def read_config(checkpoint: Checkpoint) -> Any:
    stated = checkpoint.read("config.json")
    kind = stated.get("model_type")
    if kind not in transformers.CONFIG_MAPPING and "auto_map" not in stated:
        version = transformers.__version__
        raise checkpoint.refusal(f"transformers {version} does not know its architecture ({kind})")
    return transformers.AutoConfig.from_pretrained(
        checkpoint.folder, trust_remote_code=checkpoint.trusted, local_files_only=True
    )


def auto_class(checkpoint: Checkpoint, config: Any) -> Any:
    kind = config.model_type
    name = (config.architectures or [kind])[0]
    encoder = kind in modeling_auto.MODEL_FOR_MASKED_LM_MAPPING_NAMES
    headless = name == modeling_auto.MODEL_MAPPING_NAMES.get(kind)
    if getattr(config, "is_encoder_decoder", False):
        raise checkpoint.refusal(
            f"it is an encoder-decoder model ({name})",
            "Name a decoder-only chat model, or serve this one and use openai/NAME@URL.",
        )
    if (
        _WRITES_NO_TEXT.search(name)
        or (encoder and not getattr(config, "is_decoder", False))
        or (headless and not getattr(config, "tie_word_embeddings", False))
    ):
        raise checkpoint.refusal(f"it writes no text ({name})", CHAT_MODEL)
    own_code = getattr(config, "auto_map", None) or ()
    if (
        kind in modeling_auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES
        or "AutoModelForCausalLM" in own_code
    ):
        return transformers.AutoModelForCausalLM
    vision = modeling_auto.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES.get(kind, "")
    if vision.endswith(("ForConditionalGeneration", "ForCausalLM")):
        return transformers.AutoModelForImageTextToText
    raise checkpoint.refusal(f"it is not a model that continues text token by token ({name})")


def fit_template_to_text(tokenizer: Any, checkpoint: Checkpoint) -> bool:
    """Whether the tokenizer now has a template that passes a user's text on."""
    if _PROBE in _render(tokenizer, None):
        return True
    template = tokenizer.chat_template or checkpoint.read("chat_template.json").get("chat_template")
    for fitted in (template, _AS_PARTS + template) if isinstance(template, str) else ():
        text = _render(tokenizer, fitted)
        if _PROBE in text and repr(_PROBE) not in text:  # Quoted, it is a list printed as Python.
            # A processor leaves it to the tokenizer to add an opening token that is not there yet.
            adds_bos = tokenizer(_PROBE).input_ids[0] == tokenizer.bos_token_id
            lacks_bos = adds_bos and not text.startswith(tokenizer.bos_token)
            tokenizer.chat_template = "{{ bos_token }}" * lacks_bos + fitted
            return True
    return False


def _render(tokenizer: Any, template: str | None) -> str:
    with suppress(Exception):  # There is no template, or it objects to such a turn.
        chat = [{"role": "user", "content": _PROBE}]
        return str(tokenizer.apply_chat_template(chat, chat_template=template, tokenize=False))
    return ""
