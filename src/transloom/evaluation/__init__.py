"""How good translations are: BLEU and chrF, reports on one model or on two, and a model's rating of a corpus."""
