def corpus_report(corpus, settings):
    return {name: len(split) for name, split in corpus.items()}


def short_form(report):
    return str(report)
