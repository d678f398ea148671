"""fit, predict, check and models, against a real service."""

import json
import os
import pty
import re
import shlex
import signal
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from linsep import __version__
from linsep.cli import app, flags
from linsep.schemas.options import FitOptions, PredictOptions, SeparabilityOptions
from tests.calls import ENDLESS, SQUARE, wait_for_job
from tests.live import LINSEP, build_environment, find_free_port
from tests.manual import run_shell_examples

THREE_CLASSES = "x,label\n0,a\n1,b\n2,c\n"
CONTROL_CHARACTERS = "[bold]{0}\x1b]0;title\x07\x9b2J\u202e"


@pytest.fixture
def linsep(server):
    def run(*arguments, stdin="", code=0, url=server):
        text = stdin if isinstance(stdin, str) else json.dumps(stdin)
        result = CliRunner().invoke(app, arguments, text, {"LINSEP_URL": url}, catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result.stdout if code in (0, 1, 3) else result.stderr

    return run


def test_effects_probabilities_and_reasons_of_three_classes(linsep):
    rows = "x,colour,label\n" + "".join(f"{x},{'red' if x % 2 else 'blue'},{'abc'[x // 8]}\n" for x in range(24))
    name = json.loads(linsep("fit", "-", "--json", "--probabilities", stdin=rows))["model_id"]
    assert re.search(r"column +importance\nx +[0-9]", linsep("models", "show", name))
    header, first, *_ = linsep("predict", name, "-", "--explain", "1", stdin=rows).splitlines()
    assert re.split("  +", header)[2:] == [*(f"probability of {label}" for label in "abc"), "against", "reasons"]
    assert re.fullmatch(r"0 +a .* b +x \+[0-9.]+", first)
    assert "two classes" in linsep("sql", name, code=2)


def test_sql_is_printed_as_the_service_writes_it(linsep, http):
    name = json.loads(linsep("fit", "-", "--json", stdin=SQUARE))["model_id"]
    average = linsep("sql", name, "--unknown", "average")
    assert linsep("sql", name) == http.get(f"/models/{name}/sql").text != average
    assert average == http.get(f"/models/{name}/sql?unknown=average").text


def test_a_model_is_fitted_used_aliased_and_deleted(linsep, http):
    model = json.loads(linsep("fit", "-", "--json", stdin=THREE_CLASSES))
    name = model["model_id"]
    assert model == http.get(f"/models/{name}").json() == json.loads(linsep("models", "show", name, "--json"))
    assert "separable, proved for every pair" in linsep("models", "show", name)
    assert name in linsep("models").splitlines()[1]
    assert [summary["model_id"] for summary in json.loads(linsep("models", "--json", "--limit", "1"))] == [name]
    assert json.loads(linsep("predict", name, "-", "--json", stdin=THREE_CLASSES))["labels"] == ["a", "b", "c"]
    assert linsep("predict", name, "-", "--csv", stdin=THREE_CLASSES).startswith("label,score_a,score_b,score_c\na,")
    assert "votes for c" in linsep("predict", name, "-", stdin=THREE_CLASSES)
    assert name in linsep("models", "alias", "three", name)
    assert "unalias" in linsep("models", "delete", name, code=2)
    linsep("models", "unalias", "three")
    linsep("models", "delete", name)
    assert "no model" in linsep("models", "show", name, code=2)


def test_flags_reach_the_service(linsep):
    table = "".join(f"{row % 2};{row % 2},5;{row % 3};id{row}\n" for row in range(8))
    options = "--no-header --label 1 --ignore 4 --max-features 1 --positive 0 --cv 2 --no-store --time-limit 30"
    summary = " ".join(linsep("fit", "-", *options.split(), stdin=table).split())
    for fact in (
        "not stored",
        "Selected x1",
        "0 (positive)",
        "Held-out accuracy 100.0%, by cross-validation",
        "Always predicting 0 gives 50.0%",
    ):
        assert fact in summary


@pytest.mark.parametrize(
    ("command", "route"), [("fit", FitOptions), ("predict", PredictOptions), ("check", SeparabilityOptions)]
)
def test_there_is_a_flag_for_every_option(linsep, command, route):
    output = set(re.findall(r"--[\w-]+", linsep(command, "--help")))
    assert {flags.format_flag(name) for name in route.model_fields if name != "model_id"} <= output


def test_the_fewest_errors_of_each_pair_are_shown(linsep):
    rows = "x,label\n" + "".join(f"{x},{label}\n" for x, label in enumerate("aaabaabbbbccc"))
    output = linsep("fit", "-", "--method", "fewest-errors", stdin=rows)
    assert re.search(r"lower bound +margin +rows given up\nb +a +not separable +1 +1 +- +3\n", output)


def test_check_exits_with_the_verdict(linsep):
    assert "c (positive), b" in linsep("check", "-", stdin=THREE_CLASSES)
    assert "x1 (-)" in linsep("check", "-", stdin={"H": [[0], [1]], "M": [[1], [2]]}, code=1)
    undecidable = {"H": [[1, 1], [0, 2]], "M": [[0.5, 1.5 + 3 * 2**-52]] * 2}
    assert "no verdict" in linsep("check", "-", stdin=undecidable, code=3)


def test_errors_suggest_a_fix(linsep, tmp_path):
    assert "linsep serve" in linsep("models", url=f"http://127.0.0.1:{find_free_port()}", code=4)
    assert "Cannot read" in linsep("fit", str(tmp_path / "absent.csv"), code=2)
    assert "flags: --missing" in linsep("fit", "-", "--missing", "error", stdin="x,y,label\n1,2,a\n3,,b\n", code=2)
    assert "robust" in linsep("fit", "-", "--method", "magic", stdin=SQUARE, code=2)


def test_a_fix_is_printed_as_flags_that_work(linsep):
    table = '"rate, net",x,label\n1%,1,a\n2%,2,a\n$3,8,b\n$4,9,b\n'
    suggestions = re.findall(r"^(?:Try again|Or) with: (.*)", linsep("fit", "-", stdin=table, code=2), re.M)
    models = [json.loads(linsep("fit", "-", "--json", *shlex.split(flags), stdin=table)) for flags in suggestions]
    assert sorted(len(model["features"]) for model in models) == [1, 5]


def test_the_model_list_shows_distinguishing_fields(linsep, tmp_path):
    path = tmp_path / "größe 1.csv"
    path.write_text("x,kind\n1,a\n2,a\n8,b\n9,b\n")
    linsep("fit", str(path), "--cv", "2", "--penalty", "0.01", "--alias", "listed")
    line = linsep("models", "--limit", "1").splitlines()[1]
    for fact in ("listed", "größe 1.csv", "kind", "100.0%", "penalty=0.01", "cv=2"):
        assert fact in line
    assert "seed" not in line
    assert json.loads(linsep("models", "aliases", "--json"))["listed"] == line.split()[0]


def test_skipped_rows_of_three_classes_are_shown(linsep):
    linsep("fit", "-", "--alias", "votes", stdin=THREE_CLASSES)
    output = linsep("predict", "votes", "-", "--unknown", "skip", "--echo", "id", stdin="id,x\np,\nq,2\n").splitlines()
    assert [line.split()[:3] for line in output[:3]] == [["row", "id", "label"], ["0", "p", "-"], ["1", "q", "c"]]
    assert output[-1].startswith("Note:")


def test_control_characters_in_user_data_are_escaped(linsep):
    body = {"points": [[0], [1]], "labels": [CONTROL_CHARACTERS, "b"], "columns": [CONTROL_CHARACTERS]}
    three = {"points": [[0], [1], [1]], "labels": [CONTROL_CHARACTERS, "b", "c"]}
    printed = [
        linsep("fit", "-", "--alias", "control", stdin=body),
        linsep("predict", "control", "-", stdin={"points": [[0]]}),
        linsep("predict", "control", "-", "--json", stdin={"points": [[0]]}),
        linsep("predict", "control", "-", stdin={"points": [{"other": 0}]}, code=2),
        linsep("models", "--limit", "1"),
        linsep("fit", "-", stdin=three),
        linsep("check", "-", stdin=three, code=1),
    ]
    for text in printed:
        assert "[bold]{0}\\" in text
        assert text.replace("\n", "").isprintable()


def test_a_terminal_sees_progress_and_ctrl_c_cancels_the_job(server, http, tmp_path):
    path = tmp_path / "endless.json"
    path.write_text(json.dumps(ENDLESS))
    pty_master, pty_slave = pty.openpty()
    variables = build_environment(url=server) | {"TERM": "xterm", "COLUMNS": "120"}
    with subprocess.Popen(
        [*LINSEP, "fit", path, "--job"], env=variables, stdout=subprocess.PIPE, stderr=pty_slave
    ) as run:
        os.close(pty_slave)
        output = b""
        try:
            while b"%" not in (after := output.partition(b"Job ")[2]):
                output += os.read(pty_master, 4096)
        finally:
            run.send_signal(signal.SIGINT)
        assert (run.stdout.read(), run.wait()) == (b"", 130)
    os.close(pty_master)
    assert b"Uploading" in output
    assert wait_for_job(http, f"/jobs/{after.split()[0].decode()}")["state"] == "cancelled"


def test_help_imports_no_slow_module():
    run = subprocess.run(
        [sys.executable, "-X", "importtime", *LINSEP[1:], "fit", "--help"], capture_output=True, text=True
    )
    assert "--max-features" in run.stdout
    loaded = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert "typer" in loaded and loaded.isdisjoint({"httpx", "numpy", "linsep.schemas", "rich", "fastapi"})


def test_the_examples_in_the_docs(server, tmp_path):
    run_shell_examples("command-line.md", server, tmp_path)


def test_an_alias_is_rolled_back(linsep):
    first = json.loads(linsep("fit", "-", "--fields", "separable", "--alias", "cli-rollback", stdin=SQUARE))
    assert first == {"model_id": first["model_id"], "separable": True}
    assert "no other model" in linsep("models", "rollback", "cli-rollback", code=2)
    second = json.loads(linsep("fit", "-", "--job", "--fields", "classes", stdin=THREE_CLASSES))
    assert json.loads(linsep("models", "show", second["model_id"], "--fields", "classes")) == second
    move = ("models", "alias", "cli-rollback", second["model_id"], "--if-match", first["model_id"])
    assert "This model has the classes 'a', 'b', 'c'" in linsep(*move)
    assert "If-Match" in linsep(*move, code=2)
    assert f"points to {first['model_id']}." in linsep("models", "rollback", "cli-rollback")
    history = re.findall(r"m_\w+", linsep("models", "history", "cli-rollback"))
    assert history == [first["model_id"], second["model_id"], first["model_id"]]


def test_the_version(linsep):
    assert linsep("--version") == f"linsep {__version__}\n"
