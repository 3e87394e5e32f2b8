"""`astromesh-adk batch`."""

import csv
import io
import json
import os
import pty
import random
import signal
import subprocess
import sys
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from astromesh_adk import ConfigurationError, PendingCall, RunResult
from astromesh_adk._batch.files.reading import read_table
from astromesh_adk.cli import main
from astromesh_adk.testing import fake_agents
from tests.batches.gateways import billed, by_query, queries_of, refuse
from tests.support.server import echo, hang

CLEAN = 'id,query,name\n1,"Hello, you",Muñoz\n2,"Two\n""lines""",Zoë\n'
ASKED = [("Hello, you", {"name": "Muñoz"}), ('Two\n"lines"', {"name": "Zoë"})]
COMMAND = [sys.executable, "-m", "astromesh_adk", "batch", "echo", "in.csv", "--output", "out.csv"]


@pytest.fixture
def server(serve, tmp_path, monkeypatch):
    server = serve(billed(0.25))
    monkeypatch.setenv("ASTROMESH_URL", server.url)
    monkeypatch.chdir(tmp_path)
    return server


@pytest.fixture
def batch(server, tmp_path, capsys):
    """Runs the command on a file with that content, and returns its standard error."""

    def batch(content, *flags, file="in.csv", output="out.csv", agent="echo", status=0):
        (tmp_path / file).write_bytes(content if isinstance(content, bytes) else content.encode())
        ended = main(["batch", agent, file, "--output", output, "--concurrency", "1", *flags])
        shown = capsys.readouterr()
        assert ended == status, shown.err
        assert shown.out == ""
        return shown.err

    return batch


def written(name="out.csv", delimiter=","):
    with open(name, encoding="utf-8-sig", newline="") as file:
        if name.endswith(".jsonl"):
            return list(map(json.loads, file))
        return list(csv.DictReader(file, delimiter=delimiter))


def asked(server):
    return [(request.json["query"], request.json.get("context")) for request in server.requests]


def test_the_output_keeps_the_rows_and_their_order_and_adds_the_outcome(batch, server):
    def slow(peer):
        time.sleep(0.2)
        billed(0.25)(peer)

    server.handler = by_query(billed(0.25), first=slow, bad=refuse(500, "Broke"))
    summary = batch("ID,Query\n7,first\n8,bad\n9,\n10,last\n", "--concurrency=4", status=1)
    first, bad, empty, last = written()
    usage = {"tokens_in": "100", "tokens_out": "20", "cost": "0.25", "error": ""}
    assert first == {"ID": "7", "Query": "first", "answer": "first"} | usage
    assert (bad["answer"], bad["cost"]) == ("", "")
    assert "500: Broke" in bad["error"]
    assert empty["error"] == "This item has no query"
    assert last["answer"] == "last"
    assert "2 of 4 rows answered, 2 failed · 240 tokens · cost 0.500000" in summary


def test_it_resumes_and_sends_a_failed_row_again_only_if_asked(batch, server):
    server.handler = by_query(b=refuse(500))
    batch("query\na\nb\n", status=1)
    server.handler = echo
    assert "--resend" in batch("query\nc\nb\na\n", status=1)
    assert "Resuming from out.csv.checkpoint" in batch("query\nc\nb\na\n", "--resend")
    assert [row["answer"] for row in written()] == ["c", "b", "a"]
    assert queries_of(server) == ["a", "b", "c", "b"]


def test_a_small_cost_is_written_out_and_a_note_is_a_sentence_of_its_own(batch):
    with fake_agents({"echo": lambda call: RunResult("ok", cost=2.7e-05 / int(call.query))}):
        for _ in range(2):
            batch("query\n1\n0\n", status=1)
    cheap, failed = written()
    assert cheap["cost"] == "0.000027"
    assert "ZeroDivisionError. This is from the checkpoint" in failed["error"]


def test_a_budget_and_named_columns(batch, server):
    content = "Ticket,Text,Thread,id\n1,a,x,7\n2,b,x,7\n3,c,x,7\n"
    flags = "--query-column=text", "--id-column=ticket", "--session-column=thread"
    assert "budget" in batch(content, *flags, "--max-cost=0.5", "--context=lang=es", status=1)
    assert asked(server) == [(query, {"lang": "es", "id": "7"}) for query in "ab"]
    assert {request.session_id for request in server.requests} == {"x"}


def test_json_lines_keep_their_values(batch, server):
    rows = [{"id": 1, "QUERY": "a\u2028b", "tags": ["x"], "answer": "expected"}, {"QUERY": "=1"}]
    content = "\ufeff" + "\r\n\r\n".join(json.dumps(row, ensure_ascii=False) for row in rows)
    batch(f"```json\n{content}\n```", file="in.jsonl", output="out.jsonl")
    usage = {"tokens_in": 100, "tokens_out": 20, "cost": 0.25, "error": None}
    assert written("out.jsonl") == [row | {"answer_2": row["QUERY"]} | usage for row in rows]
    assert asked(server)[0] == ("a\u2028b", {"tags": ["x"], "answer": "expected"})


def test_typed_output_gets_columns_of_its_own(batch, tmp_path):
    (tmp_path / "typed.py").write_text(
        "import dataclasses\nfrom astromesh_adk import Agent\n"
        "Score = dataclasses.make_dataclass('Score', [('stars', int), ('tags', list[str])])\n"
        "scorer = Agent('echo', output_type=Score)\n"
    )
    content = '"no JSON"\n' + json.dumps('{"stars": -4, "tags": ["a"]}')
    for output in ("out.csv", "out.jsonl"):
        batch(content, file="in.jsonl", output=output, agent="typed.py:scorer", status=1)
    bad, good = written()
    assert (good["output.stars"], good["output.tags"]) == ("-4", '["a"]')
    assert (bad["answer"], bad["output.stars"], bad["cost"]) == ("no JSON", "", "0.25")
    assert [row["output"] for row in written("out.jsonl")] == [None, {"stars": -4, "tags": ["a"]}]


def test_a_proposed_write_is_in_the_output(batch, node, monkeypatch):
    monkeypatch.setenv("ASTROMESH_URL", node.url)
    queries = ["/say No", '/call shop_refund {"order": 7}']
    batch("\n".join(map(json.dumps, queries)), file="in.jsonl", agent="proposer")
    without, proposed = written()
    assert without["proposals"] == ""
    assert [each["arguments"] for each in json.loads(proposed["proposals"])] == [{"order": 7}]


@pytest.mark.parametrize(
    "result",
    [
        RunResult("Sorry", blocked=True, guardrail={"rule": "topic_filter"}),
        RunResult("Shall I?", pending=PendingCall("refund", {})),
    ],
    ids=["blocked", "pending"],
)
def test_a_refusal_or_a_request_for_approval_is_no_answer(batch, result):
    with fake_agents({"echo": result}) as fake:
        batch("query\nq\n", status=1)
        fake.answers["echo"] = "An answer"
        batch("query\nq\n", status=1)
        assert ("topic_filter" if result.blocked else "refund") in written()[0]["error"]
        batch("query\nq\n", "--resend")
    assert written()[0]["answer"] == "An answer"


@pytest.mark.parametrize(
    "text", ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", "  =1", "\r=1", "\uff1d1", "-1e1+A1"]
)
def test_text_is_never_a_formula(batch, text):
    with fake_agents({"echo": text}):
        batch(json.dumps({"query": "q", text: text}), file="in.jsonl")
    (row,) = written()
    assert row["answer"] == row[f"'{text}"] == f"'{text}"


def test_an_error_does_not_act_on_the_terminal(batch):
    with fake_agents({"echo": ValueError("\x1b[2J")}):
        assert "\\x1b[2J" in batch("query\nq\n", status=1)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.rstrip(),
        'ID;Query;name\n1;Hello, you;Muñoz\n2;"Two\n""lines""";Zoë\n',
        'sep=;\nid;query;name\n1;Hello, you;Muñoz\n2;"Two\n""lines""";Zoë\n',
        'id\tquery\tname\n1\tHello, you\tMuñoz\n2\t"Two\n""lines"""\tZoë\n'.encode("utf-16"),
        ' id , query , name\n1, "Hello, you", Muñoz \n2, "Two\n""lines""", Zoë\n',
        f"Questions for March,,\n,,\n{CLEAN},,\n\n",
        ',id,query,name,,\n,1,"Hello, you",Muñoz,,\n,2,"Two\n""lines""",Zoë\n',
        f"```csv\n{CLEAN}```\n",
    ],
    ids=range(11),
)
def test_files_as_spreadsheets_save_them(batch, server, content):
    batch(content)
    assert asked(server) == ASKED


def test_the_output_opens_in_the_spreadsheet_that_saved_the_input(batch, server, tmp_path):
    batch("query;name\nHola, José;Muñoz\n".encode("cp1252"), "--encoding=cp1252")
    assert (tmp_path / "out.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    assert written(delimiter=";")[0]["answer"] == "Hola, José"


def test_one_column_may_hold_commas_and_long_text(batch, server):
    batch(f"query\nOne, two\n{'x' * 200_000}\n")
    assert queries_of(server) == ["One, two", "x" * 200_000]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (CLEAN.encode("cp1252"), {}, "line 2 is not utf-8"),
        ("id,text\n1,query\n", {}, "no column 'query' in 'id,text'"),
        ("query,Query\na,b\n", {}, "twice"),
        ("id,query\n1,a\n2,b, and c\n", {}, "line 3 has 3 cells"),
        ('id,query\n1,"a\n2,b\n', {}, "line 2 has a quote"),
        ("", {}, "empty"),
        ('{"query": "a"}\n{"query": ', {"file": "in.jsonl"}, "line 2 is not JSON"),
        ("[" * 100_000, {"file": "in.jsonl"}, "line 1 is not JSON"),
        ("[1]", {"file": "in.jsonl"}, "line 1 is neither"),
        ('[\n{"query": "a"}\n]', {"file": "in.jsonl"}, "one object on each line"),
        ("\n", {"file": "in.jsonl"}, "empty"),
        (CLEAN, {"file": "in.xlsx"}, "must be CSV or JSON Lines"),
        (CLEAN, {"output": "out.xlsx"}, "must be CSV or JSON Lines"),
        (CLEAN, {"output": "./in.csv"}, "different files"),
        (CLEAN, {"output": "nowhere/out.csv"}, "folder that exists"),
    ],
    ids=range(15),
)
def test_a_bad_file_is_refused_before_anything_is_sent(batch, server, content, options, message):
    assert message in batch(content, status=1, **options)
    assert server.requests == []
    assert len(os.listdir()) == 1


CELLS = st.text(st.sampled_from("aé ,;\t|\"'\n=\u2028"), max_size=6).map(lambda text: f"<{text}>")


@settings(max_examples=60)
@given(
    rows=st.lists(st.tuples(CELLS, CELLS), max_size=4),
    delimiter=st.sampled_from(",;\t|"),
    newline=st.sampled_from(["\n", "\r\n"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_any_table_reads_back(tmp_path, rows, delimiter, newline, quoting, encoding):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, lineterminator=newline, quoting=quoting)
    writer.writerows([("note", "query"), *rows])
    (path := tmp_path / "in.csv").write_bytes(text.getvalue().encode(encoding))
    assert [tuple(row.values()) for row in read_table(path, "query", None).rows] == rows


@pytest.mark.parametrize(
    ("name", "sample"),
    [("in.csv", CLEAN), ("in.jsonl", '{"id": 1, "query": "é"}\n{"query": "b", "a": [1.5]}\n')],
    ids=["csv", "jsonl"],
)
def test_a_damaged_file_is_read_or_refused_and_never_crashes(tmp_path, name, sample):
    chance, path, refused = random.Random(0), tmp_path / name, 0
    pieces = [b'"', b",", b";", b"\n", b"\r", b"\0", b"\xff\xfe", b"{", b"[", b"\\", b"query", b""]
    for _ in range(400):
        data = bytearray(sample.encode())
        for _ in range(chance.randint(1, 4)):
            start = chance.randrange(len(data) + 1)
            data[start : start + chance.randrange(4)] = chance.choice(pieces)
        path.write_bytes(data)
        try:
            table = read_table(path, "query", None)
        except ConfigurationError as error:
            assert name in str(error)
            refused += 1
        else:
            assert table.column("query")
            assert all(row.keys() <= set(table.columns) for row in table.rows)
    assert 0 < refused < 400


@pytest.mark.slow
def test_ctrl_c_says_how_to_go_on_and_a_terminal_gets_a_bar(server, tmp_path):
    (tmp_path / "in.csv").write_text("query\na\nstuck\nb\n")
    server.handler = by_query(stuck=hang)
    ours, theirs = pty.openpty()
    with subprocess.Popen(
        [*COMMAND, "--concurrency=1"],
        stderr=theirs,
        env=os.environ | {"TERM": "xterm"},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        shown = b""
        while b"1/3" not in shown or len(server.requests) < 2:
            shown += os.read(ours, 4096)
        process.send_signal(signal.SIGINT)
        while b"Stopped after 1 of 3 rows. Run the same command" not in shown:
            shown += os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)
    assert process.returncode == 130
    assert subprocess.run(COMMAND, capture_output=True).returncode == 1
    a, stuck, b = written()
    assert (a["answer"], b["answer"]) == ("a", "b")
    assert "may have happened" in stuck["error"]


def test_a_long_number_keeps_its_digits(batch, server, tmp_path):
    line = '{"query":"q","total":12345678901234567.89,"parts":[1e400,0.10000000000000001]}'
    for output in ("out.jsonl", "out.csv"):
        batch(line, file="in.jsonl", output=output)
    context = {"total": "12345678901234567.89", "parts": ["1E+400", 0.1]}
    assert server.requests[0].json["context"] == context
    assert (tmp_path / "out.jsonl").read_text().startswith(f'{line[:-1]}, "answer": "q"')
    assert written("out.csv")[0]["total"] == "12345678901234567.89"
