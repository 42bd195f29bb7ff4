import json
import logging

import pytest

from muster.service import logs

NAME = "a\nERROR forged\x1b[2J"


@pytest.fixture
def logged(capsys, monkeypatch):
    def line(style):
        with monkeypatch.context() as patch:
            patch.setattr(logging.root, "handlers", [])
            patch.setattr(logging.getLogger("muster"), "level", logging.NOTSET)
            logs.set_up(style)
            logging.getLogger("muster").warning("Group %s waits.", NAME)
        (only,) = capsys.readouterr().err.splitlines()
        return only

    return line


def test_a_record_is_one_line_whatever_a_name_holds(logged):
    assert logged("text").endswith("WARNING Group a ERROR forged [2J waits.")
    assert json.loads(logged("json"))["message"] == f"Group {NAME} waits."
