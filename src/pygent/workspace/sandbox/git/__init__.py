"""Lets git work in the sandbox on Linux, without letting a command write to a real git folder.

git must create files next to its config, and some file names there make it run programs. So commands get a private copy
of each git folder. Afterwards pygent checks what changed, and copies back only refs, the index, new objects and the
state of an operation such as a merge.
"""
