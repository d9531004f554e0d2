"""Tests and times SHAPE on this node, and writes OUTPUT_DIR/qualification.json."""

import argparse
import json
import multiprocessing
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from datetime import date
from pathlib import Path
from typing import Any, NoReturn

from qualification import checks, timings
from qualification.context import Context, Result
from row import DEFAULT_PEER_MODES, Bench

PACKAGE = Path(__file__).resolve().parents[1]
STOP_SIGNALS = (signal.SIGHUP, signal.SIGINT, signal.SIGTERM)
DEVICE_QUERY_TIMEOUT_SECONDS = 120


@dataclass(frozen=True)
class Part:
    run: Callable[[Context], Result]
    timeout_seconds: int
    is_timed: bool = False  # needs the machine to itself


# In the order in which they start. `compile` runs in the background until the first timed part.
PARTS = {
    "compile": Part(timings.compile_peers, 420),
    "tests": Part(checks.run_tests, 180),
    "startup": Part(checks.check_startup, 120),
    "nccl": Part(checks.check_all_reduce, 120),
    "stages": Part(checks.run_stages, 240),
    "training": Part(timings.time_training, 300, is_timed=True),
    "sampling": Part(timings.time_sampling, 180, is_timed=True),
    "proxies": Part(timings.time_proxies, 180, is_timed=True),
    "hessian": Part(timings.time_hessian, 120, is_timed=True),
    "scoring": Part(timings.time_scoring, 60, is_timed=True),
}


class PartProcess:
    """One part in a process group of its own, so that a crash or a hang ends only that part."""

    def __init__(self, name: str, context: Context, timeout_factor: float) -> None:
        self.name, self.log = name, context.output_directory / "logs" / f"{name}.log"
        self.timeout = timeout_factor * PARTS[name].timeout_seconds
        self.scratch = tempfile.TemporaryDirectory(prefix=".scratch-", dir=context.output_directory)
        self.outcome_file = Path(self.scratch.name) / "outcome.json"
        self.start_time = time.monotonic()
        context = replace(context, bench=replace(context.bench, scratch=Path(self.scratch.name)))
        self.process = multiprocessing.get_context("fork").Process(target=self.run, args=[context])
        self.process.start()
        assert self.process.pid is not None
        self.group_id = self.process.pid

    def run(self, context: Context) -> None:
        os.setpgid(0, 0)
        for number in STOP_SIGNALS:
            signal.signal(number, signal.SIG_DFL)
        with self.log.open("w") as log, open(os.devnull) as no_input:
            for descriptor, file in enumerate((no_input, log, log)):
                os.dup2(file.fileno(), descriptor)
        try:
            outcome = {"status": "passed"} | asdict(PARTS[self.name].run(context))
        except Exception as error:
            print(f"{type(error).__name__}: {error}", flush=True)
            outcome = {"status": "failed", "summary": str(error).strip().rpartition("\n")[2][:400]}
        outcome["seconds"] = time.monotonic() - self.start_time
        self.outcome_file.write_text(json.dumps(outcome))

    def stop(self) -> None:
        # SIGTERM lets mpirun end its ranks, which are in other process groups.
        for number in (signal.SIGTERM, signal.SIGKILL):
            with suppress(ProcessLookupError):
                os.killpg(self.group_id, number)
                time.sleep(2)
        self.process.join()

    def wait(self) -> dict[str, Any]:
        self.process.join(max(self.start_time + self.timeout - time.monotonic(), 0))
        timed_out = self.process.is_alive()
        outcome: dict[str, Any] = {
            "status": "timed out" if timed_out else "failed",
            "summary": f"no result after {time.monotonic() - self.start_time:.0f} s",
            "seconds": time.monotonic() - self.start_time,
        }
        self.stop()
        if self.outcome_file.exists():
            outcome = json.loads(self.outcome_file.read_text())
        if outcome["status"] != "passed":
            outcome["summary"] += f"; see logs/{self.log.name}"
        self.scratch.cleanup()
        return outcome


def format_table(record: dict[str, Any]) -> str:
    device, package = record["device"], record["package"]
    heading = (
        f"{device['name']}, {device['versions']}" if device else "CPU rehearsal; no GPU was tested"
    )
    lines = [
        f"{heading}. SHAPE {package['version']}, PyTorch {package['torch']}, {record['date']}.\n",
        "| Part | Status | Seconds | Result |\n|---|---|---|---|",
    ]
    for name in filter(record["parts"].__contains__, PARTS):
        part = record["parts"][name]
        lines.append(f"| `{name}` | {part['status']} | {part['seconds']:.0f} | {part['summary']} |")
    return "\n".join(lines) + "\n"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="qualify.sh",
        description=__doc__,
        epilog="DEVICE=cpu rehearses it without a GPU. PYTHON names the interpreter with PyTorch.",
    )
    parser.add_argument("output_directory", type=Path, metavar="OUTPUT_DIR")
    parser.add_argument("--data", metavar="PATH", help="real images; default: the embedded ones")
    parser.add_argument("--only", metavar="A,B", help=f"some of the parts: {', '.join(PARTS)}")
    parser.add_argument(
        "--timeout-factor", type=float, metavar="X", help="default: 1 on a GPU and 5 on a CPU"
    )
    arguments = parser.parse_args()
    names = list(PARTS) if arguments.only is None else arguments.only.replace(",", " ").split()
    if not names or set(names) - set(PARTS):
        parser.error(f"--only is '{arguments.only}', but the parts are {','.join(PARTS)}")
    arguments.names = [name for name in PARTS if name in names]
    if arguments.timeout_factor is not None and not 0 < arguments.timeout_factor <= 1000:
        parser.error(f"--timeout-factor is {arguments.timeout_factor}, but must be in (0, 1000]")
    if arguments.data and not Path(arguments.data).exists():
        parser.error(f"--data is '{arguments.data}', which does not exist")
    arguments.device = os.environ.get("DEVICE") or (
        "cuda" if Path("/dev/nvidiactl").exists() else "cpu"
    )
    if arguments.device not in DEFAULT_PEER_MODES:
        parser.error(f"DEVICE is '{arguments.device}', but must be cuda or cpu")
    return arguments


def exit_with_error(message: str) -> NoReturn:
    print(f"error: {message}", file=sys.stderr)
    sys.exit(2)


def make_context(arguments: argparse.Namespace) -> Context:
    output_directory = arguments.output_directory.resolve()
    bench = Bench(
        build=PACKAGE,
        scratch=output_directory,
        device=arguments.device,
        threads=len(os.sched_getaffinity(0)),
        wide=False,
        peer_modes=DEFAULT_PEER_MODES["cuda"] if arguments.device == "cuda" else ("eager",),
        has_diffusers=False,
        profile_directory=output_directory / "profiles",
    )
    data = str(Path(arguments.data).resolve()) if arguments.data else "builtin"
    context = Context(bench, output_directory, data)
    try:
        device = context.ask_driver("describe", [], timeout_seconds=DEVICE_QUERY_TIMEOUT_SECONDS)
        (output_directory / "logs").mkdir(parents=True, exist_ok=True)
    except subprocess.TimeoutExpired as error:
        exit_with_error(f"the {bench.device} device did not answer within {error.timeout:.0f} s")
    except OSError as error:
        exit_with_error(f"cannot create OUTPUT_DIR {output_directory}: {error.strerror}")
    except RuntimeError as error:
        exit_with_error(str(error).strip().rpartition("\n")[2].removeprefix("error: "))
    device.pop("device_megabytes", None)
    return replace(context, device=device)


def main() -> int:
    arguments = parse_arguments()
    context = make_context(arguments)
    timeout_factor = arguments.timeout_factor or (1 if context.on_gpu else 5)
    # Kept, so that a timed part can be rerun without compiling again.
    os.environ.setdefault("TORCHINDUCTOR_CACHE_DIR", str(context.output_directory / "peer-cache"))

    record_file = context.output_directory / "qualification.json"
    package = json.loads((PACKAGE / "package.json").read_text())
    record = {"package": package, "device": context.device, "date": str(date.today()), "parts": {}}
    if arguments.only and record_file.exists():
        try:
            previous = json.loads(record_file.read_text())
        except ValueError as error:
            exit_with_error(f"{record_file} is not valid JSON ({error}); delete it")
        if all(previous[key] == record[key] for key in ("package", "device")):
            record["parts"] = previous["parts"]

    running: list[PartProcess] = []

    def collect_last() -> None:
        name, outcome = running[-1].name, running[-1].wait()
        running.pop()
        print(f"{name}: {outcome['status']} in {outcome['seconds']:.0f} s", flush=True)
        record["parts"][name] = outcome
        record["passed"] = all(part["status"] == "passed" for part in record["parts"].values())
        record_file.write_text(json.dumps(record, indent=1, ensure_ascii=False) + "\n")
        record_file.with_suffix(".md").write_text(format_table(record))

    # A part that is not reached, because the job ends first, must not count as passed.
    for name in arguments.names:
        record["parts"][name] = {"status": "not run", "seconds": 0, "summary": ""}
    for number in STOP_SIGNALS:
        signal.signal(number, lambda received, _: sys.exit(128 + received))
    try:
        for name in arguments.names:
            if running and PARTS[name].is_timed:
                collect_last()
            print(f"{name}: started", flush=True)
            running.append(PartProcess(name, context, timeout_factor))
            if name != "compile":
                collect_last()
        if running:
            collect_last()
    finally:
        for number in STOP_SIGNALS:
            signal.signal(number, signal.SIG_IGN)
        for part in running:
            part.stop()
            part.scratch.cleanup()
    print(f"\n{format_table(record)}\nThe figures are in {record_file}.")
    return int(any(record["parts"][name]["status"] != "passed" for name in arguments.names))


if __name__ == "__main__":
    sys.exit(main())
