import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from support import read_lines

from transloom import Translator
from transloom.search import torch_backend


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

    assert torch_backend.map_in_two_threads(work, "abcd") == [(batch, 2) for batch in "abcd"]
    assert torch.get_num_threads() == cores_of_a_new_thread() == 4


def test_an_error_comes_through_and_cancels_the_waiting_batches():
    started = []

    def work(batch):
        started.append(batch)
        if batch == 0:
            raise MemoryError
        time.sleep(0.05)

    with pytest.raises(MemoryError):
        torch_backend.map_in_two_threads(work, range(1000))
    assert len(started) < 1000
    assert cores_of_a_new_thread() == 4


def test_two_threads_translate_and_sample_as_one_does(trained, monkeypatch):
    torch.set_num_threads(2)
    translator, workers = Translator.from_pretrained(trained.model, device="cpu"), set()
    sentences = [line.split("\t")[0] for line in read_lines(trained.corpus / "test.tsv")][:40]

    def results():
        return translator.translate(sentences), [drawn.text for drawn in translator.sample(sentences)]

    alone = results()
    monkeypatch.setattr(torch_backend, "THREAD_BATCH_SIZE", 8)
    decoder = translator._model.network.decoder
    decoder.register_forward_hook(lambda *_: workers.add(threading.current_thread()))
    assert results() == alone
    assert len(workers - {threading.current_thread()}) >= 2
