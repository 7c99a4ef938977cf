"""Times one model folder, from text to text. The peers get sorted batches, and Transloom's length limits."""

import json
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import mean, median

from tokenizers import Tokenizer

BEAM_SIZE = 4
LATENCY_SENTENCES = 50
Translate = Callable[[list[str]], list[str]]
Search = Callable[[list[list[int]], int], list[list[int]]]  # one batch of sources, and its length limit


def with_generate(folder: Path) -> Search:
    import torch
    from transformers import AutoModelForSeq2SeqLM

    model = AutoModelForSeq2SeqLM.from_pretrained(folder)

    @torch.inference_mode()
    def search(sources: list[list[int]], limit: int) -> list[list[int]]:
        ids = torch.nn.utils.rnn.pad_sequence(list(map(torch.tensor, sources)), batch_first=True)
        return model.generate(ids, attention_mask=ids != 0, num_beams=BEAM_SIZE, max_length=limit + 1)[:, 1:].tolist()

    return search


def with_ctranslate2(folder: Path, tokenizer: Tokenizer) -> Search:
    import ctranslate2

    engine = ctranslate2.Translator(str(folder), intra_threads=int(os.environ["OMP_NUM_THREADS"]))
    length_penalty = json.loads((folder / "generation_config.json").read_bytes())["length_penalty"]

    def search(sources: list[list[int]], limit: int) -> list[list[int]]:
        tokens = [list(map(tokenizer.id_to_token, ids)) for ids in sources]
        results = engine.translate_batch(
            tokens, beam_size=BEAM_SIZE, max_decoding_length=limit, length_penalty=length_penalty
        )
        return [list(map(tokenizer.token_to_id, result.hypotheses[0])) for result in results]

    return search


def load(folder: Path, tokenizer: Tokenizer, batch_size: int) -> Translate:
    if folder.name == "hub":
        from transloom import Translator

        translator = Translator.from_pretrained(folder)
        return lambda texts: translator.translate(texts, beam_size=BEAM_SIZE)
    search = with_generate(folder) if folder.name == "stock" else with_ctranslate2(folder, tokenizer)
    ratio = json.loads((folder.parent / "hub" / "config.json").read_bytes())["max_length_ratio"]

    def translate(texts: list[str]) -> list[str]:
        sources = [encoding.ids for encoding in tokenizer.encode_batch(texts)]
        order, outputs = sorted(range(len(texts)), key=lambda row: len(sources[row])), {}
        for rows in (order[start : start + batch_size] for start in range(0, len(order), batch_size)):
            limits = [int(ratio * len(sources[row])) + 10 for row in rows]
            found = search([sources[row] for row in rows], max(limits))
            outputs |= {row: ids[:limit] for row, ids, limit in zip(rows, found, limits, strict=True)}
        return tokenizer.decode_batch([outputs[row] for row in range(len(texts))])

    return translate


def main(folder: Path, batch_size: int, output: Path) -> None:
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    translate = load(folder, tokenizer, batch_size)
    texts = (folder.parent / "input").read_text(encoding="utf-8").splitlines()

    def timed(some: list[str]) -> tuple[float, list[str]]:
        started = time.perf_counter()
        translations = translate(some)
        return time.perf_counter() - started, translations

    latency = median(timed([text])[0] for text in texts[:LATENCY_SENTENCES])  # it also warms up
    seconds, translations = timed(texts)
    tokens = [mean(map(len, tokenizer.encode_batch(side))) for side in (texts, translations)]
    result = {"rate": len(texts) / seconds, "latency": latency, "translations": translations, "mean_tokens": tokens}
    output.write_text(json.dumps(result), encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), Path(sys.argv[3]))
