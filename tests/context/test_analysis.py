import json

from pygent.testing import call


async def test_a_project_of_two_languages_is_described(project):
    project.write("pyproject.toml", '[project]\nname="shop"\ndependencies=["httpx"]\nscripts={shop="shop:main"}')
    project.write("package.json", json.dumps({"scripts": {"build": "vite"}, "dependencies": {"react": "19"}}))
    project.write("Cargo.toml", "broken = [")
    project.write("Makefile", "A:=1\nlint: deps\n")
    project.write("src/shop/__main__.py", "")
    output = (await project.run(call("analyze_project"), mode="plan")).outputs[0]
    for words in ("Python 1", "src/shop/ 1", "shop = shop:main", "httpx, react", "pytest", "npm run build, make lint"):
        assert words in output


async def test_init_asks_for_a_draft_from_the_analysis(project):
    project.write("go.mod", "module shop\n\nrequire example.invalid/lib v1.0.0\n")
    async with project.agent() as agent:
        request = await agent.parts.commands["init"].expand("Keep it short.")
    for words in (".pygent/prompt.md", "Keep it short.", "go test ./...", "example.invalid/lib"):
        assert words in request
