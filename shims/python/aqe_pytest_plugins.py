"""What a project's plugins and `conftest.py` files allow. One that aqe does not know means pytest's plain way."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Iterator
from typing import Any

import pytest

# By the name of their package: plugins that keep nothing across tests that bears on the verdict.
KNOWN = {
    *("_pytest", "xdist", "pytest_cov", "pytest_django", "pytest_asyncio", "pytest_trio", "anyio", "pytest_mock"),
    *("pytest_timeout", "pytest_rerunfailures", "pytest_subtests", "pytest_randomly", "_hypothesis_pytestplugin"),
    *("pytest_socket", "pytest_env", "time_machine", "typeguard", "faker", "requests_mock", "pytest_httpx", "respx"),
}
# Hooks that are over before the first test, or that see no outcome.
HARMLESS_HOOKS = {
    f"pytest_{name}"
    for name in (
        *("addoption", "addhooks", "plugin_registered", "load_initial_conftests", "configure", "sessionstart"),
        *("ignore_collect", "collect_file", "collect_directory", "pycollect_makemodule", "pycollect_makeitem"),
        *("generate_tests", "make_parametrize_id", "itemcollected", "collection_modifyitems", "collection_finish"),
        *("report_header", "report_collectionfinish", "assertrepr_compare", "markeval_namespace", "runtest_setup"),
    )
}
WORKER_VARIABLES = {"PYTEST_XDIST_WORKER", "PYTEST_XDIST_WORKER_COUNT", "PYTEST_XDIST_TESTRUNUID"}
# pytest's own options that need every report in one process.
WHOLE_RUN_OPTIONS = ("xmlpath", "stepwise", "lf", "failedfirst", "pastebin", "setuponly")


def is_known(module: str) -> bool:
    package = module.partition(".")[0]
    return package in KNOWN or package.startswith("aqe_pytest")


class Plugins:
    def __init__(self) -> None:
        # Whether the run fails only if a test or a file does.
        self.leave_verdict_to_tests = False
        self.has_asked_for_worker = False
        self.has_own_order = False
        self.watching = contextlib.ExitStack()

    def allow_split(self, config: Any) -> bool:
        has_option = any(getattr(config.option, name, None) for name in WHOLE_RUN_OPTIONS)
        return self.leave_verdict_to_tests and not (self.has_asked_for_worker or self.has_own_order or has_option)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(self, early_config: Any) -> Iterator[None]:
        self.watching.enter_context(self.noting_who_asks_for_worker(type(early_config)))
        yield

    @contextlib.contextmanager
    def noting_who_asks_for_worker(self, config_class: Any) -> Iterator[None]:
        """Code that asks before the fork which worker it is in would get one answer for all of them."""
        variables: Any = type(os.environ)
        get_variable = variables.__getitem__

        def noted_variable(environment: Any, name: str) -> str:
            self.has_asked_for_worker |= name in WORKER_VARIABLES
            return get_variable(environment, name)

        def noted_attribute(_: Any, name: str) -> None:
            if name == "workerinput" and not is_known(sys._getframe(1).f_globals.get("__name__", "")):
                self.has_asked_for_worker = True
            raise AttributeError(f"'Config' object has no attribute '{name}'")

        variables.__getitem__, config_class.__getattr__ = noted_variable, noted_attribute
        try:
            yield
        finally:
            variables.__getitem__ = get_variable
            del config_class.__getattr__

    @pytest.hookimpl(hookwrapper=True)
    def pytest_collection_modifyitems(self, config: Any, items: list[Any]) -> Iterator[None]:
        before = items[:]
        yield
        if has_stranger(config.hook.pytest_collection_modifyitems):
            turns = {id(item): turn for turn, item in enumerate(before)}
            now = [turns.get(id(item), -1) for item in items]
            self.has_own_order = now != sorted(now)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtestloop(self, session: Any) -> Iterator[None]:
        self.watching.close()
        config = session.config
        hooks = [hook for name, hook in vars(config.pluginmanager.hook).items() if name not in HARMLESS_HOOKS]
        self.leave_verdict_to_tests = not any(map(has_stranger, hooks)) and not limits_warnings(config)
        # pytest-xdist collects in its workers, so the `conftest.py` files are not all known here.
        self.leave_verdict_to_tests &= not config.pluginmanager.has_plugin("dsession")
        yield


def has_stranger(hook: Any) -> bool:
    return any(
        not is_known(getattr(implementation.function, "__module__", None) or "")
        for implementation in hook.get_hookimpls()
    )


def limits_warnings(config: Any) -> bool:
    if not hasattr(config.option, "max_warnings"):
        return False
    return config.option.max_warnings is not None or config.getini("max_warnings") not in (None, "")
