"""What each format's model card says about using it."""

_WITH_TRANSLOOM = """```python
from transloom import Translator

print(Translator.from_pretrained("MODEL").translate(["Your sentence."])[0])
```
"""

_HUB = f"""With transformers alone, which runs the code in this folder:

```python
from transformers import pipeline

translate = pipeline("translation", model="MODEL", trust_remote_code=True)
print(translate("Your sentence.")[0]["translation_text"])
```

With Transloom installed, which runs none of it:

{_WITH_TRANSLOOM}"""

_STOCK = """It needs only transformers' own classes:

```python
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

model, tokenizer = AutoModelForSeq2SeqLM.from_pretrained("MODEL"), AutoTokenizer.from_pretrained("MODEL")
ids = model.generate(**tokenizer("Your sentence.", return_tensors="pt"))
print(tokenizer.decode(ids[0], skip_special_tokens=True))
```
"""

_CTRANSLATE2 = f"""From a local folder, with ctranslate2 and tokenizers alone:

```python
from ctranslate2 import Translator
from tokenizers import Tokenizer

translator, tokenizer = Translator("MODEL"), Tokenizer.from_file("MODEL/tokenizer.json")
tokenizer.encode_special_tokens = True  # a literal </s> in a sentence is text
[result] = translator.translate_batch([tokenizer.encode("Your sentence.").tokens], beam_size=4)
print(tokenizer.decode([tokenizer.token_to_id(token) for token in result.hypotheses[0]]))
```

With Transloom and ctranslate2 installed:

{_WITH_TRANSLOOM}"""

USAGE = {"hub": _HUB, "stock": _STOCK, "ctranslate2": _CTRANSLATE2}
