# A W&B sweep around the multi30k recipe. Each trial gets its own folder in runs/.
#   wandb sweep --project transloom configs/sweeps/multi30k.yaml
#   wandb agent ENTITY/transloom/SWEEP_ID
program: transloom
method: bayes
metric:
  name: validation/bleu
  goal: maximize
run_cap: 20
command: [transloom, fit, --config, multi30k, --wandb, online, "${args}"]
# Each name is a flag of fit.
parameters:
  model.learning_rate:
    distribution: log_uniform_values
    min: 0.002
    max: 0.012
  model.dropout:
    values: [0.05, 0.1, 0.2]
  model.weight_decay:
    values: [0.03, 0.1, 0.3]
  data.vocab_size:
    values: [3000, 4000, 6000]
