"""Look for slow corners: time random workloads beside the fastest peer, and list them worst first.

A corner is slow if we trail by more than 0.3 ms, or lead by less than 2x where the peer needs more
than 50 ms. A call that returns every distance need only reach 0.9x.

Each workload is then run with more and more rows, without the peers. It is steep if four times the rows
cost more than 6.5 times the time, or 20 times where the job is quadratic. It is deaf if Ctrl-C would
have gone unheard for more than a second.
"""

import argparse
import fnmatch
import signal
import sys
import time
import warnings
from dataclasses import replace

import numpy as np

from .compare import free_the_peers_blas, in_new_process
from .draws import BUDGET, FAMILIES, MOST_VALUES, draw_for
from .jobs import OURS

GRACE, LONG, LEAD, ALL_DISTANCES_LEAD = 0.0003, 0.05, 2, 0.9
MOST_RUNS, ENOUGH_SECONDS = 25, 0.3
#: Peers' idle threads spin for a while, and would slow whoever is timed next.
REST = 0.12
#: What four times the rows may cost. Growth is judged from the first size that takes `LONG`.
LINEAR, QUADRATIC = 6.5, 20
LONGEST_DEAF, SIGNAL_EVERY = 1.0, 0.02


def best_time(call, fewest):
    time.sleep(REST)
    times = []
    while len(times) < fewest or (len(times) < MOST_RUNS and sum(times) < ENOUGH_SECONDS):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def peer_time(peer, call):
    """A peer that fails on a workload is no rival there."""
    try:
        return best_time(call, 1 + (peer == "fast_hdbscan"))  # it compiles too
    except (TypeError, ValueError) as error:
        print(f"{peer} failed: {error!s:.80}", file=sys.stderr)
        return np.inf


def is_slow(family, ours, theirs):
    if family.all_distances:
        return ours > theirs + GRACE and theirs / ours < ALL_DISTANCES_LEAD
    return ours > theirs + GRACE or (theirs > LONG and theirs / ours < LEAD)


def listening(call):
    """Return a call's seconds, its iterations, and the longest stretch in which it heard no signal."""
    heard = [time.perf_counter()]
    signal.signal(signal.SIGALRM, lambda *_: heard.append(time.perf_counter()))
    signal.setitimer(signal.ITIMER_REAL, SIGNAL_EVERY, SIGNAL_EVERY)
    try:
        result = call()
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
    heard.append(time.perf_counter())
    seconds = heard[-1] - heard[0]
    return seconds, max(getattr(result, "n_iter_", 1), 1), np.diff(heard).max()


def growth(family, draw):
    """Quadruple the rows until a call is long. Return words for the last step, and its faults."""

    def measure(draw):
        call = family.calls(draw)[OURS]
        return min(listening(call) for _ in range(2))  # a larger size may compile another route

    after, before = measure(draw), None
    while before is None or before[0] < LONG:
        larger = replace(draw, rows=4 * draw.rows, used={})
        linear = family.near_linear(draw) or family.cost(larger) <= 4.5 * family.cost(draw)
        if larger.rows * larger.columns > MOST_VALUES or family.cost(larger) > (
            np.inf if linear else 30 * BUDGET
        ):
            break
        before, after, draw, most = after, measure(larger), larger, LINEAR if linear else QUADRATIC
    seconds, iterations, deaf = after
    words, faults = f"deaf for {deaf:.2f} s", ["DEAF"] * bool(deaf > LONGEST_DEAF)
    if before:
        ratio = seconds / before[0] / max(iterations / before[1], 1)
        words = f"{ratio:.1f}x up to {draw.rows:,} rows, {words}"
        faults += ["STEEP"] * bool(ratio > most and seconds > 2 * LONG)
    return words, faults


def workloads(seed, count, pattern):
    """Every family gets its turn. A workload depends only on the seed and its number."""
    names = [name for name in FAMILIES if fnmatch.fnmatch(name, pattern)]
    for number in range(count):
        name = names[(seed + number) % len(names)]
        yield number, name, draw_for(FAMILIES[name], np.random.default_rng([seed, number]))


def sweep(seed, count, pattern, only):
    warnings.simplefilter("ignore")
    rows = []
    for number, name, draw in workloads(seed, count, pattern):
        if only and number not in only:
            continue
        calls = FAMILIES[name].calls(draw)
        ours = best_time(calls.pop(OURS), 3)  # the first run may compile
        first = {peer: peer_time(peer, call) for peer, call in calls.items()}
        peer = min(first, key=first.get)
        theirs = min(first[peer], best_time(calls[peer], 1) if first[peer] < 5 * ours else np.inf)
        text = f"{number:3} {name} {draw}: {1e3 * ours:.3g} ms, {peer} {1e3 * theirs:.3g} ms"
        words, faults = growth(FAMILIES[name], draw)
        faults = ["SLOW"] * is_slow(FAMILIES[name], ours, theirs) + faults
        line = f"{theirs / ours:6.1f}x {' '.join(faults):4} {text}; {words}"
        rows.append((not faults, theirs / ours, line))
        print(line, file=sys.stderr, flush=True)
    return sorted(rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--family", default="*", help=f"a pattern over: {'; '.join(FAMILIES)}")
    parser.add_argument("--only", type=int, nargs="*", help="workload numbers")
    options = parser.parse_args()
    free_the_peers_blas()
    rows = in_new_process(sweep, options.seed, options.count, options.family, options.only)
    for _, _, line in rows:
        print(line)
    slow = sum(not fine for fine, _, _ in rows)
    print(
        f"{slow} slow, steep or deaf of {len(rows)}; median lead {np.median([row[1] for row in rows]):.1f}x"
    )
    return int(slow > 0)


if __name__ == "__main__":
    sys.exit(main())
