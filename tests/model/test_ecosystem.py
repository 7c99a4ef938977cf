"""The model under transformers' own tools."""

from unittest import mock

import pytest
import torch
import torch.nn.functional as F
from support import random_model, transloom
from transformers import AutoTokenizer, DataCollatorForSeq2Seq, Seq2SeqTrainer, Seq2SeqTrainingArguments

from transloom import Translator, TransloomConfig, TransloomForConditionalGeneration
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


@pytest.mark.parametrize("beams", [1, 3])
def test_generation_from_sources_and_prompts_that_are_padded_on_the_left(beams):
    model = random_model(norm="pre")
    source, prompt = torch.tensor([[5, 9, 14, 2], [0, 0, 7, 2]]), torch.tensor([[1, 20, 21], [0, 1, 6]])
    options = {"max_new_tokens": 5, "num_beams": beams, "return_dict_in_generate": True, "output_logits": True}
    masks = {"attention_mask": source != 0, "decoder_attention_mask": prompt != 0}
    padded = model.generate(source, decoder_input_ids=prompt, **masks, **options)
    alone = model.generate(source[1:, 2:], decoder_input_ids=prompt[1:, 1:], **options)
    torch.testing.assert_close(torch.stack(padded.logits)[:, beams:], torch.stack(alone.logits))


def test_a_static_cache_is_refused():
    with pytest.raises(ValueError, match="cannot use a static cache"):
        generate(random_model(), cache_implementation="static")


@pytest.mark.parametrize(("implementation", "kernel_calls"), [("sdpa", 7), ("eager", 0), (None, 0)])
def test_the_attention_that_is_asked_for_is_used(implementation, kernel_calls, tmp_path):
    model = random_model()
    model.save_pretrained(tmp_path)
    loaded = TransloomForConditionalGeneration.from_pretrained(tmp_path, attn_implementation=implementation)
    with mock.patch.object(F, "scaled_dot_product_attention", wraps=F.scaled_dot_product_attention) as kernel:
        logits = loaded(SOURCE, SOURCE != 0, labels=SOURCE).logits
    assert kernel.call_count == kernel_calls
    torch.testing.assert_close(logits, model(SOURCE, SOURCE != 0, labels=SOURCE).logits)
    assert loaded(SOURCE, labels=SOURCE, output_attentions=True).cross_attentions[0].shape == (2, 4, 6, 6)


@pytest.mark.filterwarnings("ignore:`gradient_checkpointing_enable` is deprecated")
@pytest.mark.parametrize("reentrant", [False, True])
@pytest.mark.parametrize("target", ["labels", "decoder_input_ids"])  # with the second, a cache is made by default
def test_gradient_checkpointing_runs_each_layer_twice_for_the_same_gradients(target, reentrant):
    plain, checkpointed = (random_model(dropout=0.3).train() for _ in range(2))
    checkpointed.gradient_checkpointing_enable({"use_reentrant": reentrant})
    calls = []
    for layer in (*checkpointed.encoder.layers, *checkpointed.decoder.layers):
        layer.self_attention.register_forward_hook(lambda *_: calls.append(1))
    for model in (plain, checkpointed):
        torch.manual_seed(1)
        model(SOURCE, SOURCE != 0, **{target: SOURCE}).logits.square().mean().backward()
    assert len(calls) == 2 * 5
    torch.testing.assert_close(*([weight.grad for weight in model.parameters()] for model in (checkpointed, plain)))


@pytest.mark.slow
def test_lora_trains_only_its_adapters_and_they_merge():
    from peft import LoraConfig, get_peft_model

    model = random_model(dropout=0.0)
    table = model.get_input_embeddings().weight.clone()
    layers = ["query_key_value", "query", "key_value", "output", "expand", "contract"]
    adapted = get_peft_model(model, LoraConfig(task_type="SEQ_2_SEQ_LM", target_modules=layers))
    optimizer = torch.optim.Adam([weight for weight in adapted.parameters() if weight.requires_grad], 0.01)
    batch = {"input_ids": SOURCE, "attention_mask": SOURCE != 0, "labels": SOURCE.masked_fill(SOURCE == 0, -100)}
    for _ in range(100):
        adapted(**batch).loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    assert torch.equal(adapted.generate(input_ids=SOURCE[:1], max_new_tokens=6)[0, 1:], SOURCE[0])
    logits = adapted(**batch).logits
    merged = adapted.merge_and_unload()
    torch.testing.assert_close(merged(**batch).logits, logits, atol=1e-4, rtol=0)
    assert torch.equal(merged.get_input_embeddings().weight, table)


def test_added_tokens_get_rows_in_the_one_table_and_the_saved_model_translates(trained, tmp_path):
    model = TransloomForConditionalGeneration.from_pretrained(trained.model)
    tokenizer = AutoTokenizer.from_pretrained(trained.model)
    before, size = model(SOURCE, labels=SOURCE).logits, len(tokenizer)
    tokenizer.add_tokens(["Transloom"])
    with pytest.raises(ValueError, match="resize_token_embeddings"):
        Translator.from_model(model, tokenizer)

    model.resize_token_embeddings(len(tokenizer))
    assert model.encoder.embedding.weight is model.decoder.embedding.weight is model.output_projection.weight
    torch.testing.assert_close(model(SOURCE, labels=SOURCE).logits[..., :size], before)
    inputs = tokenizer("Transloom", text_target="Transloom", return_tensors="pt")
    assert inputs.input_ids[0, 0] == size and model(**inputs).loss.isfinite()
    model.save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    assert transloom("translate", tmp_path, stdin="I love you.\n").out == "我爱你。\n"


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, {"label_smoothing_factor": 0.1, "gradient_checkpointing": True}])
def test_seq2seq_trainer_teaches_it_to_reverse_words(options, tmp_path):
    pairs = [(f"{a} {b}", f"{b} {a}") for a in "abc" for b in "xyz"]
    tokenizer = load_tokenizer(train_tokenizer([text for pair in pairs for text in pair], 330).to_str())
    rows = [dict(tokenizer(source, text_target=target)) for source, target in pairs]
    torch.manual_seed(0)
    sizes = {"d_model": 32, "d_ff": 64, "encoder_layers": 1, "decoder_layers": 1}
    model = TransloomForConditionalGeneration(TransloomConfig(vocab_size=len(tokenizer), dropout=0.0, **sizes))
    arguments = Seq2SeqTrainingArguments(
        tmp_path, max_steps=100, learning_rate=1e-2, per_device_train_batch_size=9, predict_with_generate=True,
        generation_max_length=6, report_to=[], use_cpu=True, disable_tqdm=True, **options,
    )  # fmt: skip
    trainer = Seq2SeqTrainer(
        model, arguments, DataCollatorForSeq2Seq(tokenizer, model), rows, processing_class=tokenizer
    )
    trainer.train()
    ids = trainer.predict(rows).predictions.clip(min=0)
    assert tokenizer.batch_decode(ids, skip_special_tokens=True) == [target for _, target in pairs]
    # Whatever the Trainer adds to the config is no reason to refuse the folder.
    translator = Translator.from_pretrained(tmp_path / "checkpoint-100")
    assert translator.translate(["a x"]) == ["x a"]
