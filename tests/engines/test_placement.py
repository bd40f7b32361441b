import asyncio

import pytest
from hypothesis import given
from hypothesis import strategies as st

from recap.engines.hardware import Hardware
from recap.engines.interface import Reply, Request
from recap.engines.local.loading import device_arguments
from recap.engines.placement import place
from recap.engines.replicas import Replicas
from recap.presets import preset


def node(gb, count):
    return Hardware("cuda", "card", gb, tuple(map(str, range(count))), tuple(range(count)))


@pytest.mark.parametrize(
    ("model", "gb", "count", "replicas", "width"),
    [
        ("Qwen/Qwen3.5-9B", 25.7, 4, 4, 1),
        ("Qwen/Qwen3.5-35B-A3B", 85.5, 8, 4, 2),
        ("Qwen/Qwen3.5-35B-A3B", 85.5, 3, 1, 2),
        ("Qwen/Qwen3.5-397B-A17B", 150.7, 8, 1, 8),
        ("Qwen/Qwen2.5-VL-72B-Instruct", 85.5, 8, 2, 4),
        ("Qwen/Qwen2.5-VL-72B-Instruct-AWQ", 85.5, 8, 8, 1),
        ("someone/unsized", 25.7, 2, 2, 1),
    ],
)
def test_replicas_by_default_and_tensor_parallel_when_needed(model, gb, count, replicas, width):
    placed = place([model], node(gb, count))[model]
    assert [len(cards) for cards in placed.replicas] == [width] * replicas


@given(
    st.lists(st.sampled_from(sorted(preset("models")["memory"])), min_size=1, unique=True),
    st.sampled_from([8.6, 25.7, 85.5, 150.7]),
    st.integers(1, 8),
)
def test_no_card_is_promised_twice(models, gb, count):
    placed = place(models, node(gb, count)).values()
    for one in placed:
        cards = [card for replica in one.replicas for card in replica]
        assert cards and len(set(cards)) == len(cards) and max(cards) < count
    assert sum(one.share for one in placed) <= 1 or all(one.share == 1 for one in placed)


def test_in_process_a_replica_keeps_to_its_own_cards():
    one, two = (Hardware("cuda", "card", 10, ("4", "5", "6"), c) for c in ((2,), (0, 1)))
    assert device_arguments(one) == {"device_map": "cuda:2"}
    assert device_arguments(two)["max_memory"] == pytest.approx({0: 9.2e9, 1: 9.2e9})


def test_calls_go_to_the_least_busy_replica():
    class Copy:
        model, capacity = "m", 2

        async def generate(self, request):
            await asyncio.sleep(0)
            return Reply(str(id(self)), "stop")

    async def main():
        engine = Replicas([Copy(), Copy()])
        return await asyncio.gather(*(engine.generate(Request("Hi")) for _ in range(6)))

    texts = [reply.text for reply in asyncio.run(main())]
    assert sorted(map(texts.count, set(texts))) == [3, 3]


def test_an_image_stays_with_its_replica():
    class Copy:
        model, capacity = "m", 2

        async def ask(self, image, questions):
            await asyncio.sleep(0)
            return [id(self)]

    async def main():
        engine = Replicas([Copy(), Copy()])
        images = b"a", b"a", b"b", b"a"
        return await asyncio.gather(*(engine.ask(image, ["?"]) for image in images))

    first, second, other, third = asyncio.run(main())
    assert first == second == third != other
