"""What each format's model card says about using it."""

_WITH_TRANSLOOM = """Transloom splits a text into sentences, and keeps its links, fields and tags:

```python
from transloom import Translator

print(Translator.from_pretrained("MODEL").translate(["Your text."])[0])
```
"""

_BARE = "This is the bare model. It takes a list of single sentences, and keeps no links, fields or tags"

_HUB = f"""{_WITH_TRANSLOOM}
Without Transloom, the pipeline does the same. It runs the code in this folder, and needs
`pip install "transformers>=5" torch regex sentencex babel`:

```python
from transformers import pipeline

translate = pipeline("translation", model="MODEL", trust_remote_code=True)
print(translate("Your text.")[0]["translation_text"])
```
"""

_STOCK = f"""{_WITH_TRANSLOOM}
Without Transloom, it needs only transformers' own classes. {_BARE}:

```python
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

sentences = ["Your first sentence.", "Your second sentence."]
model, tokenizer = AutoModelForSeq2SeqLM.from_pretrained("MODEL"), AutoTokenizer.from_pretrained("MODEL")
ids = model.generate(**tokenizer(sentences, padding=True, return_tensors="pt"))
for translation in tokenizer.batch_decode(ids, skip_special_tokens=True):
    print(translation)
```
"""

_CTRANSLATE2 = f"""With ctranslate2 installed, {_WITH_TRANSLOOM}
Without Transloom, a local folder needs only ctranslate2 and tokenizers. {_BARE}:

```python
from ctranslate2 import Translator
from tokenizers import Tokenizer

sentences = ["Your first sentence.", "Your second sentence."]
translator, tokenizer = Translator("MODEL"), Tokenizer.from_file("MODEL/tokenizer.json")
tokenizer.encode_special_tokens = True  # a literal </s> in a sentence is text
for result in translator.translate_batch([tokenizer.encode(text).tokens for text in sentences], beam_size=4):
    print(tokenizer.decode([tokenizer.token_to_id(token) for token in result.hypotheses[0]]))
```
"""

USAGE = {"hub": _HUB, "stock": _STOCK, "ctranslate2": _CTRANSLATE2}
