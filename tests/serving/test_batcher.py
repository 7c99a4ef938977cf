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
        own = batcher.Batcher(model)
        tasks = [asyncio.create_task(own.translate(["first"], 1))]
        while not model.batches:
            await asyncio.sleep(0.001)
        tasks += [asyncio.create_task(own.translate(*request)) for request in requests]
        await asyncio.sleep(0)
        refused_at_once = [task.done() for task in tasks]
        model.released.set()
        return (await asyncio.gather(*tasks, return_exceptions=True))[1:], refused_at_once[1:]

    return asyncio.run(send())


def test_waiting_requests_share_a_batch_and_each_gets_its_own_answer():
    found, _ = answers(model := SlowModel(), [(["a", "b"], 1), (["c"], 3), (["d"], 1)])
    assert found == [["a/1", "b/1"], ["c/3"], ["d/1"]] and model.batches[1:] == [["a", "b", "d"], ["c"]]


def test_a_failed_request_harms_no_other():
    (before, failed, after), _ = answers(SlowModel(), [(["a"], 1), (["poison"], 1), (["b"], 1)])
    assert (before, type(failed), after) == (["a/1"], RuntimeError, ["b/1"])


def test_a_full_queue_refuses_at_once(monkeypatch):
    monkeypatch.setattr(batcher, "MAX_WAITING", 2)
    (accepted, refused), at_once = answers(SlowModel(), [(["a"], 1), (["b"], 1)])
    assert (accepted, type(refused), at_once) == (["a/1"], batcher.QueueFullError, [False, True])
