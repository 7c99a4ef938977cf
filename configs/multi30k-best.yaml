# Multi30k (Elliott et al., 2016) as papers score it: lowercased, tokenized, and with no further tokenizing in BLEU.
# The corpus is for non-commercial research and education. docs/recipes.md has this recipe's time and score.
data:
  corpus: builtin:multi30k-tokenized
  source_lang: en
  target_lang: de
  vocab_size: 6000
  batch_tokens: 2048
  # Over so many epochs, this keeps the model from learning the pairs by heart.
  consistency: 2
  placeholder_rate: 0.0
  noise_rate: 0.0
  # A benchmark keeps its published splits whole.
  disable_rules: [entities, empty, mojibake, lost_characters, duplicate, copy, too_long, length_ratio, wrong_script,
                  left_out, error_cell, ragged, swapped, wrong_language, slipped, mixed_script]
  remove_overlap: false
model:
  d_model: 160
  d_ff: 512
  num_heads: 4
  encoder_layers: 4
  decoder_layers: 3
  norm: pre
  bias: false
  dropout: 0.2
  label_smoothing: 0.1
  optimizer: muon
  average_fraction: 0.1
  learning_rate: 0.005
  weight_decay: 0.2
  schedule: linear
  warmup_fraction: 0.03
  decay_fraction: 0.7
  beam_size: 10
  # Under the consistency loss, a penalty of 1 gives translations that are too short.
  length_penalty: 1.5
  bleu_tokenize: none
trainer:
  max_epochs: 44
  check_val_every_n_epoch: 22
