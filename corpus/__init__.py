"""The benchmark corpus, installed as `aporia_corpus`."""
