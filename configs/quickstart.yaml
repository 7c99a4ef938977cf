# English to Chinese on a synthetic corpus, which a small grammar generates. Nothing is downloaded.
data:
  corpus: builtin:toy-en-zh
  source_lang: en
  target_lang: zh
  # Few merges. A large vocabulary would learn whole clauses of so regular a language.
  vocab_size: 700
  batch_tokens: 768
  placeholder_rate: 0.05
  noise_rate: 0.0
model:
  d_model: 64
  d_ff: 192
  num_heads: 4
  encoder_layers: 2
  decoder_layers: 2
  dropout: 0.1
  optimizer: muon
  average_fraction: 0.1
  learning_rate: 0.01
  weight_decay: 0.1
trainer:
  max_epochs: 8
