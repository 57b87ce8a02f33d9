"""Threads, signals and other processes."""

import multiprocessing
import pickle
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import sprat
from small_models import COUNTING, FOREVER, layer, model_of, run_script


def test_other_threads_work_during_a_run_and_can_cancel_it():
    token = sprat.CancelToken()
    threading.Timer(0.05, token.cancel).start()
    with pytest.raises(sprat.CancelledError):
        model_of(COUNTING).run([FOREVER], timeout=60, cancel=token)


def test_threads_share_a_model():
    builder, weights = layer()
    inputs = [weights[:rows] for rows in range(1, 100)]
    with ThreadPoolExecutor(4) as pool:
        for given, result in zip(inputs, pool.map(builder.compile(threads=2), inputs), strict=True):
            assert_array_equal(result, given @ weights)


def test_a_state_refuses_a_second_thread():
    state, token = sprat.State(model_of(COUNTING), {}), sprat.CancelToken()
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(state.run, [FOREVER], timeout=60, cancel=token)
        with pytest.raises(sprat.InvalidError, match="another thread is using the state"):
            while not running.done():
                state.reset()
        token.cancel()
    assert state(3) == 3


def test_ctrl_c_stops_a_run():
    script = """
        import os, signal, threading
        model = model_of(COUNTING)

        def interrupt_soon():
            threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT)).start()

        def raise_next_time(*ignored):
            signal.signal(signal.SIGINT, signal.default_int_handler)
            interrupt_soon()

        for handler in signal.default_int_handler, raise_next_time:
            signal.signal(signal.SIGINT, handler)
            try:
                interrupt_soon()
                model(FOREVER)
            except KeyboardInterrupt:
                print(model(3))
    """
    assert run_script(script).split() == ["3.0", "3.0"]


def test_python_can_end_while_daemon_threads_run_a_model():
    script = """
        import threading, time
        builder, weights = layer()
        model = builder.compile(threads=2)

        def serve(rows):
            while True:
                model(weights[:rows])

        for rows in 1, 256:
            threading.Thread(target=serve, args=[rows], daemon=True).start()
        time.sleep(0.05)
        print("end")
    """
    assert run_script(script) == "end"


def test_a_model_works_with_all_its_threads_after_a_fork_at_any_moment():
    script = """
        import itertools, os, threading
        builder, weights = layer()
        model, unused, done = builder.compile(threads=3), builder.compile(threads=3), threading.Event()
        expected = model(weights)

        def serve():
            for rows in itertools.cycle(range(1, 256)):
                model(weights[:rows])
                model.trim()
                if done.is_set():
                    return

        threading.Thread(target=serve).start()
        statuses = set()
        for _ in range(30):
            if (child := os.fork()) == 0:
                is_right = np.array_equal(model(weights), expected)
                threads = len(os.listdir("/proc/self/task"))
                del model, unused
                os._exit(threads if is_right else 0)
            statuses.add(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
        done.set()
        print(statuses)
    """
    assert run_script(script) == "{3}"


def test_a_model_from_a_path_goes_to_a_new_process(tmp_path, monkeypatch):
    builder, weights = layer()
    builder.save(tmp_path / "layer.onnx")
    with monkeypatch.context() as patch:
        patch.chdir(tmp_path)
        model = sprat.load("layer.onnx", threads=3)
    assert pickle.loads(pickle.dumps(model)).threads == 3
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert_array_equal(pool.submit(model, weights).result(), weights @ weights)
        with pytest.raises(sprat.InvalidError, match="input 'x'"):
            pool.submit(model, np.zeros(1)).result()
    with pytest.raises(TypeError, match="loaded from a path"):
        pickle.dumps(builder.compile())
