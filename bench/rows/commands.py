"""Training and sampling through the commands that users type, with start-up told apart."""

import child
from cases import network_cases, options
from row import Bench, Row

SECONDS_BETWEEN_CHECKPOINTS = 600  # the default


def measure(bench: Bench) -> list[Row]:
    case = network_cases(bench)[0]
    on_gpu = bench.device == "cuda"
    common = case.settings(bench) + [
        "data.path=builtin",
        "data.validation=8",
        "target.schedules=linear",
    ]
    common += ["sample.preview=1", "sample.steps=1"]

    def seconds(stage: str, run: str, *settings: str) -> float:
        words = [
            "--stage",
            stage,
            "--run",
            str(bench.scratch / run),
            *options([*common, *settings]),
        ]
        return child.run(child.as_user(bench, "shape_mpi", *words)).seconds

    steps = 500 if on_gpu else 4
    short = seconds("target", "short", f"target.steps={steps}")
    long = seconds("target", "long", f"target.steps={3 * steps}")
    step = (long - short) / (2 * steps)
    # Six checkpoints in place of two.
    often = seconds(
        "target", "often", f"target.steps={3 * steps}", f"checkpoint.every_steps={steps // 2}"
    )
    checkpoint = max(often - long, 0) / 4

    count, passes = (4096, 50) if on_gpu else (case.batch * bench.threads, 5)
    few, many = (
        seconds(
            "sample", "short", f"target.steps={steps}", f"sample.count={count}", f"sample.steps={n}"
        )
        for n in (passes, 3 * passes)
    )
    a_pass = (many - few) / (2 * passes)
    return [
        Row(
            "--stage target",
            str(case),
            "ms a step",
            1e3 * step,
            note=f"and {short - steps * step:.1f} s to start and finish",
        ),
        Row(
            "--stage sample",
            str(case),
            "ms a step",
            1e3 * a_pass * case.batch / count,
            note=f"and {few - passes * a_pass:.1f} s to start and finish",
        ),
        Row(
            "Checkpoints",
            str(case),
            "% of training",
            100 * checkpoint / SECONDS_BETWEEN_CHECKPOINTS,
            goal=1,
            note=f"{checkpoint:.2f} s each, with its curves",
        ),
    ]
