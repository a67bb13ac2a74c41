"""Our own commands on small and large inputs, to see that nothing grows faster than its input."""

import tempfile
import time
from functools import partial
from pathlib import Path

from tabulate import tabulate

from benchmarks import trees
from benchmarks.measure import measure_command
from benchmarks.run import BIN
from blink_core.demo import layouts
from blink_core.demo.clips import draw_clip
from blink_core.loader import BlinkDataset
from blink_core.paths import ProjectPaths


def _measure_commands(root: ProjectPaths, recordings: int) -> dict[str, float]:
    clip = draw_clip(60, (20,))
    template = root.path / "master.avi"
    layouts.write_video(template, clip.frames, 30)
    for number in range(recordings):
        (directory := root.raw_directory / "RN" / trees.SPLITS[number % 4] / "rn30" / str(number)).mkdir(parents=True)
        (directory / "rec.avi").hardlink_to(template)
        (tag := directory / "rec.tag").write_text(layouts.format_tag_file(trees.jitter_eyes(clip, number)))
    blink = partial(measure_command, BIN / "blink", "--root", root.path, DAGSTER_HOME="")
    build = partial(blink, "build", "rn30", "--no-features")
    times = {"--help": blink("--help").seconds, "build": build().seconds, "nothing changed": build().seconds}
    tag.write_text(layouts.format_tag_file(trees.jitter_eyes(clip, recordings)))
    times["one recording changed"] = build().seconds
    for command in ("status", "check", "report"):
        times[command] = blink(command, "rn30").seconds
    started = time.perf_counter()
    BlinkDataset(root.get_corpus_path("rn30"), "test")[0]
    return times | {"opening the file": time.perf_counter() - started}


def main() -> None:
    with tempfile.TemporaryDirectory() as directory:
        columns = {
            f"{count} recordings": _measure_commands(ProjectPaths(Path(directory, str(count))), count)
            for count in (9, 900)
        }
    rows = [[label, *(times[label] for times in columns.values())] for label in next(iter(columns.values()))]
    print(tabulate(rows, ["seconds", *columns], floatfmt=".2f"))


if __name__ == "__main__":
    main()
