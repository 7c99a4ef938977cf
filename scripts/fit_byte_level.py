"""`transloom fit` with byte-level BPE in place of Transloom's tokenizer, to compare the two.

    python scripts/fit_byte_level.py --config multi30k --run_dir runs/byte-level

Compare `validation.bleu` in its metrics.json with that of the same run through `transloom fit`.
"""

import sys
import tempfile
from collections.abc import Sequence

import datasets
from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers, processors, trainers

from transloom.cli.main import main
from transloom.data import prepare
from transloom.data.tokenizer import PIECE
from transloom.text.tokens import CONTROL_TOKENS, END, END_ID


def train_byte_level(texts: Sequence[str], vocab_size: int) -> Tokenizer:
    """The same control tokens and the same bounds on merges, so that only the alphabet differs."""
    tokenizer = Tokenizer(models.BPE())
    to_bytes = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([pre_tokenizers.Split(Regex(PIECE), "isolated"), to_bytes])
    trainer = trainers.BpeTrainer(
        vocab_size=vocab_size,
        special_tokens=CONTROL_TOKENS,
        initial_alphabet=to_bytes.alphabet(),
        min_frequency=2,
        show_progress=False,
    )
    tokenizer.train_from_iterator(texts, trainer)
    tokenizer.post_processor = processors.TemplateProcessing(single=f"$A {END}", special_tokens=[(END, END_ID)])
    tokenizer.decoder = decoders.ByteLevel()
    return tokenizer


if __name__ == "__main__":
    prepare.train_tokenizer = train_byte_level
    datasets.disable_progress_bars()
    with tempfile.TemporaryDirectory() as cache:  # the usual cache must not get this tokenizer
        datasets.config.HF_DATASETS_CACHE = cache
        main(["fit", *sys.argv[1:]])
