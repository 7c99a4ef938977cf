# German to Upper Sorbian: WMT20's very-low-resource task, from the Sorbian Institute and the Witaj Sprachzentrum.
# The corpus is for non-commercial use (CC BY-NC-SA). docs/recipes.md has this recipe's time and score.
data:
  corpus: builtin:sorbian
  source_lang: de
  target_lang: hsb
  vocab_size: 4000
  batch_tokens: 3072
  placeholder_rate: 0.05
  noise_rate: 0.4
model:
  d_model: 256
  d_ff: 768
  num_heads: 4
  encoder_layers: 4
  decoder_layers: 2
  dropout: 0.2
  optimizer: muon
  average_fraction: 0.11
  warmup_fraction: 0.055
  learning_rate: 0.005
  weight_decay: 0.2
trainer:
  max_epochs: 40
  check_val_every_n_epoch: 10
