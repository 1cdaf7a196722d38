"""The loop that packs a graph of tasks on nodes by their cores, memory and GPUs.

The most urgent waiting task that fits anywhere goes to the first bin with room. A bin is a node,
or its slots of one kind. Tasks with the same need wait in one queue, and once that need has fitted
nowhere, only the bin that a task has just left can take it. So an event costs one search in a tree
of the needs, and the tree of the bins is searched only for a need that is new to the line.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba import int64, uint64

from .._core.checks import Floats, Ints
from .._core.compiling import compiled, inlined
from . import bitsets, event_queue
from .bitsets import NONE, Sets
from .event_queue import UNSORTED, EventQueue

SLOTS, CORES, MEMORY, GPUS = range(4)
"""The columns of a need, and of a bin's room. All are whole numbers, so no rounding builds up."""
UNLIMITED = NONE - 1
_URGENCY = 4
_CLOCK = np.dtype(
    [(name, float) for name in ("now", "launch", "lag")]
    + [(name, np.int64) for name in ("freed", "queued", "noticed", "lagged")]
)
Ask = Callable[[int, Ints, Ints], tuple[int, float]]
"""From a task, the bins with room and the slots so far, to one of those bins and a delay."""


class Cargo(NamedTuple):
    """Tasks without their run times, so that many runs can share them. `make_cargo` makes it."""

    role: Any
    first_child: Ints
    child_step: Ints
    need: Ints
    """For each role, its row of `needs` and `suits`."""
    needs: Ints
    """A task that needs no slot is a junction: it ends as soon as it is ready."""
    suits: Any
    """Whether each need can be met by each kind of bin."""
    parents: Any
    priority: Any
    stretch: Any
    """Each need and priority owns a stretch of the line, which fills as its tasks become ready."""
    stretch_start: Any
    need_start: Ints


class Bins(NamedTuple):
    """In the order in which they are tried."""

    room: Ints
    first_slot: Ints
    power: Floats
    kind: Ints
    launch_latency: float = 0.0
    launch_gap: float = 0.0
    in_turn: bool = False
    """Whether a task that fits nowhere holds up those behind it."""
    lag: float = 0.0
    """From the end of a task's last parent until it joins the line. It holds nothing meanwhile."""
    most_in_flight: int = 0
    """The launcher waits while so many are not yet seen to end, which takes the lag. 0: none."""


class _Run(NamedTuple):
    clock: Any
    cost: Floats
    start: Floats
    end: Floats
    slot: Ints
    unmet: Any
    ended: Any
    """A stack of the tasks whose children have yet to hear of it."""
    next_place: Any
    line: Any
    urgency: Ints
    places: Sets
    heads: Ints
    """A tree of the least need and urgency. A need that may fit any bin counts as nothing."""
    rooms: Ints
    """A tree of the most room."""
    free: Sets
    running: Ints
    """For each slot, its task and its bin. The slot past the last is the timer of `lagging`."""
    lagging: Any
    """The tasks that have become ready, in turn. Until its launch, a task's `start` is when it
    joins the line."""
    stall: Floats
    in_flight: Floats
    """A heap of the times at which each place under the cap falls free."""


def make_cargo(
    role: Any, children: tuple[Ints, Ints], parents: Any, needs: Ints, suits: Any, priority: Any
) -> Cargo:
    """`children`, `needs` and `suits` are by role. The least priority goes first."""
    need = np.zeros(len(needs), np.int64)
    for column in (*suits.T, *(needs[:, resource] for resource in (SLOTS, GPUS, CORES, MEMORY))):
        need = _split(need, column)
    example = np.empty(need.max() + 1, np.int64)
    example[need] = np.arange(len(need))
    by_task = need[role]
    stretch: Any = _split(by_task, priority)
    stretch_start, need_start = (np.r_[0, np.bincount(x).cumsum()] for x in (stretch, by_task))
    parents, priority, stretch, stretch_start = (
        column.astype(np.uint32) for column in (parents, priority, stretch, stretch_start)
    )
    rows = needs[example], suits[example]
    return Cargo(
        role, *children, need, *rows, parents, priority, stretch, stretch_start, need_start
    )


def like_bins(count: int, room: Ints) -> Bins:
    """This many nodes, each with this room."""
    slots, kind = np.arange(count) * room[SLOTS], np.zeros(count, np.int64)
    return Bins(np.tile(room, (count, 1)), slots, np.ones(count), kind)


def pack(
    cargo: Cargo, cost: Floats, bins: Bins, ask: Ask | None = None, stall: Floats | None = None
) -> tuple[Floats, Floats, Ints]:
    """Each task's start, end and slot. Every task must fit some empty bin.

    Before it launches a task, the launcher stands still for that task's `stall`.
    """
    tasks, slots = len(cost), int(np.max(bins.first_slot + bins.room[:, SLOTS]))
    heads = np.full((2 << (len(cargo.needs) - 1).bit_length(), 5), NONE)
    rooms = np.zeros((2 << (len(bins.room) - 1).bit_length(), 4), np.int64)
    leaves = rooms[len(rooms) // 2 :][: len(bins.room)]
    leaves[:] = bins.room
    run = _Run(
        np.zeros(1, _CLOCK),
        np.array(cost, float),
        np.empty(tasks),
        np.empty(tasks),
        np.zeros(tasks, np.int64),
        cargo.parents.copy(),
        np.empty(tasks, np.uint32),
        cargo.stretch_start.copy(),
        np.empty(tasks, np.uint32),
        np.empty(tasks, np.int64),
        bitsets.empty_sets(1, tasks),
        heads,
        rooms,
        bitsets.empty_sets(1, slots),
        np.empty((slots, 2), np.int64),
        np.empty(tasks if bins.lag else 0, np.uint32),
        np.empty(0) if stall is None else stall,
        np.zeros(bins.most_in_flight if bins.most_in_flight < tasks else 0),
    )
    queue, answer = event_queue.empty_queue(slots + bool(bins.lag)), (NONE, 0.0)
    _begin(cargo, run)
    run.clock["lag"] = bins.lag
    while (pause := _advance(cargo, bins, run, queue, ask is not None, *answer)) != NONE:
        if pause == UNSORTED:
            queue, answer = event_queue.sort_ahead(queue), (NONE, 0.0)
        elif ask:
            need = cargo.need[cargo.role[pause]]
            has_room = (leaves >= cargo.needs[need]).all(axis=1) & cargo.suits[need, bins.kind]
            answer = ask(pause, np.flatnonzero(has_room), run.slot)
    return run.start, run.end, run.slot


def starts_in_turn(durations: Floats, size: Ints, workers: int) -> Floats:
    """Each task starts once enough workers are free, and not before the task ahead of it."""
    tasks = len(durations)
    needs, nothing = np.zeros((tasks, 4), np.int64), np.zeros(tasks + 1, np.int64)
    needs[:, SLOTS], needs[:, CORES] = 1, size
    role, anywhere = np.arange(tasks, dtype=np.uint32), np.ones((tasks, 1), bool)
    cargo = make_cargo(role, (nothing, nothing[:0]), nothing[1:], needs, anywhere, nothing[1:])
    pool = like_bins(1, np.array([min(workers, tasks), workers, 0, 0]))
    return pack(cargo, durations, pool._replace(in_turn=True))[0]


def _split(group: Ints, values: Any) -> Ints:
    """Number the pairs of a group and a value from 0, in their order."""
    if values.min() == values.max():
        return group
    ranks = _ranks(values)
    return _ranks(group * (ranks.max() + 1) + ranks)


def _ranks(values: Any) -> Ints:
    if values.max() > 4 * len(values):
        return np.unique(values, return_inverse=True)[1]
    return (np.cumsum(np.bincount(values) > 0) - 1)[values.astype(np.int64, copy=False)]


@compiled
def _begin(cargo: Cargo, run: _Run) -> None:
    for slot in range(len(run.running)):
        bitsets.add(run.free, 0, slot)
    for node in range(len(run.rooms) // 2 - 1, 0, -1):
        for resource in range(4):
            run.rooms[node, resource] = max(
                run.rooms[2 * node, resource], run.rooms[2 * node + 1, resource]
            )
    for task in range(len(run.cost)):
        if cargo.parents[task] == 0:
            _tell_children(cargo, run, _make_ready(cargo, run, uint64(task), 0))


@compiled
def _advance(
    cargo: Cargo, bins: Bins, run: _Run, queue: EventQueue, asks: bool, answer: int, delay: float
) -> int:
    """Until the run is over (NONE), the queue is UNSORTED, or the task returned needs a bin."""
    return _loop(cargo, bins, run, queue, asks, answer, delay)


@inlined
def _loop(
    cargo: Cargo, bins: Bins, run: _Run, queue: EventQueue, asks: bool, answer: int, delay: float
) -> int:
    clock, rooms, heads = run.clock[0], run.rooms, run.heads
    first_bin, first_need = len(rooms) // 2, len(heads) // 2
    while True:
        need, chosen = _most_urgent(cargo, bins, run), clock.freed
        if need != NONE and heads[uint64(first_need + need), SLOTS] == 0:
            _refresh(rooms, clock.freed)
            chosen = _first_with_room(cargo, bins, rooms, need)
            if chosen == NONE and not bins.in_turn:
                for resource in range(4):
                    heads[uint64(first_need + need), resource] = cargo.needs[uint64(need), resource]
                _raise_head(heads, need)
                continue
        if need != NONE and chosen != NONE:
            place = bitsets.least_from(run.places, 0, cargo.need_start[uint64(need)])
            if asks:
                if answer == NONE:
                    return int64(run.line[uint64(place)])
                chosen, answer = answer, NONE
            _launch(cargo, bins, run, queue, need, place, uint64(chosen), delay)
            if chosen != clock.freed:
                _refresh(rooms, chosen)
            continue
        _refresh(rooms, clock.freed)
        time, slot = event_queue.extract_min(queue)
        if slot in (NONE, UNSORTED):
            return slot
        if slot == len(run.running):
            clock.now = time
            _notice(cargo, run)
            if clock.noticed < clock.lagged:
                _set_timer(run, queue)
            continue
        task, was_idle = uint64(run.running[uint64(slot), 0]), clock.noticed == clock.lagged
        clock.now, clock.freed = time, run.running[uint64(slot), 1]
        held = uint64(cargo.need[cargo.role[task]])
        for resource in range(4):
            rooms[uint64(first_bin + clock.freed), resource] += cargo.needs[held, resource]
        bitsets.add(run.free, 0, slot)
        run.ended[0] = task
        _tell_children(cargo, run, 1)
        if was_idle and clock.noticed < clock.lagged:
            _set_timer(run, queue)


@inlined
def _set_timer(run: _Run, queue: EventQueue) -> None:
    first = run.lagging[uint64(run.clock[0].noticed)]
    event_queue.insert(queue, uint64(len(run.running)), run.start[first])


@inlined
def _notice(cargo: Cargo, run: _Run) -> None:
    """Put in the line the tasks whose lag is over."""
    clock = run.clock[0]
    while clock.noticed < clock.lagged and run.start[run.lagging[clock.noticed]] <= clock.now:
        _join_line(cargo, run, uint64(run.lagging[clock.noticed]))
        clock.noticed += 1


@inlined
def _launch(
    cargo: Cargo,
    bins: Bins,
    run: _Run,
    queue: EventQueue,
    need: int,
    place: int,
    chosen: Any,
    delay: float,
) -> None:
    clock, task = run.clock[0], uint64(run.line[uint64(place)])
    bitsets.remove(run.places, 0, place)
    behind, head = bitsets.least_from(run.places, 0, place), uint64(len(run.heads) // 2 + need)
    if behind < cargo.need_start[uint64(need + 1)]:
        run.heads[head, _URGENCY] = run.urgency[uint64(behind)]
    else:
        for column in range(5):
            run.heads[head, column] = NONE
    _raise_head(run.heads, need)
    for column in range(4):
        run.rooms[uint64(len(run.rooms) // 2) + chosen, column] -= cargo.needs[uint64(need), column]
    slot = uint64(bitsets.least_from(run.free, 0, bins.first_slot[chosen]))
    bitsets.remove(run.free, 0, int64(slot))
    launch = max(clock.now, clock.launch)
    if len(run.in_flight):
        launch = max(launch, run.in_flight[0])
    if len(run.stall):
        launch += run.stall[task]
    start, clock.launch = launch + bins.launch_latency + delay, launch + bins.launch_gap
    end = start + run.cost[task] / bins.power[chosen]
    run.start[task], run.end[task], run.slot[task] = start, end, slot
    run.running[slot, 0], run.running[slot, 1] = task, chosen
    event_queue.insert(queue, slot, end)
    if len(run.in_flight):
        _replace_least(run.in_flight, end + bins.lag)


@inlined
def _replace_least(heap: Floats, value: float) -> None:
    node, child = 0, 1
    while child < len(heap):
        if child + 1 < len(heap) and heap[child + 1] < heap[child]:
            child += 1
        if value <= heap[child]:
            break
        heap[node], node, child = heap[child], child, 2 * child + 1
    heap[node] = value


@inlined
def _tell_children(cargo: Cargo, run: _Run, ended: int) -> None:
    while ended:
        ended -= 1
        task = uint64(run.ended[uint64(ended)])
        role = uint64(cargo.role[task])
        for edge in range(cargo.first_child[role], cargo.first_child[role + uint64(1)]):
            child = task + uint64(cargo.child_step[uint64(edge)])
            run.unmet[child] -= 1
            if run.unmet[child] == 0:
                ended = _make_ready(cargo, run, child, ended)


@inlined
def _make_ready(cargo: Cargo, run: _Run, task: Any, ended: int) -> int:
    """Put a task on its way to the line, or a junction on the stack. Return the stack's height."""
    clock, need = run.clock[0], cargo.need[cargo.role[task]]
    if cargo.needs[uint64(need), SLOTS] == 0:
        run.start[task] = run.end[task] = clock.now
        run.ended[uint64(ended)] = task
        return ended + 1
    if clock.lag:
        run.lagging[clock.lagged], run.start[task] = task, clock.now + clock.lag
        clock.lagged += 1
    else:
        _join_line(cargo, run, task)
    return ended


@inlined
def _join_line(cargo: Cargo, run: _Run, task: Any) -> None:
    clock, need = run.clock[0], cargo.need[cargo.role[task]]
    place = run.next_place[cargo.stretch[task]]
    run.next_place[cargo.stretch[task]] += 1
    urgency, head = (int64(cargo.priority[task]) << 30) + clock.queued, len(run.heads) // 2 + need
    run.line[place], run.urgency[place] = task, urgency
    clock.queued += 1
    bitsets.add(run.places, 0, int64(place))
    if urgency < run.heads[uint64(head), _URGENCY]:
        if run.heads[uint64(head), _URGENCY] == NONE:
            for resource in range(4):
                run.heads[uint64(head), resource] = 0
        run.heads[uint64(head), _URGENCY] = urgency
        _raise_head(run.heads, need)


@inlined
def _most_urgent(cargo: Cargo, bins: Bins, run: _Run) -> int:
    """Of the needs that are new or fit the bin last freed, by branch and bound."""
    heads, freed, one = run.heads, uint64(run.clock[0].freed), uint64(1)
    room, leaves = uint64(len(run.rooms) // 2) + freed, uint64(len(heads) // 2)
    node, best, least = one, NONE, NONE
    while True:
        if heads[node, _URGENCY] < least and _fits(heads, node, run.rooms, room):
            if node < leaves:
                node += node
                node += uint64(heads[node + one, _URGENCY] < heads[node, _URGENCY])
                continue
            if heads[node, SLOTS] == 0 or cargo.suits[node - leaves, uint64(bins.kind[freed])]:
                best, least = int64(node - leaves), heads[node, _URGENCY]
        # The more urgent child was tried first.
        while node > one and heads[node, _URGENCY] >= heads[node ^ one, _URGENCY]:
            node >>= one
        if node == one:
            return best
        node ^= one


@inlined
def _first_with_room(cargo: Cargo, bins: Bins, rooms: Ints, need: int) -> int:
    one = uint64(1)
    node, leaves = one, uint64(len(rooms) // 2)
    while True:
        if _fits(cargo.needs, uint64(need), rooms, node):
            if node < leaves:
                node += node
                continue
            if cargo.suits[uint64(need), uint64(bins.kind[node - leaves])]:
                return int64(node - leaves)
        while node & one:
            node >>= one
        if not node:
            return NONE
        node += one


@inlined
def _fits(needs: Ints, need: Any, rooms: Ints, room: Any) -> bool:
    short = 0
    for resource in range(4):
        short |= rooms[room, resource] - needs[need, resource]
    return short >= 0


@inlined
def _raise_head(heads: Ints, need: int) -> None:
    node, one = uint64(len(heads) // 2 + need), uint64(1)
    while node > one:
        for column in range(5):
            heads[node >> one, column] = min(heads[node, column], heads[node ^ one, column])
        node >>= one


@inlined
def _refresh(rooms: Ints, changed: int) -> None:
    """Carry a bin's room up the tree, as far as it makes a difference."""
    node, one, differs = uint64(len(rooms) // 2 + changed), uint64(1), 1
    while differs and node > one:
        differs = 0
        for resource in range(4):
            most = max(rooms[node, resource], rooms[node ^ one, resource])
            differs |= rooms[node >> one, resource] ^ most
            rooms[node >> one, resource] = most
        node >>= one
