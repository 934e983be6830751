"""The forms of git commands that are known to be safe. Any other form is HIGH risk.

This is an allowlist, since git accepts abbreviated options and gains new ones.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from pygent.messages import ToolRisk

LOW = ToolRisk.LOW
MEDIUM = ToolRisk.MEDIUM


@dataclass(frozen=True)
class Form:
    """One way to call a subcommand.

    Attributes:
        words: The subcommand, and the word that must follow it, if any.
        risk: Its risk, unless the repository has hooks or programs that it would run.
        options: The allowed options. A trailing `=` marks a required value, and `?` an optional attached one.
        operands: Whether arguments other than options are allowed.
        needs: At least one of these options is required.
    """

    words: str
    risk: ToolRisk
    options: str = ""
    operands: bool = True
    needs: str = ""


_DIFF = """-p -u -s -w -b -z -R -W -U? -M? -C? -S= -G= --patch --no-patch --stat --numstat --shortstat --summary
    --compact-summary --name-only --name-status --raw --cached --staged --merge-base --unified --word-diff --check
    --diff-filter= --ignore-all-space --ignore-space-change --ignore-blank-lines --ignore-space-at-eol --find-renames
    --no-renames --function-context --minimal --patience --histogram --exit-code --quiet --no-color --color --abbrev
    --no-ext-diff --no-textconv"""
_LOG = f"""{_DIFF} -n= -i -E -F -L= -m --max-count= --skip= --oneline --graph --decorate --no-decorate --all --branches
    --tags --remotes --format --pretty --date= --since= --until= --after= --before= --author= --committer= --grep=
    --follow --reverse --merges --no-merges --first-parent --abbrev-commit --left-right --cherry-pick --topo-order
    --date-order --ancestry-path --parents --count --full-history --merge"""
_REFS = "--contains --no-contains --merged --no-merged --points-at= --sort= --format= --no-color"
_STASH = "-u -k -q -m= --include-untracked --keep-index --staged --message= --quiet"

FORMS = (
    Form("status", LOW, "-s -b -z -u? --short --long --branch --porcelain --untracked-files --ignored --show-stash"),
    Form("diff", LOW, _DIFF),
    *(Form(words, LOW, _LOG) for words in ("log", "show", "rev-list", "reflog show", "stash list", "stash show")),
    Form("reflog", LOW, _LOG, operands=False),
    Form("shortlog", LOW, "-s -n -e --summary --numbered --email --all --no-merges --since= --until="),
    Form("blame", LOW, "-L= -w -s -e -l -t -f -n -p -M? -C? --porcelain --line-porcelain --date= --show-email"),
    Form("grep", LOW, "-n -i -w -l -c -v -E -F -P -I -e= --line-number --ignore-case --count --cached --name-only"),
    Form("ls-files", LOW, "-c -d -m -o -s -u -z --cached --deleted --modified --others --unmerged --exclude-standard"),
    Form("ls-tree", LOW, "-r -d -t -l --name-only --long"),
    Form("cat-file", LOW, "-p -t -s -e"),
    Form("rev-parse", LOW, "-q --abbrev-ref --short --verify --show-toplevel --git-dir --is-inside-work-tree"),
    Form("merge-base", LOW, "--all --is-ancestor --fork-point"),
    Form("describe", LOW, "--tags --always --long --abbrev --all --contains"),
    Form("show-ref", LOW, "--heads --tags --head"),
    Form("for-each-ref", LOW, f"{_REFS} --count="),
    Form("check-ignore", LOW, "-v -q --verbose"),
    Form("worktree list", LOW, "--porcelain"),
    Form("remote", LOW, "-v --verbose", operands=False),
    Form("version", LOW),
    Form("branch", LOW, f"{_REFS} -a -r -v --all --remotes --verbose --show-current", operands=False),
    Form("branch", LOW, f"{_REFS} -a -r -v -l --all --list", needs="-l --list --contains --merged --no-merged"),
    Form("tag", LOW, f"{_REFS} -n?", operands=False),
    Form("tag", LOW, f"{_REFS} -n? -l --list", needs="-l --list --contains --merged --no-merged"),
    Form("add", MEDIUM, "-A -u -N -n -v --all --update --intent-to-add --dry-run --verbose"),
    Form("commit", MEDIUM, "-a -q -s -m= --all --quiet --signoff --message= --allow-empty --author= --no-edit"),
    Form("branch", MEDIUM, "-d -m -t --delete --move --track --no-track"),
    Form("switch", MEDIUM, "-c= -d -q -t --create= --detach --quiet --track --no-track"),
    Form("checkout", MEDIUM, "-b= -q -t --track --no-track", needs="-b"),
    Form("restore", MEDIUM, "-S --staged", needs="-S --staged"),
    Form("tag", MEDIUM, "-a -m= --annotate --message="),
    Form("stash", MEDIUM, _STASH, operands=False),
    Form("stash push", MEDIUM, _STASH),
    *(Form(words, MEDIUM, "-q --index --quiet") for words in ("stash pop", "stash apply")),
)


def classify(args: Sequence[str]) -> tuple[ToolRisk, list[str]]:
    """A git command's risk and, if its form is known, its operands, including `--`."""
    for form in FORMS:
        words = form.words.split()
        if list(args[: len(words)]) == words and (operands := _operands(form, args[len(words) :])) is not None:
            return form.risk, operands
    return ToolRisk.HIGH, []


def _operands(form: Form, args: Sequence[str]) -> list[str] | None:
    """The words that are not options or their values, or None if the arguments do not fit the form."""
    known = {option.rstrip("=?"): option[-1] for option in form.options.split()}
    operands = []
    seen = set()
    rest = iter(args)
    for word in rest:
        if word == "--":
            operands += [word, *rest]
            if any(name.startswith("-") for name in operands[operands.index("--") + 1 :]):
                return None  # `stash list` drops the `--`, and obeys what follows it.
        elif not word.startswith("-") or word == "-":
            operands.append(word)
        elif not (re.fullmatch(r"-\d+", word) and "--max-count" in known):
            options, attached = _split(word, known)
            if not known.keys() >= set(options):
                return None
            seen.update(options)
            # Some subcommands would treat a value that looks like an option as an option.
            if known[options[-1]] == "=" and not attached and re.match(r"-\S", next(rest, "")):
                return None
    if (operands and not form.operands) or (form.needs and seen.isdisjoint(form.needs.split())):
        return None
    return operands


def _split(word: str, known: dict[str, str]) -> tuple[list[str], bool]:
    """The options in one word, and whether the last has its value attached."""
    if word.startswith("--"):
        return [word.partition("=")[0]], "=" in word
    options = []
    for letter in word[1:]:
        options.append(f"-{letter}")
        if known.get(options[-1]) in ("=", "?"):
            break
    return options, len(options) < len(word) - 1
