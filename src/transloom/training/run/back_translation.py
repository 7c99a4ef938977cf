"""Learning from text in one language, by back-translation (Sennrich et al., 2016).

In the middle of the run, the model translates that text into each source language. Each line is then the target of a
synthetic pair, whose source begins with a tag, so that the model can tell it from real input (Caswell et al., 2019).

It is a part of one step of the run, and is resumed as any step is: by making it again. The text comes in chunks, and
each chunk's pairs are written once, so no work is done twice.
"""

import logging
import time
from collections import Counter
from contextlib import nullcontext
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from lightning.pytorch import Callback, Trainer
from tqdm import tqdm

from transloom.common.atomic import written_atomically
from transloom.common.progress import progress
from transloom.corpus.hashes import fold, sentence_hashes, text_hashes
from transloom.corpus.mixture import Mixture
from transloom.corpus.splits import Split, sample
from transloom.corpus.tables import StoredTable, write_table
from transloom.data.batching import PREFETCHED_BATCHES
from transloom.data.direction import tagged_for
from transloom.data.pairs import TokenizedPairs, TokenizedSource
from transloom.data.prepare import encode_pairs, id_column_types, id_columns
from transloom.data.settings import DataSettings
from transloom.data.token_frequencies import reads_as, token_sides
from transloom.data.tokenizer import SYNTHETIC
from transloom.evaluation.scores import cannot_translate, corpus_scores
from transloom.storage.loading import LoadedModel
from transloom.storage.run_folder import RunFolder, read_hashes, read_json, write_json
from transloom.text.languages import Direction
from transloom.translation.translator import Translator

from ..budget import total_steps
from ..hardware import highest_of_any_process
from ..module import TranslationModule
from ..monitor import Monitor
from .selection import WeightAverage
from .signals import SignalHolder

log = logging.getLogger(__name__)

# At these fractions of the run, the model is asked whether it is good enough, until it is.
ATTEMPTS = (0.4, 0.55, 0.7)
TRIAL_SENTENCES = 200
CHUNK_LINES = 2000

# Says when the run back-translated, and how much. It is written last, and ends up in metrics.json.
Report = dict[str, Any]


class _Job(NamedTuple):
    """One chunk of text, and the direction that is to learn from it."""

    direction: Direction
    text_file: Path
    pairs_file: Path


def store_monolingual(run: RunFolder, mixture: Mixture, settings: DataSettings) -> list[np.ndarray]:
    """Writes the lines to back-translate into the run, in chunks. Returns the hashes of each language's lines."""
    chunks: list[str] = []  # the language of each
    for language, lines in mixture.monolingual.items():
        sample(lines, settings.max_monolingual, settings.split_seed, reason="over_max_monolingual")
        for start in range(0, len(lines), CHUNK_LINES):
            _, texts = Split(lines.origin, lines.rows[start : start + CHUNK_LINES]).texts()
            write_json(run.back_translation / f"text-{len(chunks)}.json", texts)
            chunks.append(language)
    if chunks:
        write_json(run.back_translation / "chunks.json", chunks)
    return [lines.sentence_hashes() for lines in mixture.monolingual.values()]


def back_translation_report(run: RunFolder) -> Report | None:
    path = run.back_translation / "report.json"
    return read_json(path) if path.exists() else None


def describe_back_translation(report: Report) -> str:
    sentences = []
    if counts := report["pairs"]:
        listed = ", ".join(f"{count:,} for {direction}" for direction, count in counts.items())
        sentences.append(
            f"At step {report['step']:,}, {report['lines']:,} back-translations took "
            f"{tqdm.format_interval(report['seconds'])}, and gave {sum(counts.values()):,} synthetic pairs: {listed}."
        )
    if report["too_poor"]:
        sentences.append(
            f"By step {report['step']:,}, the model could not translate {', '.join(report['too_poor'])} well enough to "
            "back-translate, so that gave no pairs. A longer run may get there."
        )
    return " ".join(sentences)


class BackTranslation(Callback):
    """Translates the run's monolingual text once, with the averaged weights, and adds the pairs to its batches."""

    def __init__(
        self, run: RunFolder, settings: DataSettings, average: WeightAverage, monitor: Monitor, signals: SignalHolder
    ) -> None:
        self._run, self._settings = run, settings
        self._average, self._monitor, self._signals = average, monitor, signals
        self._attempt_steps: list[int] = []
        self._report: Report | None = None
        self._pairs: TokenizedPairs | None = None  # the real and the synthetic ones

    def on_train_start(self, trainer: Trainer, module: Any) -> None:
        self._attempt_steps = [int(fraction * total_steps(trainer)) for fraction in ATTEMPTS]
        self._report = back_translation_report(self._run)
        if self._report:
            self._switch_pairs(trainer, self._report)

    def on_train_batch_start(self, trainer: Any, module: Any, batch: Any, batch_idx: int) -> None:
        starts_update = batch_idx % trainer.accumulate_grad_batches == 0
        if not self._report and starts_update and trainer.global_step in self._attempt_steps:
            with self._average.applied(module) if self._average.weights else nullcontext():
                self._attempt(trainer, module, batch_idx, is_last=trainer.global_step == self._attempt_steps[-1])
            self._monitor.restart_clock()
        if self._report and trainer.global_step >= self._report["step"]:
            module.provenance.synthetic_pairs = sum(self._report["pairs"].values())

    def on_train_end(self, trainer: Trainer, module: Any) -> None:
        if self._pairs:
            self._pairs.close()

    def _attempt(self, trainer: Any, module: TranslationModule, batch_index: int, is_last: bool) -> None:
        jobs = self._jobs(trainer)
        directions = list(dict.fromkeys(job.direction for job in jobs))
        flags = highest_of_any_process(*(self._is_too_poor(trainer, module, direction) for direction in directions))
        too_poor = [direction for direction, flag in zip(directions, flags, strict=True) if flag]
        if too_poor and not is_last:
            log.info("Step %d: the model is not yet good enough to back-translate.", trainer.global_step)
            return

        jobs = [job for job in jobs if job.direction not in too_poor]
        own_jobs = [job for job in jobs[trainer.global_rank :: trainer.world_size] if not job.pairs_file.exists()]
        held_out = self._held_out_hashes(trainer)
        with progress("Back-translating", len(own_jobs), unit="chunks", disable=not trainer.is_global_zero) as bar:
            for job in own_jobs:
                if not self._signals.number:
                    self._make_pairs(module, job, held_out)
                    bar.update()
        [signal_number] = highest_of_any_process(self._signals.number)  # which also waits for every process's chunks
        if signal_number:
            return  # the run now saves and stops, and will come back to this step

        # A GPU's next batches have been made already, so on any device the change comes a few updates later.
        first_batch = batch_index + (PREFETCHED_BATCHES + 1) * trainer.accumulate_grad_batches
        self._report = _report_on(jobs, trainer.world_size) | {
            "too_poor": [str(direction.reverse) for direction in too_poor],
            "step": trainer.global_step,
            "first_batch": [trainer.current_epoch, first_batch],
        }
        if trainer.is_global_zero:
            write_json(self._run.back_translation / "report.json", self._report)
        log.info("%s", describe_back_translation(self._report))
        self._switch_pairs(trainer, self._report)

    def _jobs(self, trainer: Any) -> list[_Job]:
        folder, languages = self._run.back_translation, read_json(self._run.back_translation / "chunks.json")
        return [
            _Job(direction, folder / f"text-{chunk}.json", folder / f"pairs-{chunk}-{number}.arrow")
            for number, direction in enumerate(trainer.datamodule.train.directions)
            for chunk, language in enumerate(languages)
            if language == direction.target
        ]

    def _is_too_poor(self, trainer: Any, module: TranslationModule, direction: Direction) -> bool:
        """Whether the model cannot translate a direction's validation pairs backwards."""
        sources, targets = (texts[:TRIAL_SENTENCES] for texts in trainer.datamodule.held_out["validation"][direction])
        translations = _backward_translator(module, direction).search(targets, beam_size=1)
        lang, tokenize = direction.source, module.network.config.bleu_tokenize
        scores = corpus_scores([translation.text for translation in translations], [sources], lang, tokenize)
        return cannot_translate(scores, corpus_scores(targets, [sources], lang, tokenize))

    def _held_out_hashes(self, trainer: Any) -> np.ndarray:
        """Returns the hashes of the sentences that this run, or a base of it, is scored on."""
        splits = [pairs for split in trainer.datamodule.held_out.values() for pairs in split.values()]
        hashes = sentence_hashes(text for pairs in splits for text in pairs.sources + pairs.targets)
        if self._run.base_test_hashes.exists():
            hashes = np.concatenate([hashes, read_hashes(self._run.base_test_hashes)])
        return hashes

    def _make_pairs(self, module: TranslationModule, job: _Job, held_out: np.ndarray) -> None:
        """Translates a chunk, and writes the ids of the pairs that are fit to learn from."""
        started, lines = time.monotonic(), read_json(job.text_file)
        vocabulary, max_tokens = tagged_for(job.direction.target, module.vocabulary), self._settings.max_tokens
        frequencies, texts = module.network.config.token_frequencies or {}, []
        for line in lines:
            ids = vocabulary.spell(line)
            # A line in a neighbouring language would teach the model to write that one.
            if len(ids) < max_tokens and reads_as(job.direction.target, ids, frequencies):
                texts.append(line)
        translations = _backward_translator(module, job.direction).search(texts, beam_size=1, split=False)

        is_held_out = np.isin(text_hashes(fold(translation.text) for translation in translations), held_out)
        sources, targets = [], []
        for translation, text, leaks in zip(translations, texts, is_held_out, strict=True):
            if not (leaks or translation.warnings or fold(translation.text) == fold(text)):
                sources.append(translation.text)
                targets.append(text)

        source_ids, target_ids = encode_pairs(vocabulary, sources, targets, self._settings.protect)
        tag = vocabulary.ids_of([SYNTHETIC])
        facts = {"lines": str(len(lines)), "seconds": str(time.monotonic() - started)}
        schema = pa.schema(id_column_types(vocabulary), facts)
        columns = id_columns([tag + ids for ids in source_ids], target_ids)
        with written_atomically(job.pairs_file) as draft:
            write_table(draft, schema, [pa.RecordBatch.from_pydict(columns, schema)])

    def _switch_pairs(self, trainer: Any, report: Report) -> None:
        """Gives the batches the real pairs, less those that only served to back-translate, and the synthetic ones."""
        real: TokenizedPairs = trainer.datamodule.train
        is_offered = np.repeat([not source.is_helper for source in real.sources], [s.size for s in real.sources])
        parts, jobs = [real.only(is_offered)], self._jobs(trainer)
        for direction in real.directions:
            if count := report["pairs"].get(str(direction)):
                files = [job.pairs_file for job in jobs if job.direction == direction]
                parts.append(_synthetic_pairs(real, direction, files, count))
        self._pairs = TokenizedPairs.joined(parts)
        trainer.train_dataloader.switch_to(self._pairs, *report["first_batch"])


def _backward_translator(module: TranslationModule, direction: Direction) -> Translator:
    """Returns a translator for the reverse of a direction, which the model may have learned without offering it."""
    config = copy(module.network.config)
    config.source_lang, config.target_lang = direction.reverse
    config.directions = None
    config.token_sides = token_sides(*((config.token_frequencies or {})[lang] for lang in direction.reverse))
    model = LoadedModel.from_network(module.network, tagged_for(direction.source, module.vocabulary))
    return Translator(replace(model, config=config))


def _report_on(jobs: list[_Job], processes: int) -> Report:
    pairs: Counter[str] = Counter()
    lines, seconds = 0, 0.0
    for job in jobs:
        table = StoredTable([str(job.pairs_file)], fingerprint="")
        pairs[str(job.direction)] += len(table)
        lines += int(table.metadata[b"lines"])
        seconds += float(table.metadata[b"seconds"])
    return {"lines": lines, "pairs": dict(pairs), "seconds": round(seconds / processes, 1)}


def _synthetic_pairs(real: TokenizedPairs, direction: Direction, files: list[Path], count: int) -> TokenizedPairs:
    """Returns a direction's synthetic pairs, of which an epoch takes no more than of its real ones."""
    real_sources = [source for source in real.sources if source.direction == direction]
    repeats = min(1.0, sum(source.size * source.repeats for source in real_sources) / count)
    source = TokenizedSource(direction, count, repeats, tag_count=real_sources[0].tag_count + 1)
    return TokenizedPairs.from_table(StoredTable(map(str, files), fingerprint=""), real.vocabulary, [source])
