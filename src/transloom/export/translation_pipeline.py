"""`pipeline("translation")`, which transformers 5 no longer has. This file is copied into every model folder."""

from typing import Any

from transformers import Pipeline


class TranslationPipeline(Pipeline):
    """Gives `[{"translation_text": ...}]` for a text or a list of texts. Other arguments go to `generate()`."""

    _load_tokenizer: Any = True
    _load_processor = _load_image_processor = _load_feature_extractor = False  # type: ignore[assignment]
    model: Any
    tokenizer: Any

    def __call__(self, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        results = super().__call__(inputs, *args, **kwargs)
        return [results] if isinstance(inputs, str) else results

    def _sanitize_parameters(self, **generate_kwargs: Any) -> tuple[dict[str, Any], ...]:
        return {}, generate_kwargs, {}

    def preprocess(self, input_: Any, **_: Any) -> Any:
        return self.tokenizer(input_.strip(), return_tensors="pt")

    def _forward(self, input_tensors: Any, **generate_kwargs: Any) -> Any:
        if "max_length" not in generate_kwargs and "max_new_tokens" not in generate_kwargs:
            longest = input_tensors["input_ids"].size(1)
            generate_kwargs["max_length"] = 1 + self.model.config.max_translation_length(longest)
        ids = self.model.generate(**input_tensors, **generate_kwargs)
        return {"ids": ids.unflatten(0, (len(input_tensors["input_ids"]), -1)), "mask": input_tensors["attention_mask"]}

    def postprocess(self, model_outputs: Any, **_: Any) -> Any:
        blank = model_outputs["mask"].sum() == 1  # nothing but the end token
        texts = self.tokenizer.batch_decode(model_outputs["ids"][0], skip_special_tokens=True)
        lines = [" ".join(text.replace("\ufffd", "").splitlines()).strip() for text in texts]
        results = [{"translation_text": "" if blank else line} for line in lines]
        return results[0] if len(results) == 1 else results
