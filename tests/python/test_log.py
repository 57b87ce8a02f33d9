"""The library's log, in Python's logging."""

import logging

import pytest

import sprat
from small_models import SUM_AND_DIFFERENCE, layer, model_of


@pytest.fixture
def logger(caplog):
    caplog.set_level(logging.INFO, "sprat")
    yield logging.getLogger("sprat")
    sprat.log_to(None)


@pytest.mark.parametrize("load", [lambda: model_of(SUM_AND_DIFFERENCE), lambda: layer()[0].compile()])
def test_messages_have_arrived_when_a_call_returns(logger, caplog, load):
    load()
    assert not caplog.records
    sprat.log_to(logger)
    load()
    assert [(each.levelno, each.message[:12]) for each in caplog.records] == [(logging.INFO, "compiled for")]
    sprat.log_to(None)
    load()
    assert len(caplog.records) == 1


def test_a_handler_may_call_sprat(logger, caplog, monkeypatch):
    model, heard = model_of(SUM_AND_DIFFERENCE), []
    monkeypatch.setattr(caplog.handler, "emit", lambda _: heard.append(model([[1, 2]], [[3, 4]])[0].tolist()))
    sprat.log_to(logger)
    model_of(SUM_AND_DIFFERENCE)
    assert heard == [[[4, 6]]]
