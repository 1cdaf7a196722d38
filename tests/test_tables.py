import pytest

import sched_theory as st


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
        ("duration,realtime\n1,2\n", "'duration', 'realtime'"),
        ("runtime\n5\n-2\n", "line 3.*-2"),
        ("5\nnan\n", "line 2.*nan"),
        ("5\ninf\n", "line 2.*inf"),
        ("runtime\n5\nfast\n", "line 3.*'fast'"),
        ("runtime\n1:30\n", "hours:minutes"),
        ("id;runtime\n1;1,250\n", "'1,250'.*--decimal"),
        ("1,20\n2,30\n", "two columns"),
        ("id,runtime\n1,7,5\n", "line 2 has more cells"),
        ("runtime\n5\n".encode("utf-16"), "UTF-8"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


def test_a_real_table(shared_logs):
    durations = st.read_log(shared_logs / "galaxy-stringtie.csv").durations
    assert (len(durations), durations.sum()) == (8967, 3459969)
