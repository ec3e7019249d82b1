"""A TypeScript skill as it goes to AWS."""

import zipfile

import pytest

from tests.infra.projects import load, write, write_skill

pytestmark = pytest.mark.proof


def test_it_runs_on_node_from_its_own_code_with_the_role_that_python_would_have(tmp_path, synthesized):
    for name in ("in-python", "in-script"):
        write_skill(tmp_path, name, secrets=["token"])
    (tmp_path / "skills/in-script/handler.py").unlink()
    aws = synthesized(load(write(tmp_path, {"skills/in-script/handler.ts": "export const execute = () => 1;"})))

    python, script = aws.function("skill_in-python"), aws.function("skill_in-script")
    [code] = aws.zips(script)  # and no layer
    assert (script["Runtime"], script["Architectures"]) == ("nodejs24.x", python["Architectures"])
    with zipfile.ZipFile(code) as archive:
        assert script["Handler"].replace(".handle", ".js") in archive.namelist()
        assert not any(str(tmp_path).encode() in archive.read(name) for name in archive.namelist())
    assert script["Role"] != python["Role"]
    assert str(aws.statements(script["Role"])).replace("in-script", "in-python") == str(aws.statements(python["Role"]))
