import shutil

import pytest

from pygent import Settings
from pygent.config.folders import state_folder
from pygent.errors import UsageError
from pygent.session.storage import SessionStore
from pygent.testing import call


def test_a_line_of_gigabytes_is_refused_and_hides_no_other_session(project):
    with project.write(".pygent/sessions/big.jsonl", "").open("wb") as file:
        file.truncate(3 * 2**30)
    store = SessionStore(Settings.load())
    assert [summary.title for summary in store.summaries()] == ["(too large to open)"]
    assert store.search("word") == []
    with pytest.raises(UsageError, match="a line of more than 200 MB"):
        store.open("big")


async def test_a_session_continues_after_the_state_folder_is_deleted(project):
    def delete_state(_request):
        shutil.rmtree(state_folder())
        return call("shell", command="true")

    run = await project.run(call("shell", command="true"), delete_state)
    assert run.oks == [True, True]
    assert len(SessionStore(Settings.load()).read(run.result.session_id).messages) >= 6
