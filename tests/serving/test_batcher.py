import asyncio
import threading

from transloom.serving import batcher


class SlowModel:
    """Its first batch lasts until it is released."""

    def __init__(self):
        self.batches, self.released = [], threading.Event()

    def __call__(self, texts, n_best):
        self.batches.append(texts)
        self.released.wait(30)
        if "poison" in texts:
            raise RuntimeError("failed")
        return [f"{text}/{n_best}" for text in texts]


def answers(model, requests):
    async def send():
        queue = batcher.Batcher(model, len)
        tasks = [asyncio.create_task(queue.translate(["first"], 1))]
        while not model.batches:
            await asyncio.sleep(0.001)
        tasks += [asyncio.create_task(queue.translate(*request)) for request in requests]
        await asyncio.sleep(0)
        refused_at_once = [task.done() for task in tasks]
        model.released.set()
        return (await asyncio.gather(*tasks, return_exceptions=True))[1:], refused_at_once[1:]

    return asyncio.run(send())


def test_waiting_requests_share_a_batch_and_each_gets_its_own_answer():
    model = SlowModel()
    results, _ = answers(model, [(["a", "b"], 1), (["c"], 3), (["d"], 1)])
    assert results == [["a/1", "b/1"], ["c/3"], ["d/1"]] and model.batches[1:] == [["a", "b", "d"], ["c"]]


def test_a_batch_is_bounded_by_its_characters(monkeypatch):
    monkeypatch.setattr(batcher, "MAX_BATCH_CHARACTERS", 4)
    model = SlowModel()
    answers(model, [(["aa"], 1), (["bb"], 1), (["too long"], 1), (["c"], 1)])
    assert model.batches[1:] == [["aa", "bb"], ["too long"], ["c"]]


def test_a_failed_request_harms_no_other():
    (before, failed, after), _ = answers(SlowModel(), [(["a"], 1), (["poison"], 1), (["b"], 1)])
    assert (before, type(failed), after) == (["a/1"], RuntimeError, ["b/1"])


def test_a_full_queue_refuses_at_once(monkeypatch):
    monkeypatch.setattr(batcher, "MAX_WAITING", 2)
    (accepted, refused), at_once = answers(SlowModel(), [(["a"], 1), (["b"], 1)])
    assert (accepted, type(refused), at_once) == (["a/1"], batcher.QueueFullError, [False, True])
