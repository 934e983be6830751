import logging

import pytest

from pygent import Settings
from pygent.config import logs
from pygent.testing import call
from tests.support.inline import pygent
from tests.support.server import HttpError

KEY = "a-dummy-key-0123456789"


@pytest.mark.parametrize("level", ["debug", "info", "off"])
def test_the_level_decides_what_is_logged_and_the_key_never_is(project, server, level):
    project.user_config(f'[llm]\napi_key = "{KEY}"\n[debug]\nlog_level = "{level}"')
    server.steps = [call("list_files"), HttpError(401, f"Wrong key {KEY}")]
    pygent("-p", f"My words, and {KEY}", *server.flags)
    text = logs.log_file().read_text() if logs.log_file().exists() else ""
    assert KEY not in text
    assert ("list_files succeeded" in text, "My words" in text) == (level != "off", level == "debug")


def test_a_secret_in_arguments_is_masked_whatever_characters_it_has(project, server, monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", secret := "a\\b'c\"-0123456789")
    project.user_config('[debug]\nlog_level = "debug"')
    server.steps = [call("git", args=["log", secret])]
    pygent("-p", "Go", *server.flags)
    assert "args: log, [masked secret" in (text := logs.log_file().read_text())
    assert "0123456789" not in text


@pytest.fixture
def logger(monkeypatch):
    logger = logging.getLogger("pygent")
    for name in ("handlers", "propagate", "level"):
        monkeypatch.setattr(logger, name, getattr(logger, name))
    yield logger
    logger.handlers[-1].close()


def test_opening_a_second_project_leaves_the_first_ones_key_masked(project, logger):
    logs.start_log(Settings.load(llm={"api_key": "the-first-projects-key"}))
    logs.start_log(Settings.load())
    logger.error("Refused: the-first-projects-key")
    assert "Refused: [masked secret" in logs.log_file().read_text()


def test_the_log_rotates_and_keeps_a_few_files(project, logger, monkeypatch):
    monkeypatch.setattr(logs, "MAX_BYTES", 1000)
    logs.start_log(Settings.load())
    for _ in range(100):
        logger.info("\x1b[2J \udcff %s", "x" * 100)
    files = list(logs.log_file().parent.iterdir())
    assert len(files) == 1 + logs.OLDER_FILES
    assert all(0 < file.stat().st_size <= 1000 and "\x1b" not in file.read_text() for file in files)
