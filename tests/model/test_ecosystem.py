"""The model under transformers' own tools."""

import pytest
import torch
from support import random_model
from transformers import DataCollatorForSeq2Seq, Seq2SeqTrainer, Seq2SeqTrainingArguments

from transloom import TransloomConfig, TransloomForConditionalGeneration
from transloom.data.tokenizer import load_tokenizer, train_tokenizer

SOURCE = torch.tensor([[5, 9, 14, 3, 41, 2], [7, 8, 2, 0, 0, 0]])


def generate(model, **keywords):
    torch.manual_seed(1)
    return model.generate(SOURCE, attention_mask=SOURCE != 0, max_new_tokens=8, min_new_tokens=8, **keywords)


def test_greedy_generation_takes_the_likeliest_token_each_time():
    model = random_model(norm="pre")
    ids = generate(model)
    logits = model(SOURCE, SOURCE != 0, ids[:, :-1]).logits
    logits[..., model.config.eos_token_id] = -torch.inf
    assert torch.equal(logits.argmax(-1), ids[:, 1:])


@pytest.mark.parametrize("search", [{}, {"num_beams": 3}, {"do_sample": True, "num_return_sequences": 2}])
def test_generation_is_the_same_with_and_without_the_cache(search):
    model, wanted = random_model(), {"return_dict_in_generate": True, "output_logits": True}
    cached, uncached = (generate(model, use_cache=use, **search, **wanted) for use in (True, False))
    assert torch.equal(cached.sequences, uncached.sequences)
    torch.testing.assert_close(cached.logits, uncached.logits)


def test_generation_from_features():
    model = random_model()
    features = model.get_input_embeddings()(SOURCE)
    ids = model.generate(inputs_embeds=features, attention_mask=SOURCE != 0, max_new_tokens=8, min_new_tokens=8)
    assert torch.equal(ids, generate(model))


@pytest.mark.slow
def test_seq2seq_trainer_teaches_it_to_reverse_words(tmp_path):
    pairs = [(f"{a} {b}", f"{b} {a}") for a in "abc" for b in "xyz"]
    tokenizer = load_tokenizer(train_tokenizer([text for pair in pairs for text in pair], 330).to_str())
    rows = [dict(tokenizer(source, text_target=target)) for source, target in pairs]
    torch.manual_seed(0)
    sizes = {"d_model": 32, "d_ff": 64, "encoder_layers": 1, "decoder_layers": 1}
    model = TransloomForConditionalGeneration(TransloomConfig(vocab_size=len(tokenizer), dropout=0.0, **sizes))
    arguments = Seq2SeqTrainingArguments(
        tmp_path, max_steps=100, learning_rate=1e-2, per_device_train_batch_size=9, predict_with_generate=True,
        generation_max_length=6, report_to=[], use_cpu=True, disable_tqdm=True,
    )  # fmt: skip
    trainer = Seq2SeqTrainer(model, arguments, DataCollatorForSeq2Seq(tokenizer, model), rows)
    trainer.train()
    ids = trainer.predict(rows).predictions.clip(min=0)
    assert tokenizer.batch_decode(ids, skip_special_tokens=True) == [target for _, target in pairs]
