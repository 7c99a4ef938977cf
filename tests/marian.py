"""Writes Marian models in OPUS-MT's layout, with transformers and SentencePiece alone. It uses nothing of Transloom."""

import io
import json
import random
from collections import Counter

import sentencepiece
import torch
from transformers import MarianConfig, MarianMTModel, MarianTokenizer

SMALL = {"d_model": 32, "layers": 2, "heads": 4, "ffn_dim": 48}
OPUS_MT = {"d_model": 512, "layers": 6, "heads": 8, "ffn_dim": 2048}
CARD = "---\nlicense: cc-by-4.0\ntags:\n- translation\n---\n\n### opus-mt\n\nA model for the tests.\n"


def write_json(path, value):
    path.write_text(json.dumps(value), encoding="utf-8")


def write_tokenizer(folder, pairs, languages=("eng", "zho"), tags=(), separate=False, pieces=400, tokens=None):
    """Each side has its own SentencePiece model. The ids go by frequency, between </s> and <unk>, and <pad>."""
    folder.mkdir(parents=True)
    counts = []
    for side, texts in zip(("source", "target"), zip(*pairs, strict=True), strict=True):
        model = io.BytesIO()
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(texts), model_writer=model, vocab_size=pieces, hard_vocab_limit=False,
            character_coverage=1.0, num_threads=1, minloglevel=2,
        )  # fmt: skip
        (folder / f"{side}.spm").write_bytes(model.getvalue())
        cutter = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
        counts.append(Counter(map(cutter.id_to_piece, range(3, len(cutter)))))
        counts[-1].update(piece for text in cutter.encode(list(texts), out_type=str) for piece in text)

    def numbered(counted, first=()):
        listed = ["</s>", "<unk>", *first, *(piece for piece, _ in counted.most_common())]
        listed += [f"▁spare{index}" for index in range(len(listed), (tokens or 0) - 1)]
        return {token: index for index, token in enumerate([*listed, "<pad>"])}

    settings = {"target_lang": languages[1], "source_lang": languages[0]}
    if separate:
        tokens = 3 + max(map(len, counts))
        write_json(folder / "vocab.json", numbered(counts[0]))
        write_json(folder / "target_vocab.json", numbered(counts[1]))
        settings["separate_vocabs"] = True
    else:
        write_json(folder / "vocab.json", numbered(counts[0] + counts[1], tags))
    write_json(folder / "tokenizer_config.json", settings)
    return MarianTokenizer.from_pretrained(folder)


def new_model(tokenizer, d_model, layers, heads, ffn_dim, **settings):
    torch.manual_seed(0)
    pad = tokenizer.pad_token_id
    sizes = {"layers": layers, "attention_heads": heads, "ffn_dim": ffn_dim}
    defaults = {f"{stack}_{name}": size for stack in ("encoder", "decoder") for name, size in sizes.items()}
    defaults |= {"vocab_size": pad + 1, "activation_function": "swish", "scale_embedding": True}
    config = MarianConfig(
        **defaults | settings, d_model=d_model, max_position_embeddings=512, pad_token_id=pad,
        decoder_start_token_id=pad, eos_token_id=0, bos_token_id=0, forced_eos_token_id=0,
    )  # fmt: skip
    model = MarianMTModel(config)
    model.final_logits_bias.normal_(std=0.3)
    return model.eval()


def scramble(model):
    """Makes every weight random, biases and norms too, so that a test notices any that is misplaced."""
    with torch.no_grad():
        for weight in model.parameters():
            if weight.requires_grad:
                weight.add_(0.2 * torch.randn_like(weight))
    return model


def train(model, tokenizer, pairs, steps):
    optimizer = torch.optim.AdamW(model.train().parameters(), 0.004, betas=(0.9, 0.98))
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min((step + 1) / 40, 1.5 - 1.5 * step / steps, 1)
    )
    draws = random.Random(0)
    for _ in range(steps):
        sources, targets = zip(*draws.sample(pairs, 32), strict=True)
        batch = tokenizer(list(sources), text_target=list(targets), padding=True, return_tensors="pt")
        batch["labels"][batch["labels"] == tokenizer.pad_token_id] = -100
        model(**batch).loss.backward()
        model.model.decoder.embed_tokens.weight.grad[tokenizer.pad_token_id] = 0  # Marian itself has no such row
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
    return model.eval()


def write_model(folder, model):
    """The weights are a pickle that repeats the shared table, holds the positions, and has no output layer."""
    torch.save(
        {name: weight for name, weight in model.state_dict().items() if name != "lm_head.weight"},
        folder / "pytorch_model.bin",
    )
    pad = model.config.pad_token_id
    search = {"bad_words_ids": [[pad]], "max_length": 512, "num_beams": 4}
    ids = {"bos_token_id": 0, "eos_token_id": 0, "forced_eos_token_id": 0}
    ids |= {"pad_token_id": pad, "decoder_start_token_id": pad}
    from_bart = {"add_bias_logits": False, "normalize_before": False, "static_position_embeddings": True}
    config = json.loads(model.config.to_json_string()) | {"architectures": ["MarianMTModel"]}
    write_json(folder / "config.json", config | from_bart | search)
    write_json(folder / "generation_config.json", search | ids | {"renormalize_logits": True})
    (folder / "README.md").write_text(CARD, encoding="utf-8")
    return folder
