"""How good translations are: BLEU and chrF, a model's report on a test set, and a model's rating of a corpus."""
