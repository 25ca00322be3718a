import threading
import time

import numpy as np
import pytest

from fastcluster_nb.inputs.validation import team_for
from fastcluster_nb.runtime import threads
from fastcluster_nb.runtime.arrays import row_blocks
from fastcluster_nb.runtime.threads import Team


@pytest.mark.parametrize(
    "size, count, cost", [(1, 100, 1e9), (3, 1, 1e9), (3, 7, 1e9), (3, 1000, 1), (3, 0, 1e9)]
)
def test_pieces_cover_the_range_once(size, count, cost):
    visits = np.zeros(count, int)
    Team(size).run(lambda first, last: np.add.at(visits, range(first, last), 1), count, cost)
    assert (visits == 1).all()


def test_threads_work_together_and_are_reused():
    meeting = threading.Barrier(3, timeout=30)
    Team(3).run(lambda first, last: meeting.wait(), 3, 1e9)
    before = threading.active_count()
    for _ in range(50):
        Team(3).run(lambda first, last: meeting.wait(), 3, 1e9)
    assert threading.active_count() == before


@pytest.mark.parametrize("in_helper", [False, True])
def test_an_interruption_abandons_the_remaining_pieces(in_helper):
    started = []

    def task(first, last):
        started.append(first)
        if (threading.current_thread() is not threading.main_thread()) == in_helper:
            raise KeyboardInterrupt
        time.sleep(0.01)

    with pytest.raises(KeyboardInterrupt):
        Team(2).run(task, 1000, 1e12)
    assert len(started) < 500


def test_work_goes_on_when_no_thread_can_start(monkeypatch):
    def refuse(thread):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(threads, "_POOL", threads._Pool())
    monkeypatch.setattr(threading.Thread, "start", refuse)
    visits = np.zeros(100, int)
    Team(4).run(lambda first, last: np.add.at(visits, range(first, last), 1), 100, 1e9)
    assert (visits == 1).all() and threads._POOL._requests.empty()


def idle(first, last):
    pass


@pytest.mark.parametrize("verbose", [False, True])
def test_only_the_outermost_stage_of_a_verbose_team_shows(verbose, capsys):
    team = team_for(2, verbose)
    with team.stage("Outer", 1e9), team.stage("Inner", steps=3):
        team.run(idle, 100, 5e9)
        team.advance()
    shown = capsys.readouterr()
    assert ("Outer: 100%" in shown.err) == bool(shown.err) == verbose
    assert "Inner" not in shown.err and not shown.out


def test_pieces_move_the_bar_and_an_error_leaves_it_where_it_was(capsys):
    team = Team(2, verbose=True)
    with pytest.raises(KeyboardInterrupt), team.stage("Search", 4e9):
        team.run(idle, 128, 1e9)
        team.alone.run(idle, 128, 1e9)
        team.advance(1e9)
        raise KeyboardInterrupt
    assert "Search:  75%" in capsys.readouterr().err.split("\r")[-1]


def test_a_loop_counts_its_own_steps_and_may_end_early(capsys):
    team = Team(2, verbose=True)
    for step in team.steps("Lloyd", range(300)):
        team.run(idle, 100, 1e9)
        assert list(team.steps("Inner", range(2))) == [0, 1]
        if step == 6:
            break
    assert "| 7/7 " in capsys.readouterr().err.split("\r")[-1]


@pytest.mark.parametrize("count, width", [(0, 3), (10, 3), (10, 0), (5, 100)])
def test_row_blocks_cover_the_rows(count, width):
    blocks = [range(block.start, block.stop) for block in row_blocks(count, width, 12)]
    assert [row for block in blocks for row in block] == list(range(count))
    assert all(len(block) == 1 or len(block) * width <= 12 for block in blocks)


def test_n_jobs(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    cores = team_for(None).size
    assert [team_for(n).size for n in (-1, -2, -999, 7)] == [cores, max(1, cores - 1), 1, 7]
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert team_for(None).size == 1
