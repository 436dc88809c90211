"""What all commands share: help, flags, exit codes and JSON."""

import re
import subprocess
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


def test_version_is_the_packages(cli):
    source = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["scikit-build"]
    source = source["metadata"]["version"]
    version = re.search(source["regex"], (ROOT / source["input"]).read_text())["value"]
    assert cli("--version").stdout == f"tindra {version}\n"
    assert cli.json("--version") == {"version": version}


def test_every_command_has_help(cli):
    overview = cli("--help").stdout
    commands = re.findall(r"^  (\w+)  ", overview, re.MULTILINE)
    assert "devices" in commands
    for command in commands:
        text = cli(command, "--no-such-flag", "-h").stdout
        assert text.startswith(f"Usage: tindra {command}")
        assert "--json" in text
        assert "Exit codes" in text
        assert cli.json(command, "--help") == {"help": text}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "no command was given"),
        (["devcies"], "unknown command 'devcies'; did you mean 'devices'?"),
        (["xyzzy"], "expected one of"),
        (["--verison"], "did you mean '--version'?"),
        (["devices", "--jsno"], "unknown flag '--jsno'; did you mean '--json'?"),
        (["devices", "-json"], "did you mean '--json'?"),
        (["devices", "all"], "unexpected 'all'; usage: tindra devices"),
    ],
)
def test_a_wrong_command_line_is_explained(cli, words, message):
    result = cli(*words, code=2)
    assert message in result.stderr
    assert result.stdout == ""
    error = cli.json(*words, code=2)["error"]
    assert error["kind"] == "usage"
    assert message in error["message"]


@pytest.mark.parametrize(
    ("flags", "is_on"),
    [
        ("--json", True),
        ("--json=True", True),
        ("--json=1", True),
        ("--json=False", False),
        ("--json --nojson", False),
        ("--json --no-json", False),
        ("--nojson --json", True),
    ],
)
def test_forms_of_a_switch(cli, flags, is_on):
    assert cli("--version", *flags.split()).stdout.startswith("{") == is_on


def test_wrong_forms_of_a_switch(cli):
    assert "takes true or false, not 'maybe'" in cli("--json=maybe", code=2).stderr
    assert "--nojson takes no value" in cli("--nojson=1", code=2).stderr


def test_output_that_cannot_be_written_is_a_failure(cli_path):
    with open("/dev/full", "w") as full:
        result = subprocess.run(
            [cli_path, "--version"], stdout=full, stderr=subprocess.PIPE, text=True, check=False
        )
    assert result.returncode == 1
    assert "cannot write to stdout" in result.stderr
