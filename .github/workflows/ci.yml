name: CI
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
jobs:
  checks:
    runs-on: ${{ matrix.system }}
    continue-on-error: ${{ matrix.system == 'macos-latest' }} # Until pygent has been seen to pass there.
    strategy:
      fail-fast: false
      matrix:
        system: [ubuntu-latest, macos-latest]
        python: ["3.11", "3.15"]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - name: Let bubblewrap make user namespaces
        if: runner.os == 'Linux'
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - run: bash .ci/run
