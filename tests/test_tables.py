import re
from datetime import UTC, datetime

import pytest

import sched_theory as st

SPRING = "start,end\n2024-03-10 01:59:00,2024-03-10 03:00:30\n"
AUTUMN = "start,end\n2024-10-27 02:59:00,2024-10-27 02:00:30\n"


@pytest.fixture
def read(tmp_path):
    def write_and_read(text, **options):
        path = tmp_path / "log.txt"
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return st.read_log(path, **options)

    return write_and_read


@pytest.mark.parametrize(
    "text",
    [
        "90\n7.5\n3600\n",
        "# pilot\n90\n\n7.5  # quick\r\n3600",
        "90, 7.5, 3600\n",
        "90 7.5 3600",
        "1m30s\n7.5s\n01:00:00\n",
        "90\n7,5\n3600\n",
        "anything\n90\n7.5\n3600\n",
        "runtime\n90\n7,5\n3600\n",
        "id,size,runtime\n1,5,90\n2,5,7.5\n3,5,3600\n",
        "\ufeffID\tRun Time\r\n1\t90\r\n\r\n2\t7.5\r\n3\t3600\r\n",
        "Pilot of 3 May;;\n;;\nid;Duration (s);note\n1;90;a, b\n2;7,5;\n;;\n3;3.600,0;\n",
        "Run times\nExported,2024\n\nid,runtime_min\n1,1.5\n2,0.125\n3,60\n",
        'name,elapsed\n"a,\nb",90\nc,7.5\nname,elapsed\nd,"3,600.0"\n',
        "time,wallTimeMs\n1700000000,90000\n1700000001,7500\n1700000002,3600000\n",
        "tâche,runtime\né,90\nè,7.5\nà,3600\n".encode("cp1252"),
    ],
)
def test_the_same_times_however_they_are_saved(read, text):
    assert read(text).durations.tolist() == [90, 7.5, 3600]


def test_rows_with_no_time_are_counted(read):
    log = read("id,runtime\n1,5\n2,\n3,NA\n")
    assert log.durations.tolist() == [5]
    assert "2 skipped" in repr(log)


def test_options_settle_what_the_file_does_not(read):
    assert read("a,B\n1,2\n", column="b").durations.tolist() == [2]
    assert read("id;runtime\n1;1,250\n", decimal=",").durations.tolist() == [1.25]
    assert read("id;runtime\n1;1,250\n", decimal=".").durations.tolist() == [1250]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no run times"),
        ("id,runtime\n", "no run times"),
        ("a,b\n1,2\n", "'a', 'b' with column="),
        ("day,size\n1,2\n", "'day', 'size' with column="),
        ("duration,realtime\n1,2\n", "'duration', 'realtime'"),
        ("runtime\n5\n-2\n", "line 3.*-2"),
        ("5\nnan\n", "line 2.*nan"),
        ("5\ninf\n", "line 2.*inf"),
        ("runtime\n5\nfast\n", "line 3.*'fast'"),
        ("runtime\n1:30\n", "hours:minutes"),
        ("id;runtime\n1;1,250\n", "'1,250'.*--decimal"),
        ("1,20\n2,30\n", "two columns"),
        ("id,runtime\n1,7,5,3,1\n", "line 2 has more cells"),
        ("id,runtime\n1,7,5\n", "line 2 has more cells"),
        ("start,end\n1.7E+09,1.70001E+09\n", "what a spreadsheet shows"),
        ("start,end\n59:00.0,00:30.0\n", "what a spreadsheet shows"),
        ("runtime\n5\n".encode("utf-16"), "UTF-8"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


def test_a_real_table(shared_logs):
    durations = st.read_log(shared_logs / "galaxy-stringtie.csv").durations
    assert (len(durations), durations.sum()) == (8967, 3459969)


@pytest.mark.parametrize(
    "text",
    [
        "id,Elapsed (h)\n1,0.025\n2,1\n",
        "id,minutes_elapsed\n1,1.5\n2,60\n",
        "id,runtime\n,min\n1,1.5\n2,60\n",
        "id,Duration (mm:ss)\n1,1:30\n2,60:00\n",
        "# run times in minutes\n1.5\n60\n",
        "id runtime\n1   90\n2 3600\n",
        "id,total_runtime_s,cpu_runtime_s\n1,90,1\n2,3600,1\n",
        "sep=;\nid;Dauer\n1;90\n2;3 600,0\nSumme;3690\n",
        "Runtime report\nExported:,2024-01-31\n\nid,runtime\n1,90\n2,3600\nTotal,3690\n",
        "```\n| id | runtime |\n|----|----|\n| 1 | 90 |\n| 2 | 1h |\n```\n",
        'name,runtime\n5" disk,90\n3" disk,3600\n',
        'id, name, runtime\n1, "a, b", 90\n2, "c", 3600\n',
        "id,runtime\r#1,90\r#2,3600\r",
        "id,runtime\n1,0 days 00:01:30\n#2,5\n3,0-01:00:00\n",
        "start,end,time\n0,90,89\n10,3610,3598\n",
        "start_min,end_min\n0,1.5\n1,61\n",
        "start,end\n1700000000000,1700000090000\n1700000000000,1700003600000\n",
        "start,end,duration\n1700000000,1700000090,90000\n1700000000,1700003600,3600000\n",
        "start,end\n23:59:00,00:00:30\n23:30:00,00:30:00\n",
        "id,runtime\n1,PT1M30S\n2,NaN\n3,PT1H\n",
        "name,runtime,result\nsum,90,0\nmean,3600,17\n",
        "start,end\n20240101100000,20240101100130\n20240101100000,20240101110000\n",
        "start,end\n11:59:00 AM,12:00:30 PM\n12:30:00 PM,1:30:00 PM\n",
        "date,start,end\n2024-01-01,23:59:00,00:00:30\n2024-01-05,10:00,11:00\n",
        "start date,start time,end date,end time\n"
        "31.01.2024,23:59:00,01.02.2024,00:00:30\n01.02.2024,10:00,01.02.2024,11:00\n",
        "id\truntime_ms\n#REF!\t90.000\n2\t3.600.000\n",
        "Nr;Laufzeit in Minuten\n1;1,5\n2;60\n",
        ",0\n0,90.0\n1,3600.0\n",
        "   n  runtime\n0  5     90.0\n1  7   3600.0\n",
        "id,runtime\n1,90\n2,<NA>\n3,3600\n",
        "runtime\n90\nnan\n3600\n",
        '"runtime" "name"\n"4" 90 "a b"\n"9" 3600 "c"\n',
        '"x"\n"1" 90\n"2" 3600\n',
        "n\truntime\n1\t5\t90\n2\t7\t3600\n",
        '"start" "end"\n"2024-01-01 10:00" "2024-01-01 10:01:30"\n'
        '"2024-01-01 10:00" "2024-01-01 11:00"\n',
        "task,runtime,unit\na,1.5,min\nb,1,h\n",
        "# times in minutes\ntask,runtime\na,1.5\nb,60\n",
        "task,elapsedms\na,90000\nb,3600000\n",
        "runtime,timeout\n90,7200\n3600,1\n",
        "runtime,result,error\n90,0.5,1e-3\n3600,0.7,inf\n",
        "walltime,start,end\n2:00:00,1700000000,1700000090\n2:00:00,1700000000,1700003600\n",
        "chromosome,start,end,runtime\n1,5000,900000,90\n2,100,700000,3600\n",
    ],
)
def test_more_ways_to_save_a_table(read, text):
    assert read(text).durations.tolist() == pytest.approx([90, 3600])


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%dT%H:%M:%S",
        "%Y-%m-%d %H:%M:%S.%f",
        "%Y-%m-%d %H:%M:%S,000",
        "%Y-%m-%dT%H:%M:%SZ",
        "%Y-%m-%dT%H:%M:%S+00:00",
        "%Y-%m-%d %H:%M +0000",
        "%Y/%m/%d %H:%M",
        "%Y%m%dT%H%M%S",
        "%d.%m.%Y %H:%M:%S",
        "%d/%m/%y %H:%M",
        "%m/%d/%Y %I:%M:%S %p",
        "%d-%b-%y %H:%M:%S",
        "%d %B %Y %H:%M",
        "%b %d, %Y %I:%M %p",
        "%a %b %d %H:%M:%S UTC %Y",
    ],
)
def test_dates_however_they_are_spelled(read, spelling):
    start, end = datetime(2024, 1, 31, 23, 50, tzinfo=UTC), datetime(2024, 2, 1, 13, 5, tzinfo=UTC)
    log = read(f"Started At;Finished At\n{start:{spelling}};{end:{spelling}}\n")
    assert (log.start[0], log.end[0]) == (start.timestamp(), end.timestamp())


def test_zones_count(read):
    log = read("start,end\n2024-03-31T01:30:00+01:00,2024-03-31T03:30:00+02:00\n")
    assert log.durations.tolist() == [3600]
    log = read("start,end\nSun Mar 31 01:30:00 CET 2024,Sun Mar 31 03:30:00 CEST 2024\n")
    assert log.durations.tolist() == [3600]


@pytest.mark.parametrize(
    ("text", "option", "settled", "seconds"),
    [
        ("id,runtime\n1,1:30\n", "--clock", {"clock": "h:m"}, 5400),
        ("id,runtime\n1,1:30\n", "--clock", {"clock": "m:s"}, 90),
        ("start,end\n1/2/24 0:00,2/2/24 0:00\n", "--dates", {"dates": "day-first"}, 86400),
        ("start,end\n1/2/24 0:00,2/2/24 0:00\n", "--dates", {"dates": "month-first"}, 31 * 86400),
        ("start,end\n45352.25,45352.5\n", "--stamp-unit", {"stamp_unit": "d"}, 21600),
        ("id;runtime\n1;1.250\n2;50\n", "--decimal", {"decimal": ","}, 1300),
        ("runtime,status\n5,1\n7,0\n", "--success", {"success": "1"}, 5),
        ("id,time\n1,2000000000\n", "--unit", {"unit": "ns"}, 2),
        ("runtime,status\n5,converged\n7,failed\n", "--success", {"success": "*"}, 5),
        ("runtime,state\n5,ground\n7,excited\n", "--success", {"success": "*"}, 12),
        ("id,walltime\n1,1:00:00\n2,1:00:00\n", "limits.*--column", {"column": "walltime"}, 7200),
        ("id,time\n" + "".join(f"a,{t}\n" for t in range(7)), "rise", {"column": "time"}, 21),
        ("start,end,time\n0,1000,5\n1000,2000,6\n", "--column", {"column": "time"}, 11),
        ("start,end,time\n0,1000,5\n1000,2000,6\n", "'end-start'", {"column": "end-start"}, 2000),
        ("start,end,runtime\n1700000000,1700000012,9000\n", "--unit", {"unit": "ms"}, 9),
        ("id,runtime (ticks)\n1,500\n", "--unit", {"unit": "ms"}, 0.5),
        (SPRING, "--timezone", {"timezone": "America/New_York"}, 90),
        (SPRING, "--timezone", {"timezone": "UTC"}, 3690),
        (AUTUMN, "--timezone", {"timezone": "Europe/Paris"}, 90),
        ("a,5,6\n" * 2 + "b,,\n", "--column", {"column": 3}, 12),
    ],
)
def test_an_ambiguity_names_the_option_that_settles_it(read, text, option, settled, seconds):
    with pytest.raises(ValueError, match=option):
        read(text)
    assert read(text, **settled).durations.sum() == pytest.approx(seconds)


def test_unclear_dates_do_not_cost_the_run_times(read):
    log = read("start,end,runtime\n1/2/24 0:00,2/2/24 0:00,86400\n")
    assert (log.durations.tolist(), log.start) == ([86400], None)
    assert "--dates" in repr(log)


@pytest.mark.parametrize(
    "text",
    [
        "runtime,State\n1,Done\n2,TIMEOUT\n3,error\n,pending\n",
        "runtime,exit_code\n1,0\n2,143\n3,1\n",
        "runtime,censored,failed\n1,false,0\n2,TRUE,0\n3,false,1\n",
        "runtime,state\n1,CD\n2,TO\n3,F\n",
        "runtime,status,returncode\n1,done,0\n2,done,-15\n3,done,1\n",
        "runtime,ExitCode\n1,0:0\n2,0:15\n3,1:0\n",
        "runtime,result\n1,success\n2,\n3,failure\n",
        "runtime,timeout,error\n1,False,\n2,True,\n3,False,KeyError\n",
        "runtime,finished\n1,True\n2,\n3,False\n",
        "start,end,status\n0,1,ok\n1,,running\n0,3,failed\n",
    ],
)
def test_outcomes_are_told_apart(read, text):
    log = read(text)
    assert [log.durations.tolist(), log.censored.tolist(), log.failed.tolist()] == [[1], [2], [3]]


def test_stages_workers_and_pipelines(read):
    text = "pipeline_id,stage,worker,start,end\np,gen,w,0,1\nq,gen,x,0,2\np,sim,x,2,9\n"
    log = read(text)
    assert (log.kinds, log.kind.tolist()) == (("gen", "sim"), [0, 0, 1])
    assert (log.pipeline.tolist(), log.worker.tolist()) == ([0, 1, 0], [0, 1, 1])
    for chosen in log.select("G*"), read(text, name="gen"):
        assert (chosen.end.tolist(), chosen.skipped) == ([1, 2], {"another name": 1})
    with pytest.raises(ValueError, match="'reco': choose from 'gen', 'sim'"):
        read(text, name="reco")


def test_very_different_kinds_are_shown(read):
    def text(factor):
        rows = (f"a_{i},{10 + i % 5}\nb_{i},{factor * (10 + i % 5)}\n" for i in range(50))
        return "name,runtime\n" + "".join(rows)

    assert not read(text(2)).is_mixed
    assert re.search(r"mixes very different.*\n +b +50 +4m", repr(read(text(20))), re.S)


def test_a_number_that_stops_short_is_cut_off(read):
    log = read("id,runtime\n" + "1,12.50\n" * 6 + "2,1")
    assert (log.durations.tolist(), log.skipped) == ([12.5] * 6, {"last line cut off": 1})
    assert read("120\n300\n450\n200\n610\n95").durations[-1] == 95
    rows = "id,runtime\n" + "1,950\n2,1200\n" * 20
    assert read(rows + "3,12").skipped == read(rows + "3,120\0\0").skipped == log.skipped
    assert read(rows + "3,120").durations[-1] == 120


def test_a_change_of_the_clocks_is_settled_by_the_log_where_it_can_be(read):
    log = read(SPRING.replace("end", "end,runtime").replace(":30", ":30,90"))
    assert (log.end - log.start).tolist() == [90]
    in_the_skipped_hour = "2024-03-10 02:30:00,2024-03-10 02:31:00\n"
    for in_utc in SPRING + in_the_skipped_hour, SPRING.replace("start", "start_utc"):
        assert read(in_utc).durations[0] == 3690
    with pytest.raises(ValueError, match="line 3 has a time that US/Eastern skipped"):
        read(SPRING + in_the_skipped_hour, timezone="US/Eastern")
    with pytest.raises(ValueError, match="unknown time zone 'Mars'"):
        read(SPRING, timezone="Mars")


def test_starts_to_the_minute_do_not_make_seconds_minutes(read):
    rows = (
        f"{1700000040 + t // 60 * 60},{1700000040 + (t + 1) // 60 * 60},1\n" for t in range(200)
    )
    assert read("start,end,runtime\n" + "".join(rows)).durations.max() == 1


def test_a_task_with_no_end_does_not_run_on_into_a_later_run(read):
    log = read("start,end\n0,\n0,50\n300000,300060\n")
    assert log.censored.tolist() == [50]
