"""Coverage of a pytest run: by pytest-cov where the project uses it, so that its floor stands, and else by aqe."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import pytest
from aqe_channel import JOB
from aqe_meter import Meter, write_lcov


class Coverage:
    def __init__(self, meter: Meter) -> None:
        self.meter = meter
        self.has_floor = False
        self.plugin: Any = None

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(self, early_config: Any, args: list[str]) -> Iterator[None]:
        options = early_config.known_args_namespace
        if getattr(options, "cov_source", None) and not options.no_cov:
            self.meter.discard()
            if JOB["measure"] == "never":
                options.no_cov = True
                args.append("--no-cov")
        yield

    @pytest.hookimpl(trylast=True)
    def pytest_sessionstart(self, session: Any) -> None:
        plugin = session.config.pluginmanager.getplugin("_cov")
        if plugin and plugin.cov_controller:
            self.plugin = plugin
            # Part of a suite says nothing about a floor.
            if not JOB["isWhole"] or JOB["paths"]:
                plugin.options.cov_fail_under = None
            self.has_floor = bool(plugin.options.cov_fail_under)

    def pytest_sessionfinish(self, session: Any) -> None:
        is_xdist_worker = hasattr(session.config, "workeroutput")
        if is_xdist_worker:
            self.meter.save()

    def save(self) -> None:
        """At the end of a fork."""
        self.meter.save()
        if self.plugin:
            self.plugin.cov_controller.cov.stop()
            self.plugin.cov_controller.cov.save()

    def report(self) -> None:
        self.meter.report()
        if self.plugin:
            write_lcov(self.plugin.cov_controller.cov)
