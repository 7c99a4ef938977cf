# The base model of "Attention Is All You Need" (Vaswani et al., 2017), on WMT14 English to German. It needs a GPU.
# It has not been trained to the end. docs/recipes.md says where it differs from the paper.
data:
  corpus: wmt/wmt14
  name: de-en
  source_lang: en
  target_lang: de
  vocab_size: 37000
  batch_tokens: 25000
  placeholder_rate: 0.0
  noise_rate: 0.0
model:
  d_model: 512
  d_ff: 2048
  num_heads: 8
  encoder_layers: 6
  decoder_layers: 6
  norm: post
  bias: true
  dropout: 0.1
  label_smoothing: 0.1
  # Without weight decay this is Adam, with betas of 0.9 and 0.98 and an epsilon of 1e-9.
  optimizer: adamw
  weight_decay: 0.0
  schedule: inverse_sqrt
  warmup_steps: 4000
  # The peak of equation 3: (d_model * warmup_steps)**-0.5.
  learning_rate: 0.000699
  # About the share of the run that the paper's last 5 checkpoints cover.
  average_fraction: 0.05
  patience: 0
  beam_size: 4
  length_penalty: 0.6
  length_offset: 5
trainer:
  max_steps: 100000
  # This changes only the memory that an update takes.
  accumulate_grad_batches: 4
