import json


def test_the_first_request_in_an_empty_project_is_at_most_1600_tokens(project, server):
    assert project.cli("-p", "Hello.", *server.flags).returncode == 0
    request = server.requests[0]
    names = {spec["function"]["name"] for spec in request["tools"]}
    assert names >= {"read_file", "edit_file", "shell", "git", "run_tests", "find_symbol", "update_plan", "find_tools"}
    assert len(json.dumps(request)) / 4 <= 1600
