"""Trains a byte-level BPE tokenizer and writes it as a family's publisher would."""

from pathlib import Path

from tokenizers import (
    AddedToken,
    Regex,
    Tokenizer,
    decoders,
    models,
    normalizers,
    pre_tokenizers,
    processors,
    trainers,
)
from transformers.models.qwen2.tokenization_qwen2 import PRETOKENIZE_REGEX

from families import Family
from storage import write_json

TEXT = Path(__file__).parent / "text"
LEARNED_TOKENS = 396


def write_tokenizer(family: Family, folder: Path) -> dict[str, int]:
    """Returns the vocabulary."""
    tokenizer = _train()
    tokenizer.add_special_tokens(family.special_tokens)
    tokenizer.add_tokens([AddedToken(text, normalized=False) for text in family.plain_added_tokens])
    if family.bos_token:
        # Traps for a loader: a BOS that the template also writes, and leftover batch settings.
        bos = (family.bos_token, tokenizer.token_to_id(family.bos_token))
        tokenizer.post_processor = processors.TemplateProcessing(
            single=f"{family.bos_token} $A", special_tokens=[bos]
        )
        tokenizer.enable_truncation(max_length=16)
        tokenizer.enable_padding(length=128)
    tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
    _write_config(family, folder)
    return dict(tokenizer.get_vocab())


def _train() -> Tokenizer:
    # Transformers imposes this pipeline on Qwen whatever tokenizer.json says, so all use it.
    tokenizer = Tokenizer(models.BPE())
    tokenizer.normalizer = normalizers.NFC()
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [
            pre_tokenizers.Split(Regex(PRETOKENIZE_REGEX), behavior="isolated"),
            pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False),
        ]
    )
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=LEARNED_TOKENS,
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator([(TEXT / "corpus.txt").read_text(encoding="utf-8")], trainer)
    return tokenizer


def _write_config(family: Family, folder: Path) -> None:
    config: dict[str, object] = {
        "tokenizer_class": "PreTrainedTokenizerFast" if family.bos_token else "Qwen2Tokenizer",
        "bos_token": family.bos_token,
        "eos_token": family.eos_token,
        "pad_token": family.eos_token,
        "clean_up_tokenization_spaces": False,
    }
    template = (TEXT / f"{family.name}.jinja").read_text(encoding="utf-8")
    match family.template_in:
        case "file":
            (folder / "chat_template.jinja").write_text(template, encoding="utf-8")
            config["chat_template"] = "{{ raise_exception('chat_template.jinja comes first') }}"
        case "string":
            config["chat_template"] = template
        case "named list":
            config["chat_template"] = [
                {"name": "tool_use", "template": "{{ raise_exception('no tools were given') }}"},
                {"name": "default", "template": template},
            ]
    write_json(folder / "tokenizer_config.json", config)
