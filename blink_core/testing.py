"""The contract test for adapters. Subclass `AdapterContract` in a pytest module."""

import shutil
from dataclasses import replace
from pathlib import Path

from blink_core.corpora.catalog import Catalog
from blink_core.corpora.corpus import Corpus
from blink_core.corpora.discovery import discover_recordings, list_directories
from blink_core.errors import BlinkError, NoRawDataError
from blink_core.execution.executors import Executors
from blink_core.paths import ProjectPaths
from blink_core.pipeline.build import BuildResult, build_corpus
from blink_core.report.diff import compare_files


class AdapterContract:
    """What must hold for the adapter of the corpus `name`, given a small example of it under `example_root`.

    The tests work on copies, so `example_root` is not modified.
    """

    name: str
    example_root: Path
    expected_samples: dict[str, int]  # by split; omit an empty split
    executors: Executors | None = None  # set it to reuse worker processes

    def _copy_example(self, directory: Path, only_listed_files: bool = False) -> Corpus:
        source = Catalog(ProjectPaths.resolve_root(self.example_root)).load_corpus(self.name)
        if only_listed_files:
            paths = [path for recording in discover_recordings(source).recordings for path in recording.files]
        else:
            paths = [path for raw_directory in list_directories(source) for path in raw_directory.ending("")]
        extra_paths = [*source.root.config_directory.glob("*.y*ml"), *source.root.path.glob("*.py")]
        for path in (*map(Path, paths), *extra_paths):
            (target := directory / path.relative_to(source.root.path)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, target)
        return Catalog(ProjectPaths.resolve_root(directory)).load_corpus(self.name)

    def _build_corpus(self, corpus: Corpus) -> BuildResult:
        return build_corpus(self.name, corpus.root.path, self.executors, features=False)

    def test_example_builds_with_expected_sample_counts(self, tmp_path: Path) -> None:
        """The example passes every blocking check, and its file has no local path."""
        result = self._build_corpus(self._copy_example(tmp_path))
        actual = {split: count for split, count in result.stats.per_subset.items() if count}
        assert actual == self.expected_samples, f"expected {self.expected_samples}, found {actual}"
        assert str(tmp_path).encode() not in result.path.read_bytes(), "the file contains the root's path"

    def test_listed_files_alone_give_same_samples(self, tmp_path: Path) -> None:
        """`read` opens only the files that `find` lists, which are all that the cache follows."""
        complete = self._build_corpus(self._copy_example(tmp_path / "complete"))
        listed = self._build_corpus(self._copy_example(tmp_path / "listed", only_listed_files=True))
        if complete.manifest.content_digest != listed.manifest.content_digest:
            with Executors(1) as executors:
                lines = compare_files(complete.path, listed.path, executors.tasks).format_lines()
            assert not lines, "\n".join(lines)

    def test_find_does_not_depend_on_directory_order(self, tmp_path: Path) -> None:
        """The keys, splits and groups are the same for any order of directories."""
        corpus = self._copy_example(tmp_path)
        directories, adapter = list_directories(corpus), corpus.load_adapter()
        forward, backward = (
            {replace(item, media=tuple(sorted(item.media))) for item in adapter.find(order, corpus.config)}
            for order in (directories, directories[::-1])
        )
        assert forward == backward, f"these recordings differ: {sorted(item.key for item in forward ^ backward)}"

    def test_unknown_file_is_listed(self, tmp_path: Path) -> None:
        """A file that the adapter does not use is reported."""
        corpus = self._copy_example(tmp_path)
        Path(list_directories(corpus)[0].path, "unknown.bin").touch()
        assert "unknown.bin" in "".join(discover_recordings(corpus).unused_files), "unknown.bin is not reported"

    def test_empty_directory_is_no_raw_data(self, tmp_path: Path) -> None:
        """`find` returns nothing for an empty directory, so that `blink build all` skips the corpus."""
        corpus = self._copy_example(tmp_path)
        shutil.rmtree(path := list_directories(corpus)[0].path)
        Path(path).mkdir()
        try:
            discover_recordings(corpus)
        except NoRawDataError:
            return
        raise AssertionError("expected NoRawDataError")

    def test_corrupt_annotation_raises_only_blink_error(self, tmp_path: Path) -> None:
        """An annotation file that is not text fails its recording, not the whole build."""
        corpus = self._copy_example(tmp_path)
        recording = discover_recordings(corpus).recordings[0]
        for path in recording.annotations:
            Path(path).write_bytes(b"\xff\x00corrupt")
        try:
            corpus.load_adapter().read(recording)
        except BlinkError:
            return
        assert not recording.annotations, "expected BlinkError for a corrupt annotation"
