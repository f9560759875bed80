"""Runs the command line within the test's own process, which saves starting one each time."""

import shlex
from subprocess import CompletedProcess

from nearmost._cli import run


def runner(folder, monkeypatch, capsys):
    monkeypatch.chdir(folder)

    def run_line(line):
        return CompletedProcess(line, run(shlex.split(line)), *capsys.readouterr())

    return run_line


def assert_refused(done, text):
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert text in done.stderr
