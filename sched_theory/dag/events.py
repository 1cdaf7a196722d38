"""The event loop: Algorithm 1, on arrays."""

from collections.abc import Callable

from numba import int64, uint64

from .._core.compiling import compiled, inlined
from ..kernels import bitsets, event_queue
from ..kernels.bitsets import NONE
from ..kernels.event_queue import UNSORTED, EventQueue
from ..kernels.intrinsics import prefetch
from .mappers import first_free, nearest_data, task_input
from .network import bandwidth_between
from .state import SlotPool, Tasks, Waiting

PREFERRED, NEAREST_DATA, ASK = range(3)
Clock = tuple[float, float]
"""The time, and the time at which the launcher is next free."""
FINISHED = NONE
_AHEAD = 8


def run(
    tasks: Tasks, waiting: Waiting, pool: SlotPool, rule: int, ask: Callable[[int], int] | None
) -> None:
    """Fill in when and where each task runs. With the rule ASK, `ask` gives each its slot."""
    begin(tasks, waiting, pool)
    queue, clock, answer = event_queue.empty_queue(len(pool.node)), (0.0, 0.0), NONE
    while True:
        pause, clock = advance(tasks, waiting, pool, queue, rule, clock, answer)
        if pause == FINISHED:
            return _finish(tasks, pool)
        if pause == UNSORTED:
            queue, answer = event_queue.sort_ahead(queue), NONE
        elif ask:
            answer = ask(pause)


@compiled
def begin(tasks: Tasks, waiting: Waiting, pool: SlotPool) -> None:
    """Lines 1 to 4: all slots are free, and the tasks with no parents wait."""
    for slot in range(len(pool.node)):
        bitsets.add(pool.free, pool.kind[slot], pool.preference[slot])
    for task in range(len(tasks.role)):
        if tasks.unmet[task] == 0:
            _enqueue(tasks, waiting, uint64(task))


@compiled
def advance(
    tasks: Tasks,
    waiting: Waiting,
    pool: SlotPool,
    queue: EventQueue,
    rule: int,
    at: Clock,
    answer: int,
) -> tuple[int, Clock]:
    """Lines 5 to 14, until the run is FINISHED, the queue is UNSORTED or, with the rule ASK,
    the task returned needs a slot. The next call goes on from there, with that slot as `answer`.
    """
    return _loop(tasks, waiting, pool, queue, rule, at, answer)


@compiled
def _finish(tasks: Tasks, pool: SlotPool) -> None:
    """These cost less in one pass than scattered over the run."""
    for task in range(len(tasks.cost)):
        tasks.elapsed[task] = tasks.cost[task] / pool.power[uint64(tasks.slot[task])]
        tasks.end[task] = tasks.start[task] + tasks.elapsed[task]


@inlined
def _loop(
    tasks: Tasks,
    waiting: Waiting,
    pool: SlotPool,
    queue: EventQueue,
    rule: int,
    at: Clock,
    answer: int,
) -> tuple[int, Clock]:
    now, next_launch = at
    while True:
        place, need, preference = _most_urgent(waiting, pool)
        if place != NONE:
            task = int64(waiting.line[uint64(place)])
            if rule == NEAREST_DATA:
                preference = nearest_data(tasks, pool, task, need)
            elif rule == ASK:
                if answer == NONE:
                    return task, (now, next_launch)
                preference, answer = answer, NONE
            slot = uint64(pool.preferred[uint64(preference)])
            end, next_launch = _launch(
                tasks, waiting, pool, queue, place, need, slot, now, next_launch
            )
            if end > now:
                bitsets.remove(pool.free, pool.kind[slot], preference)
                event_queue.insert(queue, slot, end)
            else:  # it leaves its slot free for the next task, as in `schedule`
                _complete(tasks, waiting, uint64(task))
            continue
        # While all slots are busy, the one that is released goes straight to the next task.
        while True:
            time, released = event_queue.extract_min(queue)
            if released in (FINISHED, UNSORTED):
                return released, (now, next_launch)
            now, slot = time, uint64(released)
            _complete(tasks, waiting, uint64(pool.running[slot]))
            place, need = _first_waiting(waiting, pool, pool.kind[slot])
            if place == NONE or rule == ASK or event_queue.size(queue) + 1 < len(pool.node):
                break
            end, next_launch = _launch(
                tasks, waiting, pool, queue, place, need, slot, now, next_launch
            )
            event_queue.insert(queue, slot, end)
        bitsets.add(pool.free, pool.kind[slot], pool.preference[slot])


@inlined
def _fetch_ahead(
    tasks: Tasks, waiting: Waiting, pool: SlotPool, queue: EventQueue, place: int
) -> None:
    """Tasks start and end in no order that the processor could foresee."""
    starting = waiting.line[uint64(min(place + _AHEAD, len(waiting.line) - 1))]
    prefetch(tasks.cost, starting)
    prefetch(tasks.start, starting)
    prefetch(tasks.slot, starting)
    ending = pool.running[event_queue.upcoming(queue, _AHEAD)]
    prefetch(tasks.role, ending)
    prefetch(tasks.unmet, ending)
    prefetch(waiting.priority, ending)


@inlined
def _most_urgent(waiting: Waiting, pool: SlotPool) -> tuple[int, int, int]:
    """The first place in the line whose task has a free slot; its need; the best such slot."""
    best = NONE, 0, NONE
    for need in range(len(waiting.places)):
        preference = first_free(pool, need)
        if preference != NONE:
            place = bitsets.least(waiting.places, need)
            if place < best[0]:
                best = place, need, preference
    return best


@inlined
def _first_waiting(waiting: Waiting, pool: SlotPool, kind: int) -> tuple[int, int]:
    """The first place in the line whose task runs on this kind of slot, and its need."""
    best = NONE, 0
    for need in range(len(waiting.places)):
        if pool.suits[need, uint64(kind)]:
            place = bitsets.least(waiting.places, need)
            if place < best[0]:
                best = place, need
    return best


@inlined
def _launch(
    tasks: Tasks,
    waiting: Waiting,
    pool: SlotPool,
    queue: EventQueue,
    place: int,
    need: int,
    slot: int,
    now: float,
    next_launch: float,
) -> tuple[float, float]:
    """Line 20, with the launch and the transfers. Return the end, and when the launcher is free."""
    task, launch = uint64(waiting.line[uint64(place)]), max(now, next_launch)
    bitsets.remove(waiting.places, need, place)
    _fetch_ahead(tasks, waiting, pool, queue, place)
    start = launch + pool.launch_latency
    if pool.has_transfers:
        role = tasks.role[task]
        for edge in range(tasks.first_parent[role], tasks.first_parent[role + 1]):
            source, size = task_input(tasks, pool, int64(task), edge)
            start += size / bandwidth_between(pool.above, pool.width, source, pool.node[slot])
    tasks.start[task], tasks.slot[task], pool.running[slot] = start, slot, task
    return start + tasks.cost[task] / pool.power[slot], launch + pool.launch_gap


@inlined
def _complete(tasks: Tasks, waiting: Waiting, task: int) -> None:
    """Lines 9 to 12."""
    role = uint64(tasks.role[task])
    for edge in range(tasks.first_child[role], tasks.first_child[role + uint64(1)]):
        child = task + uint64(tasks.child_step[uint64(edge)])
        tasks.unmet[child] -= 1
        if tasks.unmet[child] == 0:
            _enqueue(tasks, waiting, child)


@inlined
def _enqueue(tasks: Tasks, waiting: Waiting, task: int) -> None:
    priority = uint64(waiting.priority[task])
    place = waiting.next_place[priority]
    waiting.next_place[priority], waiting.line[place] = place + 1, task
    bitsets.add(waiting.places, tasks.need[tasks.role[task]], place)
