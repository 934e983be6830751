"""Records and restores git: branches, tags, the stash, HEAD, the index, and a merge or rebase in progress."""
