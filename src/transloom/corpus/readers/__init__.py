"""One small streaming reader for each format. Each yields `Pair`s and does no cleaning."""
