from pygent.testing import call


async def test_with_nobody_to_ask_the_model_is_told_to_decide_and_the_tool_costs_only_its_name(project):
    run = await project.run(call("ask_user", question="Which?", options=["a", "b"]))
    assert run.oks == [True]
    assert "say in your reply what you assumed" in run.outputs[0]
    assert "ask_user" not in [spec["function"]["name"] for spec in run.requests[0].tools]


async def test_an_empty_question_and_too_many_options_are_refused(project):
    run = await project.run(call("ask_user", question=" "), call("ask_user", question="?", options=list("abcdefghij")))
    assert run.oks == [False, False]
    assert "at most 9" in run.outputs[1]
