# English to German image captions: Multi30k (Elliott et al., 2016), cased, scored on test2016.
# The corpus is for non-commercial research and education. docs/recipes.md has this recipe's time and score.
data:
  corpus: builtin:multi30k
  source_lang: en
  target_lang: de
  vocab_size: 6000
  batch_tokens: 2048
  placeholder_rate: 0.05
  # Typos, unknown names and single words, which real input has and the corpus lacks.
  noise_rate: 0.4
  # A benchmark keeps its published splits whole.
  disable_rules: [entities, empty, mojibake, lost_characters, duplicate, copy, too_long, length_ratio, wrong_script,
                  left_out, error_cell, ragged, swapped, wrong_language, slipped, mixed_script]
  remove_overlap: false
model:
  d_model: 128
  d_ff: 384
  num_heads: 4
  # The decoder runs once for each token of a translation, so depth is cheaper in the encoder.
  encoder_layers: 4
  decoder_layers: 2
  norm: pre
  bias: false
  dropout: 0.05
  label_smoothing: 0.1
  optimizer: muon
  average_fraction: 0.1
  learning_rate: 0.005
  weight_decay: 0.3
  schedule: linear
  warmup_fraction: 0.05
  decay_fraction: 0.7
trainer:
  max_epochs: 7
  check_val_every_n_epoch: 7
