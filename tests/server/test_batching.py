"""Which requests share a run. One that never ends holds the others back, so nothing here depends on timing."""

import numpy as np
import pytest
from serving import ARITHMETIC, FOREVER, LOOKUP, Server, lookup_request, triton_input, write_model

AN_HOUR = 3_600_000


@pytest.fixture
def lookup(tmp_path):
    return write_model(tmp_path, LOOKUP)


def answers_to(server, *requests):
    """The requests are all waiting when the runner comes free."""
    occupant = server.occupy()
    calls = server.queue(*requests)
    occupant.hang_up()
    return [call.answer() for call in calls]


def rows_in_runs(answers):
    return [answer.outputs["rows"][0] for answer in answers]


def test_requests_run_alone_by_default(lookup):
    with Server(lookup) as server:
        assert rows_in_runs(answers_to(server, *[lookup_request([[1]])] * 3)) == [1, 1, 1]


def test_waiting_requests_share_a_run_and_get_their_own_rows(lookup):
    reordered = lookup_request([[4, 0]])
    reordered["inputs"].reverse()
    with Server(lookup, "--batch", "lookup") as server:
        answers = answers_to(server, lookup_request([[1, 2]]), lookup_request([[2, 3], [3, 4]]), reordered)
        assert [answer.outputs["squares"] for answer in answers] == [[1, 4], [4, 9, 9, 16], [16, 0]]
        assert [answer.json["outputs"][0]["shape"] for answer in answers] == [[1, 2], [2, 2], [1, 2]]
        assert rows_in_runs(answers) == [4, 4, 4]


def test_a_batch_has_equal_other_sizes_and_a_most_size(lookup):
    shapes = [(1, 1), (1, 2), (2, 1), (1, 2), (1, 1), (5, 1)]
    with Server(lookup, "--batch", "lookup", "--max-batch", 3) as server:
        answers = answers_to(server, *(lookup_request(np.ones(shape, int).tolist()) for shape in shapes))
        assert rows_in_runs(answers) == [3, 2, 3, 2, 1, 5]


def test_a_bad_request_does_not_fail_its_batch(lookup):
    uneven = lookup_request([[1], [1]])
    uneven["inputs"][1] |= {"shape": [1], "data": [0]}
    with Server(lookup, "--batch", "lookup") as server:
        requests = [lookup_request([[2]]), lookup_request([[77]]), uneven, lookup_request([[3]])]
        first, outside, odd, last = answers_to(server, *requests)
        assert (first.outputs["squares"], last.outputs["squares"]) == ([4], [9])
        assert (outside.status, odd.status) == (400, 400)
        assert "77" in outside.refusal[1]


def test_a_request_that_runs_too_long_does_not_fail_its_batch(lookup):
    with Server(lookup, "--batch", "lookup") as server:
        requests = [lookup_request([[2]], trips, timeout=2_000_000) for trips in (0, FOREVER)]
        other, endless = answers_to(server, *requests)
        assert endless.status == 504
        assert other.outputs["squares"] == [4]


def test_outputs_with_other_rows_than_declared_are_not_split(tmp_path):
    doubled = LOOKUP.replace(
        "squares = Gather(table, keys)", "s = Gather(table, keys)  squares = Concat<axis = 0>(s, s)"
    )
    with Server(write_model(tmp_path, doubled), "--batch", "lookup") as server:
        answers = answers_to(server, lookup_request([[2]]), lookup_request([[3]]))
        assert [answer.outputs["squares"] for answer in answers] == [[4, 4], [9, 9]]


def test_an_idle_server_does_not_wait_for_a_batch(lookup):
    with Server(lookup, "--batch", "lookup", "--max-wait", AN_HOUR, "--timeout", AN_HOUR) as server:
        assert server.infer("lookup", lookup_request([[3]])).outputs["rows"] == [1]


def test_a_busy_server_waits_until_the_batch_is_full(lookup):
    with Server(lookup, "--batch", "lookup", "--max-batch", 2, "--max-wait", AN_HOUR, "--timeout", AN_HOUR) as server:
        occupant = server.occupy()
        [early] = server.queue(lookup_request([[2]]))
        occupant.hang_up()
        server.wait_for_total('sprat_inferences_total{model="lookup",version="1",code="499"}', 1)
        late = server.infer("lookup", lookup_request([[3]]))
        assert rows_in_runs([early.answer(), late]) == [2, 2]


def test_many_clients_get_their_own_answers(tmp_path):
    words = "words (string[n, 2] x) => (string[n, 2] y) { y = Identity(x) }"
    models = [write_model(tmp_path, text) for text in (ARITHMETIC, words)]
    numbers = [np.full((1 + index % 3, 2), index, np.float32) for index in range(100)]
    texts = [x.astype(bytes).astype(object) for x in numbers]
    with Server(*models, "--batch", "arithmetic", "--batch", "words", "--runners", 2) as server:
        client = server.client(concurrency=16)
        sums = [client.async_infer("arithmetic", [triton_input("a", x), triton_input("b", x)]) for x in numbers]
        echoes = [client.async_infer("words", [triton_input("x", x)]) for x in texts]
        assert [call.get_result().as_numpy("sum").tolist() for call in sums] == [(2 * x).tolist() for x in numbers]
        assert [call.get_result().as_numpy("y").tolist() for call in echoes] == [x.tolist() for x in texts]
        client.close()
