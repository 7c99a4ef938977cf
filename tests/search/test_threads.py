import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from support import read_lines

from transloom import Translator
from transloom.data.padding import group_by_length
from transloom.search import threads


@pytest.fixture(autouse=True)
def four_cores():
    before = torch.get_num_threads()
    torch.set_num_threads(4)
    yield
    torch.set_num_threads(before)


def cores_of_a_new_thread():
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(torch.get_num_threads).result()


def test_two_batches_run_at_once_on_half_of_the_cores_each():
    together = threading.Barrier(2, timeout=30)

    def work(batch):
        together.wait()
        return batch, torch.get_num_threads()

    assert threads.map_in_two_threads(work, "abcd") == [(batch, 2) for batch in "abcd"]
    assert torch.get_num_threads() == cores_of_a_new_thread() == 4


def test_an_error_comes_through_and_cancels_the_waiting_batches():
    started = []

    def work(batch):
        started.append(batch)
        if batch == 0:
            raise MemoryError
        time.sleep(0.05)

    with pytest.raises(MemoryError):
        threads.map_in_two_threads(work, range(1000))
    assert len(started) < 1000
    assert cores_of_a_new_thread() == 4


@pytest.mark.parametrize(
    ("sentences", "batch_size", "expected"),
    [(1024, 512, [256] * 4), (1064, 512, [266] * 4), (1064, 256, [256] * 4 + [40]), (1000, 512, [256] * 3 + [232])],
)
def test_a_small_last_batch_is_shared_out_within_the_batch_size(sentences, batch_size, expected):
    rows = threads.thread_batch_size([10] * sentences, 8192, batch_size)
    assert list(map(len, group_by_length(np.full(sentences, 10), 8192, rows))) == expected


@pytest.mark.parametrize(
    ("sentences", "batch_size", "cores"), [(0, 512, 4), (700, 512, 4), (999, 16, 4), (999, 512, 3)]
)
def test_short_inputs_small_batches_and_odd_cores_take_one_thread(sentences, batch_size, cores):
    torch.set_num_threads(cores)
    assert threads.thread_batch_size([10] * sentences, 8192, batch_size) is None


def test_two_threads_translate_and_sample_as_one_does(trained, monkeypatch):
    torch.set_num_threads(2)
    translator, workers = Translator.from_pretrained(trained.model, device="cpu"), set()
    sentences = [line.split("\t")[0] for line in read_lines(trained.corpus / "test.tsv")][:40]

    def results():
        return translator.translate(sentences), [drawn.text for drawn in translator.sample(sentences)]

    alone = results()
    monkeypatch.setattr(threads, "THREAD_BATCH_SIZE", 8)
    translator._backend.watch = lambda step: workers.add(threading.current_thread())
    assert results() == alone
    assert len(workers - {threading.current_thread()}) == 2
