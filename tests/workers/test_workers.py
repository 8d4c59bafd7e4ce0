"""The same work, with the same results, wherever it runs."""

import os
import signal
import socket
import time

import pytest

from aporia.errors import SettingsError
from aporia.execute.executor import Cancelled
from aporia.workers.children import worker_checkpoint
from aporia.workers.opening import open_workers
from aporia.workers.pool import WorkersFailed
from tests.outside.helpers import CLEAN, FAILING, OUTSIDE, aporia, assert_all_end, noted, program, write

QUIET = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}


@pytest.fixture
def cluster():
    from distributed import LocalCluster

    with LocalCluster(n_workers=2, threads_per_worker=2, **QUIET) as started:
        yield started
        # Dask fails to close a cluster while it is restarting a worker that a test killed.
        started.wait_for_workers(2, timeout=60)


@pytest.fixture(params=["jobs", pytest.param("dask", marks=pytest.mark.e2e)])
def place(request):
    if request.param == "jobs":
        return {"jobs": 2}
    return {"scheduler": request.getfixturevalue("cluster").scheduler_address}


def flags(place):
    return [word for name, value in place.items() for word in (f"--{name}", value)]


def test_results_keep_their_order_when_a_worker_is_killed(place, tmp_path):
    def square(number):
        if number == 5 and not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        time.sleep(0.05 * (number % 3))
        return number * number

    with open_workers(**place) as workers:
        assert list(workers.map(square, range(12))) == [number * number for number in range(12)]
        with pytest.raises(ZeroDivisionError):
            list(workers.map(lambda number: 1 / number, [1, 0, 2]))
    assert (tmp_path / "killed").exists()


def test_work_that_kills_every_worker_is_given_up(place):
    with open_workers(**place) as workers, pytest.raises(WorkersFailed, match="died on the same work"):
        list(workers.map(lambda _: os._exit(1), [0]))


def test_cancelled_work_hands_in_what_it_has_and_closing_ends_the_workers(tmp_path):
    def patient(number):
        (tmp_path / str(os.getpid())).touch()
        try:
            while True:
                worker_checkpoint()
                time.sleep(0.01)
        except Cancelled:
            return number

    def checkpoint():
        if len(list(tmp_path.iterdir())) == 2:
            raise Cancelled

    results = []
    with open_workers(2) as workers, pytest.raises(Cancelled):
        results.extend(workers.map(patient, range(5), checkpoint, grace=30))

    assert results == [0, 1]
    assert_all_end([int(file.name) for file in tmp_path.iterdir()])


def test_many_models_give_the_reports_of_one_job(place, tmp_path):
    for index, text in enumerate([FAILING, CLEAN, FAILING]):
        write(tmp_path, f"m{index}.ap", text)
    arguments = ["run", tmp_path, "--json", "--budget", 300]

    alone, shared = aporia(*arguments), aporia(*arguments, *flags(place))

    assert len(alone.stdout.splitlines()) == 3
    assert (shared.exit_code, shared.stdout) == (1, alone.stdout)


def test_a_simulator_gives_the_report_of_one_job_though_it_kills_a_worker_midway(place, tmp_path):
    body = f"""
    for number, (x,) in requests():
        if number == 10 and os.getppid() != {os.getpid()}:
            try:
                open(__file__ + ".killed", "x")
                os.kill(os.getppid(), 9)
            except FileExistsError:
                pass
        answer(x)
    """
    model = write(tmp_path, "m.ap", OUTSIDE)
    arguments = ["run", model, "--json", "--budget", 120, "--program", program(tmp_path, body)]

    alone, shared = aporia(*arguments), aporia(*arguments, *flags(place))

    assert (tmp_path / "program.py.killed").exists()
    assert (shared.exit_code, shared.stdout) == (1, alone.stdout)
    assert 3 <= len(noted(tmp_path)) <= 7  # a program lives as long as its worker
    assert_all_end(noted(tmp_path))


@pytest.mark.e2e
def test_a_failure_on_one_worker_stops_the_programs_of_all(place, tmp_path):
    body = "for _, (x,) in requests(): answer(x) if x < 0.9 else time.sleep(60)"
    model = write(tmp_path, "m.ap", OUTSIDE)
    arguments = ["run", model, "--json", "--timeout", 1000, "--program", program(tmp_path, body)]

    alone, shared = aporia(*arguments), aporia(*arguments, *flags(place))

    assert (shared.exit_code, shared.stdout) == (4, alone.stdout)
    assert_all_end(noted(tmp_path))


@pytest.mark.e2e
def test_a_scheduler_that_is_not_there_is_a_usage_error():
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        with pytest.raises(SettingsError, match="cannot reach"):
            open_workers(scheduler=f"tcp://127.0.0.1:{unanswered.getsockname()[1]}")


@pytest.mark.e2e
def test_a_scheduler_that_goes_away_ends_the_work():
    from distributed import LocalCluster

    with (
        LocalCluster(n_workers=0, **QUIET) as cluster,
        open_workers(scheduler=cluster.scheduler_address) as workers,
        pytest.raises(WorkersFailed, match="scheduler was lost"),
    ):
        list(workers.map(abs, [1, 2], checkpoint=cluster.close))
