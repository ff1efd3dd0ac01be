"""Runs Django's `test` command with the project's `TEST_RUNNER`. Each worker gets one of Django's database clones."""

from __future__ import annotations

import contextlib
import multiprocessing
import os
import runpy
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from aqe_channel import JOB, emit, leave, note_seed
from aqe_workers import wanted_workers

if TYPE_CHECKING:
    from aqe_unittest import Run

# A runner that changes one of these may have its own idea of a result, or of the databases.
VERDICT_METHODS = ("run_tests", "run_suite", "suite_result", "get_resultclass", "test_runner")
DATABASE_METHODS = ("build_suite", "setup_databases", "teardown_databases")


def start_django(run: Run) -> None:
    try:
        from django.core.management import ManagementUtility
    except ImportError:
        emit("missing", package="django")
        leave(0)
    commands: Any = ManagementUtility
    fetch_command = commands.fetch_command

    # By now `manage.py` has chosen the settings and Django is set up, so more of it can be imported.
    def fetch_and_step_in(utility: Any, name: str) -> Any:
        commands.fetch_command = fetch_command
        step_in(run)
        return fetch_command(utility, name)

    commands.fetch_command = fetch_and_step_in
    sys.path[0] = os.getcwd()
    # Only a test database that aqe itself has left behind is destroyed without asking.
    sys.argv[:] = ["manage.py", "test", *JOB["start"], *JOB["arguments"], *(["--noinput"] if JOB["isRepeat"] else [])]
    if JOB["isDjangoSite"]:
        runpy.run_path(os.path.abspath("manage.py"), run_name="__main__")
    else:
        runpy.run_module("django", run_name="__main__", alter_sys=True)


def step_in(run: Run) -> None:
    from django.db import connections
    from django.db.backends.base.creation import BaseDatabaseCreation
    from django.test import runner as django_runner

    base = django_runner.DiscoverRunner
    build_suite, setup_databases = base.build_suite, base.setup_databases
    run.keeps_order, run.is_explained, run.before_forks = True, False, connections.close_all

    def build_and_choose(runner: Any, *passed: Any, **named: Any) -> Any:
        def inherits(names: tuple[str, ...]) -> bool:
            return all(getattr(type(runner), name) is getattr(base, name) for name in names)

        asked, runner.parallel = runner.parallel, 1
        if getattr(runner, "shuffle", False) is None:
            runner.shuffle = JOB["seed"]
            note_seed(JOB["seed"])
        suite = build_suite(runner, *passed, **named)
        can_clone = hasattr(BaseDatabaseCreation, "setup_worker_connection") and inherits(DATABASE_METHODS)
        wanted = asked if asked > 1 and not JOB["workers"] and JOB["pace"] == "split" else wanted_workers()
        run.is_explained = inherits(VERDICT_METHODS)
        # `build_suite` of a subclass may go on to change the suite, which is then chosen from when it starts.
        if inherits(("build_suite",)):
            run.choose(suite, wanted if can_clone else 1)
        else:
            run.is_explained = False
        runner.parallel = run.workers
        return suite

    def set_up_for_forks(runner: Any, **named: Any) -> Any:
        try:
            with forking():
                return setup_databases(runner, **named)
        except EOFError:
            sys.exit("\nNobody can answer that here. Pass `-- --keepdb` to keep it, or `-- --noinput` to delete it.")

    def connect_to_clone(number: int) -> None:
        django_runner._worker_id = number + 1
        with forking():
            for alias in connections:
                connections[alias].creation.setup_worker_connection(number + 1)

    base.build_suite, base.setup_databases, run.in_fork = build_and_choose, set_up_for_forks, connect_to_clone
    base.teardown_databases = forking()(base.teardown_databases)


@contextlib.contextmanager
def forking() -> Iterator[None]:
    """Django asks `multiprocessing` how workers start, to know whether a database in memory comes along."""
    module: Any = multiprocessing
    own, module.get_start_method = module.get_start_method, lambda *_, **__: "fork"
    try:
        yield
    finally:
        module.get_start_method = own
