"""Flags, variables and coview.toml, and what is said of a mistake in each."""

import argparse
import os
import pkgutil
import re
import shlex
import subprocess
import sys
from datetime import date
from pathlib import Path

import pytest
from pydantic import AwareDatetime, Field

from coview.cli import commands
from coview.cli.main import main
from coview.cli.options import CommandOptions, add_flags, resolve
from coview.core.errors import InputError
from coview.core.settings import Settings


class Source(Settings):
    market: str


class Page(Settings):
    size: int = Field(default=10, le=100, alias="count")


class Switches(Settings):
    force: bool = False
    page: Page


class Options(CommandOptions):
    positional = ("anchor_id",)
    anchor_id: str = ""
    count: int = Field(default=10, le=100)
    switches: Switches
    files: list[str] = Field(default_factory=list)
    sources: list[Source] = Field(default_factory=list)
    check_in: str = ""
    as_of: AwareDatetime | None = None


@pytest.fixture(autouse=True)
def _alone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith("COVIEW_")]:
        monkeypatch.delenv(name)


@pytest.fixture
def given(monkeypatch):
    def options(*flags, toml="", **variables):
        Path("coview.toml").write_text(toml)
        parser = argparse.ArgumentParser(add_help=False)
        add_flags(parser, Options)
        with monkeypatch.context() as patch:
            for name, value in variables.items():
                patch.setenv(f"COVIEW_{name.upper()}", value)
            return resolve(Options, vars(parser.parse_args(flags)), lambda: {"port", "counts"})

    return options


def test_a_flag_beats_a_variable_which_beats_the_file(given):
    assert given("--count", "1", count="2", toml="count = 3").count == 1
    assert given(count="2", toml="count = 3").count == 2
    assert given(count="", toml="count = 3").count == 3
    assert given().count == 10
    assert given(toml="force = true").switches.force
    assert not given("--no-force", toml="force = true").switches.force


def test_a_setting_reaches_every_part_that_has_it_and_its_fault_is_told_once(given):
    options = given("--count", "7")
    assert (options.count, options.switches.page.size) == (7, 7)
    assert Options(switches=options.switches, count=3).switches == options.switches
    with pytest.raises(InputError, match=r"^--count: [^\n]*100$"):
        given("--count", "101")
    with pytest.raises(InputError, match="unknown key 'switches'"):
        given(toml="[switches]\nforce = true")


def test_another_file_can_be_named_and_must_then_exist(given):
    Path("other.toml").write_text("\ufeffcount = 4")
    assert given("--config", "other.toml").count == given(config="other.toml").count == 4
    with pytest.raises(InputError, match=r"absent\.toml"):
        given("--config", "absent.toml")


def test_lists_tables_dates_and_ids_arrive_as_meant(given):
    assert given("--files", "a,1", "b", "--files", "c").files == ["a,1", "b", "c"]
    assert given(files="a, b").files == ["a", "b"]
    assert given(sources='[{"market": "Faro"}]').sources == [Source(market="Faro")]
    dated = given(toml="check_in = 2027-07-04\ntoday = 2027-07-01")
    assert (dated.check_in, dated.today) == ("2027-07-04", date(2027, 7, 1))
    assert given("007").anchor_id == "007"


@pytest.mark.parametrize(
    ("flags", "others", "message"),
    [
        ((), {"toml": "prot = 1"}, "unknown key 'prot'; did you mean 'port'?"),
        ((), {"toml": "[[sources]]\nmarket = 'a'\ncity = 'b'"}, "sources.0.city: unknown key"),
        ((), {"toml": "count = "}, "coview.toml: Invalid value"),
        ((), {"count": "101"}, "COVIEW_COUNT: Input should be less"),
        (("--sources", "Faro"), {}, "--sources must be JSON"),
        (("--today", "4/7/27"), {}, "--today: must be a date like 2027-07-04"),
        (("--as-of", "2027-07-04T03:00"), {}, "--as-of: must be a time with its UTC offset"),
    ],
)
def test_a_mistake_is_named_where_it_was_made(given, flags, others, message):
    with pytest.raises(InputError) as raised:
        given(*flags, **others)
    assert message in str(raised.value)


def test_settings_of_other_commands_are_passed_over_and_a_misspelt_variable_is_not(given, capsys):
    assert given(toml="port = 1", counts="1", service_host="x") == Options()
    assert not capsys.readouterr().err
    given(sourcs="[]")
    assert "COVIEW_SOURCS is no setting; did you mean COVIEW_SOURCES?" in capsys.readouterr().err


def test_a_strange_flag_gets_a_hint(capsys):
    with pytest.raises(SystemExit):
        main(["similar", "a", "--currency", "EUR"])
    assert "did you mean --price-currency?" in capsys.readouterr().err


def help_of(capsys, *command):
    with pytest.raises(SystemExit):
        main([*command, "--help"])
    return capsys.readouterr().out


def test_help_is_in_groups_and_starts_with_what_most_runs_need(capsys):
    text = help_of(capsys, "build")
    order = ["Everyday options:", "  --listings", "  --store", "Reading files:", "  --encoding"]
    order += ["Learning:", "  --epochs", "Building on Dask:", "  --scheduler"]
    assert sorted(order, key=lambda start: text.index(f"\n{start}")) == order


@pytest.mark.parametrize("name", [each.name for each in pkgutil.iter_modules(commands.__path__)])
def test_every_command_is_listed_and_accepts_its_own_examples(name, capsys, monkeypatch):
    assert f"\n  {name} " in help_of(capsys)
    examples = re.findall(r"^  coview (.*)", help_of(capsys, name).replace("\\\n", ""), re.M)
    assert examples

    def resolve_and_stop(*arguments):
        resolve(*arguments)
        raise KeyboardInterrupt

    monkeypatch.setattr("coview.cli.main.resolve", resolve_and_stop)
    for example in examples:
        assert main(shlex.split(example)) == 130, capsys.readouterr().err


def test_a_store_that_cannot_be_written_is_refused_before_anything_is_read(capsys):
    Path("taken").touch()
    assert main(["build", "--listings", "absent.csv", "--store", "taken/store"]) == 1
    assert "taken is not a folder that you may write to" in capsys.readouterr().err


def test_a_listings_file_in_the_settings_does_not_stop_a_simulation(tmp_path):
    Path("coview.toml").write_text('listings = "listings.csv"\nsessions = 0\n')
    assert main(["simulate", "--out", "data"]) == 0
    assert (tmp_path / "data" / "listings.parquet").exists()


def test_the_value_of_a_mistyped_flag_is_not_repeated(capsys):
    with pytest.raises(SystemExit):
        main(["serve", "--write_token=secret"])
    said = capsys.readouterr().err
    assert "did you mean --write-token?" in said
    assert "secret" not in said


@pytest.mark.parametrize(
    ("command", "flag"),
    [
        ("similar", "--max-sessions"),
        ("reconcile", "--retention-days"),
        ("report", "--strips-topic"),
        ("erase", "--visitors-topic"),
        ("consume", "--port"),
        ("serve", "--epochs"),
    ],
)
def test_a_command_takes_no_flag_that_it_would_ignore(command, flag, capsys):
    with pytest.raises(SystemExit):
        main([command, f"{flag}=1"])
    assert f"unrecognized argument {flag}" in capsys.readouterr().err


def test_reading_every_commands_settings_does_not_wait_for_the_compiler_to_load():
    code = "import sys, coview.cli.main as m; m._every_setting(); sys.exit('numba' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
