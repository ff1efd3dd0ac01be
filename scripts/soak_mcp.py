"""Times warm calls of `aqe mcp`, then mixes 1,000 calls with edits and command-line runs. Prints JSON.

    python soak_mcp.py AQE PROJECT_DIR

The project is an indexed one, which gets a file of the script's own for a while.
"""

from __future__ import annotations

import json
import random
import re
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

CALLS = 1000


class Server:
    def __init__(self, aqe: str, project: str) -> None:
        self.process: Any = subprocess.Popen([aqe, "mcp", project], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        client = {"name": "soak", "version": "1"}
        self.ask("initialize", {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client})
        self.send({"method": "notifications/initialized"})

    def send(self, message: dict[str, Any]) -> None:
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self.process.stdin.flush()

    def ask(self, method: str, params: dict[str, Any]) -> Any:
        self.send({"id": 1, "method": method, "params": params})
        return json.loads(self.process.stdout.readline())["result"]

    def call(self, tool: str, arguments: dict[str, Any]) -> Any:
        result = self.ask("tools/call", {"name": tool, "arguments": arguments})
        if result.get("isError"):
            raise RuntimeError(f"{tool} {arguments}: {result['content']}")
        return result["structuredContent"]

    def megabytes(self) -> int:
        return int(Path(f"/proc/{self.process.pid}/status").read_text().split("VmRSS:")[1].split()[0]) // 1024


def drawn_call(tool: str, symbol: dict[str, Any]) -> dict[str, Any]:
    if tool == "code_search":
        return {"query": " ".join(re.findall(r"[A-Z]?[a-z]+", symbol["id"])[-6:])}
    return (
        {"path": symbol["path"]} if tool in ("code_deps", "code_impact", "code_context") else {"symbol": symbol["id"]}
    )


def main(aqe: str, project: str) -> None:
    exported = json.loads(subprocess.check_output([aqe, "code", "export", "-F", "json", project]))["symbols"]
    symbols = [it for it in exported if "::" in it["id"] and "tests/" not in it["path"]]
    tools = [f"code_{name}" for name in "search similar callers callees deps impact context".split()]
    server, draw, milliseconds = Server(aqe, project), random.Random(0), {}
    for tool in tools:
        times = []
        for symbol in draw.sample(symbols, 41):
            started = time.perf_counter()
            server.call(tool, drawn_call(tool, symbol))
            times.append(round(1000 * (time.perf_counter() - started), 1))
        milliseconds[tool] = {"median": statistics.median(times[1:]), "90%": sorted(times[1:])[35]}
    edited, megabytes = Path(project, "aqe_soak.py"), []
    try:
        for at in range(CALLS):
            if at % 20 == 0:
                edited.write_text(f"def soak_{at}():\n    return {at}\n\n\nsoak_{at}()\n")
                if server.call("code_callers", {"symbol": f"soak_{at}"})["results"][0]["id"] != edited.name:
                    raise RuntimeError("a stale answer")
            if at % 50 == 25:
                edited.write_text(f"def other_{at}(): ...\n")
                subprocess.run([aqe, "code", "index", project], check=True, capture_output=True)
            tool = draw.choice(tools)
            server.call(tool, drawn_call(tool, draw.choice(symbols)))
            megabytes += [server.megabytes()] * (at % 100 == 99)
    finally:
        edited.unlink(missing_ok=True)
        server.process.kill()
    print(json.dumps({"milliseconds": milliseconds, "megabytes after each 100 calls": megabytes}))


if __name__ == "__main__":
    main(*sys.argv[1:])
