# English to Chinese everyday sentences, by Tatoeba's contributors, through manythings.org (CC BY 2.0 FR).
# The download grows over time, so its scores drift. docs/recipes.md has this recipe's time and score.
data:
  corpus: builtin:tatoeba-en-zh
  source_lang: en
  target_lang: zh
  # About 42% of the download is in traditional script.
  chinese_script: simplified
  # Chinese characters alone take about 2,400 of these.
  vocab_size: 6000
  batch_tokens: 2048
  # Over so many epochs, this keeps the model from learning the pairs by heart.
  consistency: 2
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
  encoder_layers: 4
  decoder_layers: 2
  norm: pre
  bias: false
  dropout: 0.15
  label_smoothing: 0.1
  optimizer: muon
  average_fraction: 0.1
  learning_rate: 0.005
  weight_decay: 0.3
  schedule: linear
  warmup_fraction: 0.05
  decay_fraction: 0.7
  # With a penalty of 1, the translations are 6% shorter than the references.
  beam_size: 8
  length_penalty: 2.0
trainer:
  max_epochs: 32
  check_val_every_n_epoch: 16
