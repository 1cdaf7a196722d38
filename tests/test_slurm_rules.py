"""`machine`, on made-up output in Slurm's formats. benchmarks/slurm_rules.sh uses a real Slurm."""

import io
import os
import random
import re
import tomllib
from pathlib import Path

import pytest

from sched_theory.model.machines import load_machine
from sched_theory.model.slurm import machine_file, sources
from sched_theory.model.slurm.outputs import SlurmFacts
from sched_theory.model.slurm.values import gpus, hosts

EXAMPLE = Path(__file__).parents[1] / "examples" / "slurm.txt"


def partition(name="cpu", **settings):
    usual = {
        "AllowGroups": "ALL",
        "AllowAccounts": "ALL",
        "AllowQos": "ALL",
        "QoS": "N/A",
        "MaxNodes": "UNLIMITED",
        "MaxTime": "1-00:00:00",
        "MinNodes": 0,
        "Nodes": "n[1-4]",
        "PriorityTier": 1,
        "PreemptMode": "OFF",
        "State": "UP",
        "TotalCPUs": 128,
        "TotalNodes": 4,
        "MaxMemPerNode": "UNLIMITED",
        "TRES": "cpu=128,mem=500G,node=4",
    }
    lines = (f"   {key}={value}\n" for key, value in (usual | settings).items())
    return f"PartitionName={name}\n{''.join(lines)}\n"


def nodes(
    numbers=(1, 2, 3, 4), cpus=32, cores=16, threads=1, memory=128000, gres="(null)", more=""
):
    return "".join(
        f"NodeName=n{n} Arch=x86_64 CoresPerSocket={cores} CPUAlloc=0 CPUTot={cpus} Gres={gres} "
        f"OS=Linux 5.14 #1 SMP RealMemory={memory} Sockets=2 {more} ThreadsPerCore={threads} "
        "Partitions=cpu Reason=was CPUTot=1 [root@2026-01-01]\n"
        for n in numbers
    )


def table(*rows):
    header = list(dict.fromkeys(column for row in rows for column in row))
    cells = [header, *([str(row.get(column, "")) for column in header] for row in rows)]
    return "".join("|".join(line) + "\n" for line in cells)


def qos(**rows):
    return table(*({"Name": name, "Flags": ""} | row for name, row in rows.items()))


def association(account="physics", **cells):
    return table({"Account": account, "User": "ada", "QOS": "normal"} | cells)


def config(**settings):
    return "".join(f"{name:23} = {value}\n" for name, value in settings.items())


def written(*outputs, account=None, **known):
    seen = SlurmFacts(user="ada", **known)
    seen.read("$ next\n".join(outputs))
    return machine_file(seen, account)


def queues(*outputs, **known):
    """By label, each with the machine's hardware where it has none of its own."""
    document = tomllib.loads(written(*outputs, **known).text)
    return {
        ":".join(filter(None, (queue["name"], queue.get("qos")))): document | queue
        for queue in document["queue"]
    }


def has(queue, **fields):
    assert {name: queue.get(name) for name in fields} == fields


SINFO = {
    "plain": "PARTITION CPUS MEMORY GRES TIMELIMIT NODES\ncpu* 32 128000 (null) 1-00:00:00 4\n",
    "by state": "PARTITION CPUS MEMORY NODES\ncpu*  32+  128000+  3\ncpu*  32  128000  1\n",
    "-N -l": "Mon Mar 02 09:14:05 2026\nNODELIST NODES PARTITION STATE CPUS S:C:T MEMORY REASON\n"
    + "".join(f"n{n}  1  cpu* down* 32 2:16:1 128000 Not responding\n" for n in range(4)),
    "%all": "AVAIL|CPUS|MEMORY|NODES |PARTITION |PARTITION \n" + "up|32|128000|1 |cpu* |cpu \n" * 4,
    "%C": "PARTITION MEMORY CPUS(A/I/O/T) NODELIST\ncpu* 128000 8/120/0/128 n[1-3],m1\n",
}
DEFAULT_SINFO = (
    "PARTITION AVAIL  TIMELIMIT  NODES  STATE NODELIST\n"
    "cpu*         up      30:00      3   idle n[1-3]\n"
    "cpu*         up      30:00      1  down* n4\n"
    "empty        up   infinite      0    n/a \n"
)
FIXED_WIDTH = """\
      Name     Flags UsageFactor     MaxTRESPU MaxJobsPU
---------- --------- ----------- ------------- ---------
    normal              1.000000 cpu=64,gres/+         3
very_long+              2.000000
$ sacctmgr show assoc
   Account       User                  QOS   Def QOS
---------- ---------- -------------------- ---------
   physics                          normal
   physics        ada normal,very_long_one    normal
"""


@pytest.mark.parametrize(
    "text", [partition(), " ".join(partition().split()), nodes(), *SINFO.values()]
)
def test_one_output_is_enough(text):
    has(
        queues(text)["cpu"],
        cores_per_node=32,
        memory_per_node="128000M",
        max_nodes=4,
        max_cores=128,
    )
    assert "`sacctmgr -P show qos` would tell" in written(text).text


def test_outputs_fill_each_others_gaps_in_any_order():
    outputs = (
        DEFAULT_SINFO,
        SINFO["-N -l"],
        "PARTITION GRES\ncpu* gpu:a100:2(S:0,1)\n",
        DEFAULT_SINFO,
    )
    for order in outputs, outputs[::-1]:
        has(queues(*order)["cpu"], max_nodes=4, max_walltime="30m", gpus_per_node=2, max_gpus=8)


def test_with_no_cores_it_refuses():
    with pytest.raises(ValueError, match=r"cores.*scontrol show partition"):
        written(DEFAULT_SINFO)


def test_the_default_partition_comes_first_and_others_state_what_differs():
    gpu = partition("gpu", Default="YES", TRES="cpu=128,mem=1T,node=4,gres/gpu=16")
    document = tomllib.loads(written(partition(), gpu).text)
    has(document, gpus_per_node=4, memory_per_node="262144M")
    has(document["queue"][0], name="gpu", gpus_per_node=None)
    has(document["queue"][1], gpus_per_node=0, memory_per_node="128000M", cores_per_node=None)


@pytest.mark.parametrize(
    ("node", "cores", "threads", "memory"),
    [
        ({"cpus": 64, "threads": 2}, 32, 2, 128000),
        ({"cpus": 32, "threads": 2}, 32, None, 128000),
        ({"cpus": 64, "threads": 2, "more": "CoreSpecCount=2 MemSpecLimit=8000"}, 30, 2, 120000),
        ({"more": "CPUEfctv=28 CoreSpecCount=4"}, 28, None, 128000),
        ({"more": "CPUSpecList=0-1,16"}, 29, None, 128000),
        ({"memory": 1}, 32, None, None),
    ],
)
def test_a_node_has_what_jobs_can_use(node, cores, threads, memory):
    queue = queues(nodes(**node))["cpu"]
    has(
        queue,
        cores_per_node=cores,
        threads_per_core=threads,
        memory_per_node=memory and f"{memory}M",
    )


@pytest.mark.parametrize(
    ("outputs", "fields"),
    [
        ([partition(MaxMemPerCPU=1000)], {"memory_per_node": "32000M"}),
        ([partition(), config(MaxMemPerNode=9000)], {"memory_per_node": "9000M"}),
        ([partition(MaxMemPerNode=500), config(MaxMemPerCPU=1)], {"memory_per_node": "500M"}),
        ([partition(MaxCPUsPerNode=8)], {"cores_per_node": 8, "max_cores": 32}),
        ([partition(MinNodes=2, MaxNodes=3)], {"min_nodes": 2, "max_nodes": 3}),
        ([partition(MaxTime="UNLIMITED")], {"max_walltime": "unlimited"}),
        ([partition(MaxTime="2-00:01:00")], {"max_walltime": "2881m"}),
        ([partition(OverSubscribe="EXCLUSIVE")], {"whole_nodes": True}),
        ([partition(OverSubscribe="NO", Exclusive="NODE")], {"whole_nodes": True}),
        ([partition(), config(SelectType="select/linear")], {"whole_nodes": True}),
        (
            [partition(), config(MaxArraySize=900, SchedulerParameters="x,max_array_tasks=50")],
            {"max_array": 50},
        ),
    ],
)
def test_a_setting(outputs, fields):
    has(queues(*outputs)["cpu"], **fields)


@pytest.mark.parametrize(
    ("odd_one", "cores", "memory", "count"),
    [
        ({"memory": 127000}, 32, "127000M", 4),
        ({"cpus": 4, "cores": 2}, 32, "128000M", 3),
        ({"cpus": 64, "cores": 32, "gres": "gpu:4"}, 32, "128000M", 4),
    ],
)
def test_nodes_that_differ(odd_one, cores, memory, count):
    outputs = partition(), nodes([1, 2, 3]), nodes([4], **odd_one)
    queue = queues(*outputs)["cpu"]
    has(queue, cores_per_node=cores, memory_per_node=memory, max_nodes=count, gpus_per_node=None)
    assert f"{count} of 4 nodes" in written(*outputs).text


def test_one_node_stands_for_its_partition_unless_the_totals_disagree():
    has(queues(partition(), nodes([1], gres="gpu:2"))["cpu"], max_nodes=4, gpus_per_node=2)
    has(queues(partition(), nodes([1], cpus=64))["cpu"], cores_per_node=32)


def test_the_first_to_set_a_limit_decides():
    found = queues(
        partition(QoS="part", MaxNodes=2),
        qos(
            part={"MaxJobsPU": 20},
            normal={"MaxJobsPU": 5, "MaxWall": "3-00:00:00"},
            over={"MaxJobsPU": 30, "Flags": "OverPartQOS", "MaxTRESPU": "node=1"},
            big={"MaxWall": "3-00:00:00", "Flags": "PartitionTimeLimit,PartitionMaxNodes"},
        ),
        association(QOS="big,normal,over", MaxJobs=4, MaxSubmit=50, MaxWall="01:00:00"),
    )
    assert list(found) == ["cpu", "cpu:big", "cpu:over"]
    has(found["cpu"], max_running=20, max_queued=50, max_walltime="24h", max_nodes=2)
    has(found["cpu:over"], max_running=30, max_walltime="1h", max_nodes=1, max_cores=32)
    has(found["cpu:big"], max_walltime="72h", max_nodes=4)


@pytest.mark.parametrize(
    ("limits", "fields"),
    [
        ({"MaxTRES": "cpu=130"}, {"max_nodes": 2, "cores_per_node": 32}),
        ({"MaxTRES": "cpu=16"}, {"max_nodes": 1, "cores_per_node": 8}),
        ({"MaxTRES": "gres/gpu=2"}, {"max_nodes": 1, "gpus_per_node": 2}),
        ({"MaxTRESPerNode": "mem=10G"}, {"max_nodes": 4, "memory_per_node": "10240M"}),
        ({"MaxTRESPU": "cpu=100,gres/gpu:a100=6,gres/gpu:t4=1"}, {"max_cores": 50, "max_gpus": 6}),
        ({"MaxTRESPU": "gres/gpu=0"}, {"gpus_per_node": None, "max_gpus": None}),
        ({"GrpTRES": "cpu=9999"}, {"max_cores": 128}),
        ({"GrpTRES": "cpu=50", "Flags": "Relative"}, {"max_cores": 64}),
        ({"MinTRES": "cpu=65"}, {"min_nodes": 2}),
    ],
)
def test_limits_on_resources(limits, fields):
    hardware = nodes(cpus=64, threads=2, gres="gpu:a100:4")
    has(queues(partition(), hardware, qos(normal=limits))["cpu"], **fields)


def test_a_limit_with_no_field_is_a_comment():
    text = written(partition(), qos(normal={"MinTRES": "gres/gpu=1", "MaxTRESPU": "mem=1G"})).text
    assert "min_gpus = 1" in text
    assert "at most mem=1024M" in text


def test_shared_limits_of_all_the_accounts_above_hold_if_they_are_enforced():
    outputs = (
        partition(),
        association("lab", GrpTRES="cpu=100"),
        association("lab", User="", ParentName="physics"),
        association(User="", ParentName="root", GrpTRES="cpu=40", GrpJobs=7),
    )
    has(queues(*outputs)["cpu"], max_cores=40, max_running=7)
    has(queues(*outputs, config(AccountingStorageEnforce="none"))["cpu"], max_cores=128)
    only_physics = partition("own", AllowAccounts="physics")
    assert "own" in queues(*outputs, only_physics, config(SLURM_VERSION="25.05.1"))
    assert "own" not in queues(*outputs, only_physics, config(SLURM_VERSION="22.05.8"))


def test_cells_that_are_cut_short_are_not_misread():
    found = queues(partition(), FIXED_WIDTH)
    has(found["cpu"], max_cores=64, max_running=3, account="physics")
    has(found["cpu:very_long_one"], charge=2)
    assert "sacctmgr -P" in written(partition(), FIXED_WIDTH).notes[0]


@pytest.mark.parametrize(
    ("settings", "why"),
    [
        ({"State": "DRAIN"}, "drain"),
        ({"AllowAccounts": "chemistry"}, "account physics"),
        ({"DenyAccounts": "physics"}, "account physics"),
        ({"AllowGroups": "staff"}, "groups staff"),
        ({"AllowQos": "high"}, "QOS"),
        ({"DenyQos": "normal"}, "QOS"),
        ({"RootOnly": "YES"}, "root"),
        ({"ReqResv": "YES"}, "reservation"),
        ({"TotalNodes": 0}, "no nodes"),
        ({"QoS": "closed"}, "max_queued 0"),
        ({"MinNodes": 9}, "9 nodes"),
    ],
)
def test_a_partition_is_left_out(settings, why):
    others = partition(), association(), qos(closed={"MaxSubmitPU": 0})
    file = written(partition("other", **settings), *others, groups={"users"})
    assert [queue.name for queue in file.machine.queues] == ["cpu"]
    assert re.search(f"# other.* is left out: .*{why}", file.text)


def test_with_no_partition_to_use_it_refuses():
    with pytest.raises(ValueError, match=r"no partition that you may use.*its state is down"):
        written(partition(State="DOWN"))


def test_the_account():
    two = partition(), association(), association("bio", MaxJobs=3)
    default = "User|Def Acct|Admin\nada|bio|None\n"
    has(queues(*two)["cpu"], account=None, needs_account=True)
    has(queues(*two, default)["cpu"], account="bio", needs_account=None, max_running=3)
    has(queues(*two, default, account="physics")["cpu"], account="physics", max_running=None)
    barred = association("bio", MaxSubmit=0)
    has(queues(*two, barred, default)["cpu"], account="physics", needs_account=True)
    with pytest.raises(ValueError, match="no account 'art': use physics, bio"):
        written(*two, account="art")


def test_an_association_may_be_of_one_partition_or_another_cluster():
    found = queues(
        partition(),
        partition("other"),
        config(ClusterName="maple"),
        association(Cluster="maple", Partition="cpu", MaxJobs=2),
        association(Cluster="oak"),
    )
    assert list(found) == ["cpu"]
    has(found["cpu"], max_running=2)


@pytest.mark.parametrize(
    ("flags", "billing", "charge"),
    [
        ("", 0, 32 + 31.25 + 40),
        ("CALCULATE_RUNNING,MAX_TRES", 0, 40),
        ("MAX_TRES_GRES", 0, 72),
        (None, 412, 103.25),
        (None, 160, 40),
        (None, 288, 72),
    ],
)
def test_the_charge(flags, billing, charge):
    found = queues(
        partition(
            TRESBillingWeights="CPU=1.0,Mem=0.25G,GRES/gpu=10",
            TRES=f"cpu=128,mem=500G,node=4,billing={billing},gres/gpu=16",
        ),
        "" if flags is None else config(PriorityFlags=flags),
        qos(normal={"UsageFactor": "2.000000"}),
    )
    assert found["cpu"]["charge"] == pytest.approx(2 * charge / 32, rel=1e-3)


def test_with_no_weights_each_thread_is_billed():
    has(queues(nodes(cpus=64, threads=2))["cpu"], charge=2)
    has(queues(nodes())["cpu"], charge=None)


def test_the_wait_counts_an_array_once_and_needs_five_jobs():
    def job(name, minute):
        start = f"2026-03-02T10:{minute:02}:00" if minute else "Unknown"
        return f"{name}|cpu|2026-03-02T10:00:00|{start}\n"

    jobs = "JobID|Partition|Eligible|Start\n" + "".join(job(f"9_{n}", 59 - n) for n in range(30))
    jobs += job(1, 5) + job(2, 25) + job(3, 40) + job(4, 0) + job("3.batch", 40)
    has(queues(partition(), jobs)["cpu"], wait=None)
    has(queues(partition(), jobs + job(5, 1))["cpu"], wait="25m")


LOW = partition("low", PreemptMode="REQUEUE")
HIGH = partition("high", PreemptMode="REQUEUE", PriorityTier=5)
BY_QOS = config(PreemptType="preempt/qos", PreemptMode="REQUEUE")


@pytest.mark.parametrize(
    ("outputs", "preemptible"),
    [
        ([LOW, HIGH, config(PreemptType="preempt/partition_prio")], ["low"]),
        ([LOW, HIGH], ["low"]),
        ([LOW, HIGH, config(PreemptType="(null)")], []),
        ([LOW, HIGH.replace("n[1-4]", "n[5-8]")], []),
        ([LOW.replace("REQUEUE", "GANG,SUSPEND"), HIGH], []),
        ([LOW, LOW.replace("=low", "=other")], []),
        ([LOW, LOW.replace("=low", "=scavenger")], ["scavenger"]),
        ([LOW, partition()], ["low"]),
        (
            [LOW, BY_QOS, qos(normal={"Preempt": "idle"}, idle={}), association(QOS="normal,idle")],
            ["low:idle"],
        ),
        ([LOW, HIGH, BY_QOS, qos(normal={"Preempt": ""})], []),
    ],
)
def test_preemption(outputs, preemptible):
    assert [
        name for name, queue in queues(*outputs).items() if queue.get("preemptible")
    ] == preemptible


def test_special_queues_are_for_production_only_if_there_are_no_others():
    def production(*outputs):
        return [queue.label for queue in written(*outputs).machine.queues if queue.production]

    special = [partition(name) for name in ("debug", "gpu-test", "interactive", "dev_q")]
    doubtful = partition("own", AllowAccounts="bio"), partition("long", AllowQos="long")
    assert production(*special, *doubtful, partition("latest")) == ["latest"]
    assert production(*special, *doubtful) == ["own", "long:long"]
    assert production(partition("debug")) == ["debug"]
    assert production(partition("scavenge", PreemptMode="CANCEL")) == ["scavenge"]


def test_text_from_slurm_stays_text():
    name = 'a"\\b\x7f\x1b]'
    file = written(partition(), partition('x"]\x08'), config(ClusterName=name))
    assert file.machine.name == 'a"\\b??]'
    assert file.text.replace("\n", "").isprintable()
    assert len(file.machine.queues) == 1


def test_lists():
    assert hosts("r[1-2]n[09-10],x") == {"r1n09", "r1n10", "r2n09", "r2n10", "x"}
    assert gpus("gpu:a100:2(S:0,1),gpu:1g.5gb:7,shard:64,gpu")["gres/gpu"] == 10
    with pytest.raises(ValueError, match="over 200,000 nodes"):
        hosts("n[1-999999999]")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_saved_output_from_windows_in_a_folder_or_a_pipe(encoding, cli, tmp_path, monkeypatch):
    data = EXAMPLE.read_text().replace("\n", "\r\n").encode(encoding)
    (tmp_path / "paste").write_bytes(data)
    (tmp_path / "failed").touch()
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(data)))
    assert cli("machine", tmp_path) == cli("machine", "-") == cli("machine", EXAMPLE)


def test_out_destroys_nothing(cli, tmp_path):
    out, saved = tmp_path / "cluster.toml", tmp_path / "saved.txt"
    saved.write_text(partition())
    for _ in range(2):
        assert cli("machine", tmp_path, "--out", out)[0] == 0
    assert load_machine(out).cores_per_node == 32
    out.write_text("# mine")
    assert "other content" in cli("machine", saved, "--out", out)[2]
    (tmp_path / "link.toml").symlink_to(saved)
    assert "is the input" in cli("machine", saved, "--out", tmp_path / "link.toml")[2]
    assert (out.read_text(), saved.read_text()) == ("# mine", partition())


def test_bad_files_are_refused(cli, tmp_path):
    (tmp_path / "notes").write_text("hello")
    with (tmp_path / "huge").open("wb") as huge:
        huge.truncate(2**30)
    for name, cause in ("notes", "no plain output"), ("huge", "32 MiB"), ("absent", "cannot read"):
        status, _, error = cli("machine", tmp_path / name)
        assert (status, cause in error) == (2, True)


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Puts a shell script on a PATH that has nothing else."""
    usual = os.environ["PATH"]
    monkeypatch.setenv("PATH", str(tmp_path))

    def write(name, script):
        (tmp_path / name).write_text(f"#!/bin/sh\nPATH='{usual}'\n{script}\n")
        (tmp_path / name).chmod(0o755)

    return write


def test_asking_needs_only_partitions(cli, install, monkeypatch):
    assert "not on PATH" in cli("machine")[2]
    install("scontrol", "echo 'Unable to contact slurm controller' >&2; exit 1")
    assert "Unable to contact" in cli("machine")[2]
    install("sinfo", f"[ -z \"$SINFO_PARTITION$SLURM_TIME_FORMAT\" ] && echo '{SINFO['plain']}'")
    install("sacct", "exec sleep 30")
    monkeypatch.setenv("SINFO_PARTITION", "other")
    monkeypatch.setenv("SLURM_TIME_FORMAT", "relative")
    monkeypatch.setattr(sources, "TIME_OUT", 1)
    status, out, _ = cli("machine")
    assert (status, tomllib.loads(out)["cores_per_node"]) == (0, 32)
    assert "`sacct` failed: no answer in 1 s" in out
    assert "`sacctmgr show qos` failed" in out


def test_asking_with_accounting(cli, install):
    install(
        "scontrol", f"case $* in *partition) echo '{partition()}';; *node) echo '{nodes()}';; esac"
    )
    rows = "Account|User|QOS|MaxJobs\nphysics|$(id -un)|normal|6"
    install("sacctmgr", f'case $* in *assoc*) echo "{rows}";; esac')
    document = tomllib.loads(cli("machine")[1])
    assert (document["account"], document["queue"][0]["max_running"]) == ("physics", 6)


def test_damaged_output_gives_a_file_or_a_value_error():
    rng = random.Random(0)
    limits = dict.fromkeys(("MaxTRES", "MinTRES", "GrpTRES"), "cpu=64,mem=9G,node=2,gres/gpu=2")
    texts = [
        EXAMPLE.read_text(),
        partition() + nodes([1, 2], gres="gpu:2") + qos(normal=limits) + BY_QOS,
        nodes(more="CPUSpecList=0-1 CoreSpecCount=0") + FIXED_WIDTH,
        *(text + DEFAULT_SINFO for text in SINFO.values()),
    ]
    odd = [
        "",
        "0",
        "-1",
        "1",
        "0.5",
        "9" * 12,
        "9" * 5000,
        "²",
        "nan",
        "+",
        "|",
        "\n",
        "[",
        '"',
        "9P",
    ]
    for _ in range(25 * int(os.environ.get("EXAMPLES", 40))):
        words = re.split(r"([\s=|,:]+)", "".join(rng.sample(texts, rng.randint(1, 2))))
        for _ in range(rng.choice([1, 3, 10, 40])):
            words[rng.randrange(len(words))] = rng.choice(odd if rng.random() < 0.7 else words)
        try:
            written("".join(words)).summary()
        except ValueError as error:
            assert re.search(
                "does not tell|that you may use|holds over|: give a|is no account", str(error)
            )
