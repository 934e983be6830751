import json

import pytest

from tests.support.inline import pygent

SCHEMA = {"type": "object", "properties": {"count": {"type": "integer"}}, "required": ["count"]}


def run(project, server, schema=SCHEMA):
    path = project.write("schema.json", schema if isinstance(schema, str) else json.dumps(schema))
    return pygent("-p", "Count.", "--output-schema", str(path), *server.flags)


def test_an_answer_that_does_not_fit_is_asked_for_again(project, server):
    server.steps = ["There are three.", '{"count": "3"}', '```json\n{"count": 3}\n```']
    done = run(project, server)
    assert (done.returncode, json.loads(done.stdout)) == (0, {"count": 3})
    assert "$.count" in server.requests[-1]["messages"][-1]["content"]


def test_a_run_fails_and_prints_no_answer_if_none_ever_fits(project, server):
    server.steps = ['{"count": NaN}'] * 3
    done = run(project, server)
    assert (done.returncode, done.stdout, len(server.requests)) == (1, "", 3)
    assert "did not fit" in done.stderr


@pytest.mark.parametrize(
    ("schema", "words"),
    [
        ("{", "line 1"),
        ({"type": "thing"}, "not valid at $.type"),
        ({"$ref": "http://127.0.0.1:1/other.json"}, "does not contain"),
    ],
)
def test_a_bad_schema_is_a_usage_error(project, server, schema, words):
    done = run(project, server, schema)
    assert (done.returncode, words in done.stderr, server.requests) == (2, True, [])
