import asyncio
import json
from contextlib import closing

import pytest

from pygent.batch.results import Results, blank_result
from pygent.batch.schedule import Batch
from pygent.batch.task_runner import BatchOptions
from pygent.batch.tasks import Task
from pygent.errors import LimitError, UsageError

TASKS = [Task(str(number), ".", "Go") for number in range(10)]


def costing(price):
    """A runner whose tasks each want to spend this much, and stop at their limit."""

    async def runner(task, terms):
        await asyncio.sleep(0)
        result = blank_result(task.id)
        result["usage"]["cost"] = price and min(price, terms.max_cost)
        return result

    return runner


@pytest.mark.parametrize("jobs", [1, 3, 20])
async def test_tasks_that_run_together_share_the_budget(tmp_path, jobs):
    with closing(Results(tmp_path / "out")) as results:
        outcome = await asyncio.gather(
            Batch(results, BatchOptions(), jobs, 1.0, costing(0.4)).run(TASKS, print), return_exceptions=True
        )
        assert results.usage.cost == pytest.approx(1.0)
        assert isinstance(outcome[0], LimitError) == (len(results.ids) < len(TASKS))
    with closing(Results(tmp_path / "out")) as results, pytest.raises(LimitError, match="is spent"):
        await Batch(results, BatchOptions(), jobs, 0.9, costing(0.4)).run([Task("more", ".", "Go")], print)


async def test_an_unknown_price_stops_a_batch_with_a_budget(tmp_path):
    with closing(Results(tmp_path / "out")) as results, pytest.raises(LimitError, match="price is unknown"):
        await Batch(results, BatchOptions(), 1, 1.0, costing(None)).run(TASKS, print)


@pytest.mark.parametrize(("cut", "kept"), [(1, "abc"), (2, "ac"), (200, "ac")])
def test_a_torn_result_is_dropped_and_a_whole_one_kept(tmp_path, cut, kept):
    path = tmp_path / "out"
    path.write_text("".join(json.dumps(blank_result(name)) + "\n" for name in "ab")[:-cut])
    with closing(Results(path)) as results:
        results.add(blank_result("c"))
        assert "".join(result["id"] for result in results) == kept
        with pytest.raises(UsageError, match="Another batch"):
            Results(path)


@pytest.mark.parametrize(("text", "message"), [("my notes", "line 1"), ('{"version": 2}\n', "newer")])
def test_another_kind_of_file_is_left_alone(tmp_path, text, message):
    (path := tmp_path / "out").write_text(text)
    with pytest.raises(UsageError, match=message):
        Results(path)
    assert path.read_text() == text
