"""Tiny random checkpoints, saved as `transformers` saves real ones."""

import functools
import tempfile
from pathlib import Path

import torch
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors

from qa.data import practice
from qa.models.library import transformers

POSITIONS = 128
SETTINGS = {"preset": "transformer", "max_context": 64, "optimizer.lr": 3e-3, "optimizer.warmup": 0, "batch_size": 8}
_SIZES = {"hidden_size": 16, "num_hidden_layers": 3, "num_attention_heads": 2, "intermediate_size": 32}
_FOLDER = tempfile.TemporaryDirectory()


def _word_pieces():
    """Common words are whole, and the others are spelled out."""
    text = " ".join(each.context + " " + each.question for each in practice.generate("dev")[:40]).lower()
    letters = sorted(set(text) - {" "})
    words = sorted({word for word in text.split() if word.isalpha()} - set(letters))
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters, *(f"##{each}" for each in letters), *words]
    tokenizer = Tokenizer(models.WordPiece({piece: id for id, piece in enumerate(pieces)}, unk_token="[UNK]"))
    tokenizer.normalizer, tokenizer.pre_tokenizer = normalizers.BertNormalizer(), pre_tokenizers.BertPreTokenizer()
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    return transformers().BertTokenizer(tokenizer_object=tokenizer, vocab=tokenizer.get_vocab())


def _bytes():
    """Each byte is a piece, so that several share a character."""
    pieces = ["<s>", "<pad>", "</s>", "<unk>", "<mask>", *sorted(pre_tokenizers.ByteLevel.alphabet())]
    return transformers().RobertaTokenizer(vocab={piece: id for id, piece in enumerate(pieces)}, merges=[])


@functools.cache
def checkpoint(kind="bert", head=False):
    """Its folder, as text."""
    library, folder = transformers(), Path(_FOLDER.name, f"{kind}-{head}")
    tokenizer = _bytes() if kind == "roberta" else _word_pieces()
    positions = POSITIONS + 2 * (kind == "roberta")
    sizes = _SIZES | {"vocab_size": len(tokenizer), "max_position_embeddings": positions, "initializer_range": 0.3}
    config = library.AutoConfig.for_model(kind, **sizes, pad_token_id=tokenizer.pad_token_id)
    with torch.random.fork_rng():
        torch.manual_seed(0)
        (library.AutoModelForQuestionAnswering if head else library.AutoModel).from_config(config).save_pretrained(
            folder
        )
    tokenizer.save_pretrained(folder)
    return str(folder)


def settings(kind="bert", head=False, **more):
    return SETTINGS | {"model.checkpoint": checkpoint(kind, head)} | more


def flags(values):
    return [word for name, value in values.items() if name != "preset" for word in ("--set", f"{name}={value}")]
