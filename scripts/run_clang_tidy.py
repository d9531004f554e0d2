"""Runs clang-tidy on the C++ sources of a build, with third-party headers precompiled.

Parsing the standard library, LibTorch and GoogleTest again for each source would take most of
clang-tidy's time. Sources with the same compiler options share one precompiled header.
"""

import argparse
import json
import re
import shlex
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

CLANG = "clang++-22"
COMMON_HEADERS = (
    "algorithm",
    "chrono",
    "cmath",
    "filesystem",
    "fstream",
    "functional",
    "map",
    "ranges",
    "set",
    "fmt/ranges.h",
)
# A header is precompiled as well if the source's command contains the key.
HEADER_BY_OPTION = {
    "/eigen3": "Eigen/Dense",
    "-DAT_PER_OPERATOR_HEADERS": "ATen/core/Tensor.h",
    "-DGTEST_LINKED_AS_SHARED_LIBRARY": "gmock/gmock.h",
}
# Precompiling takes about as long as it saves on two sources.
MIN_SOURCES_PER_HEADER = 3


class HeaderSpec(NamedTuple):
    """The inputs of one precompiled header."""

    compiler: str
    options: tuple[str, ...]
    headers: tuple[str, ...]


def get_header_spec(command: str) -> HeaderSpec:
    compiler, *arguments = shlex.split(command)
    options = []
    for previous, argument in zip(["", *arguments], arguments, strict=False):
        if previous == "-isystem":
            options.append(f"-isystem{argument}")
        elif re.match(r"-(O|f|m|pthread|std=|D(NDEBUG|_GLIBCXX|AT_|FMT_|GTEST_))", argument):
            options.append(argument)
    headers = [header for option, header in HEADER_BY_OPTION.items() if option in command]
    return HeaderSpec(compiler, tuple(options), (*COMMON_HEADERS, *headers))


def precompile_header(spec: HeaderSpec, include_option: str, header: Path) -> Path:
    header.write_text("".join(f"#include <{name}>\n" for name in spec.headers))
    output = header.with_suffix(".pch")
    # Like clang-tidy, look for libstdc++ beside the build's compiler.
    command = [CLANG, "-ccc-install-dir", str(Path(spec.compiler).parent), *spec.options]
    command += [include_option, "-fpch-instantiate-templates", "-x", "c++-header"]
    subprocess.run([*command, header, "-o", output], check=True)
    return output


def check_source(source: str, build_directory: Path, compiler_options: list[str]) -> bool:
    """Prints the findings in `source`, and returns whether there are none."""
    command = ["clang-tidy", "-quiet", "-p", str(build_directory), source]
    command += [f"-extra-arg={option}" for option in compiler_options]
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if result.returncode != 0:
        print(result.stdout or f"{source}: exit status {result.returncode}", flush=True)
    return result.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build_directory", type=Path)
    parser.add_argument("tools_directory", type=Path)
    parser.add_argument("job_count", type=int)
    parser.add_argument("pattern", help="regular expression that selects source paths")
    arguments = parser.parse_args()

    entries = json.loads((arguments.build_directory / "compile_commands.json").read_text())
    # A source that several targets compile is checked once.
    entry_by_source = {
        entry["file"]: entry
        for entry in entries
        if entry["file"].endswith(".cpp") and re.search(arguments.pattern, entry["file"])
    }
    if not entry_by_source:
        parser.error(f"no source in {arguments.build_directory} matches '{arguments.pattern}'")
    spec_by_source = {
        source: get_header_spec(entry["command"]) for source, entry in entry_by_source.items()
    }
    source_counts = Counter(spec_by_source.values())
    shared_specs = [spec for spec, n in source_counts.items() if n >= MIN_SOURCES_PER_HEADER]
    # GCC searches its environment's include directory by default, and clang does not.
    include_option = f"-isystem{arguments.tools_directory}/include"

    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(arguments.job_count) as pool:
        database_directory = Path(scratch)
        database = json.dumps(list(entry_by_source.values()))
        (database_directory / "compile_commands.json").write_text(database)
        header_futures = {
            spec: pool.submit(precompile_header, spec, include_option, Path(scratch, f"{i}.hpp"))
            for i, spec in enumerate(shared_specs)
        }
        header_by_spec = {spec: future.result() for spec, future in header_futures.items()}
        futures = []
        for source, spec in spec_by_source.items():
            options = [include_option]
            if spec in header_by_spec:
                options += ["-include-pch", str(header_by_spec[spec])]
            futures.append(pool.submit(check_source, source, database_directory, options))
        failure_count = sum(not future.result() for future in futures)

    if failure_count:
        print(f"clang-tidy failed on {failure_count} of {len(futures)} sources", file=sys.stderr)
    return int(failure_count > 0)


if __name__ == "__main__":
    sys.exit(main())
