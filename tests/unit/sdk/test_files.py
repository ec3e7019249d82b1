"""What a file must be, and `run_skill` with files."""

import json

import pytest

from skillyard import File, _wire
from skillyard.testing import run_skill

SECRET = "tök-3f9a1c77e2"


@pytest.fixture
def run(tmp_path):
    def run(expression, **input):
        (tmp_path / "skill.json").write_text(json.dumps({"inputs": {"docs": "file[]?"}, "secrets": ["token"]}))
        start = "from skillyard import File, ok\ndef execute(ctx):\n    token = ctx.secret('token')"
        handler = f"{start}\n    return {expression}\n"
        (tmp_path / "handler.py").write_text(handler)
        return run_skill(tmp_path, input, secrets={"token": SECRET})

    return run


def test_run_skill_takes_and_returns_files(run):
    saved = File("Sales.CSV", "\ufeffcafé")
    result = run("ok(ctx.input['docs'][0].text(), files=ctx.input['docs'])", docs=[saved])
    assert (result.data, result.files) == ("café", (saved,))
    assert (saved.media_type, saved.size) == ("text/csv", 8)


@pytest.mark.parametrize("name", ["../a", "a\\b", "..", "", " ", "a\r\nb", "a\u202evsc.exe", "é" * 128, "\ud800", None])
def test_a_name_that_is_no_plain_name_is_refused(name):
    with pytest.raises(ValueError, match="The name of a file"):
        File(name, b"")


def test_a_media_type_is_bare_and_well_formed():
    assert File("a", b"").media_type == "application/octet-stream"
    assert File("a", b"", "Text/CSV; charset=utf-8").media_type == "text/csv"
    with pytest.raises(ValueError, match="media type"):
        File("a", b"", "text/csv\r\nx: y")


@pytest.mark.parametrize(
    ("files", "error"),
    [
        ("[File(str(n), '') for n in range(21)]", "21 files, and a result holds at most 20"),
        (f"[File('a', bytes({_wire.FILE_BYTES + 1}))]", "at most 50 MiB"),
        ("[File('a', '1'), File('a', '2')]", "two files named 'a'"),
        ("[File('a', '1')] * 2", "two files named 'a'"),
        ("['a.csv']", "each made with File"),
        ("[File('a.bin', b'\\0' + token.encode())]", "holds a secret"),
    ],
)
def test_unfit_files_fail_the_call(run, files, error):
    result = run(f"ok(files={files})")
    assert (result.code, result.files) == ("invalid_result", ())
    assert error in result.error


def test_a_secret_is_cut_from_a_file_s_name_and_text_and_all_else_stays(run):
    [file] = run("ok(files=[File(token + '.csv', b'caf\\xe9,' + token.encode() + b'\\r\\n')])").files
    assert file == File("[REDACTED].csv", b"caf\xe9,[REDACTED]\r\n")
