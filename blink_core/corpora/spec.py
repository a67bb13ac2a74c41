"""Derives what a corpus file holds from the configuration, the adapter and the recordings."""

import statistics
from collections.abc import Iterable, Sequence
from itertools import islice

from blink_core import schema as s
from blink_core.corpora.annotation import Recording
from blink_core.corpora.corpus import Corpus
from blink_core.errors import BlinkError, ConfigError, RecordingsFailedError, suggest_choice
from blink_core.fields import DIAGNOSTICS
from blink_core.schema import DatasetSpec, SchemaError

_OPTIONAL_FIELDS = (s.BLINK_PRESENCE, s.EYE_STATE, s.EYE_SIDE, s.HEAD_POSE, s.BLINK_IDS)
_MEASURED_RECORDINGS = 9


def needs_measured_fps(corpus: Corpus) -> bool:
    """Return whether `corpus` is video without an `fps` setting."""
    has_blinks = s.BLINK_PRESENCE in corpus.load_adapter().PROVIDES and corpus.config.has_blink_presence is not False
    return corpus.config.fps is None and has_blinks


def _measure_corpus_fps(corpus: Corpus, recordings: Iterable[Recording]) -> float:
    from blink_core.corpora.parsing import probe_files  # imports the decoders
    from blink_core.media.frame_rate import round_frame_rate

    rates, errors = [], []
    for recording in islice((r for r in recordings if not corpus.is_excluded(r.key)), _MEASURED_RECORDINGS):
        try:
            if fps := probe_files(corpus, recording).fps:
                rates.append(round_frame_rate(fps))
        except (BlinkError, OSError) as error:
            errors.append(f"\n  {recording.key}: {error}")
    if errors and not rates:
        raise RecordingsFailedError(f"{len(errors)} recording(s) of {corpus.name} failed:{''.join(errors)}")
    if not rates:
        raise ConfigError(f"The videos of {corpus.name} have no timestamps. Set fps in its YAML.")
    return statistics.median_low(rates)


def get_diagnostics(corpus: Corpus) -> tuple[str, ...]:
    """Return the names of the diagnostic fields of `corpus`."""
    provided = corpus.load_adapter().PROVIDES
    return tuple(field.name for field in DIAGNOSTICS if field.name in provided)


def derive_spec(corpus: Corpus, recordings: Sequence[Recording] = ()) -> DatasetSpec:
    """Return the spec of a build of `recordings` of `corpus`. Without an `fps` setting, measure the first ones."""
    config, adapter = corpus.config, corpus.load_adapter()
    fps = _measure_corpus_fps(corpus, recordings) if needs_measured_fps(corpus) else config.fps
    provided = frozenset(adapter.PROVIDES).difference(*{recording.lacks for recording in recordings})
    if not recordings:
        provided = provided.difference(getattr(adapter, "USUALLY_LACKS", ()))
    signals = {s.EYE_BLUR, s.EYE_EXPOSURE, *provided}
    if s.EYE_FEATURE in provided and config.features and config.feature_dim and fps:
        signals.add(s.EYE_CONTOUR_FIT)
    else:
        provided -= {s.EYE_FEATURE, s.HEAD_POSE}
    if config.has_blink_presence is False:
        provided -= {s.BLINK_IDS}
    for name in _OPTIONAL_FIELDS:
        if getattr(config, f"has_{name}") and name not in adapter.PROVIDES:
            raise ConfigError(f"{corpus.name} does not annotate {name}. Remove has_{name} from its YAML.")
    requested = s.QUALITY_SIGNALS if config.quality_signals is None else config.quality_signals
    for signal in set(requested) - set(s.QUALITY_SIGNALS):
        raise ConfigError(f"{corpus.name}: no quality signal {signal!r}. {suggest_choice(signal, s.QUALITY_SIGNALS)}")
    window_seconds = config.window_seconds if fps else None
    if fps and (clip_frames := getattr(adapter, "CLIP_FRAMES", None)):
        window_seconds = clip_frames / fps
    try:
        return DatasetSpec(
            corpus.name,
            fps,
            window_seconds,
            config.image_size,
            s.EYE_FEATURE_DIM if s.EYE_FEATURE in provided else None,
            quality_signals=tuple(name for name in s.QUALITY_SIGNALS if name in signals and name in requested),
            **{f"has_{n}": n in provided and getattr(config, f"has_{n}") is not False for n in _OPTIONAL_FIELDS},
        )
    except SchemaError as error:
        raise ConfigError(f"{error} Change the setting, or {corpus.root.get_config_path(corpus.name)}.") from None


def derive_stride(corpus: Corpus, spec: DatasetSpec) -> int:
    """Return the number of frames between the window starts of `corpus`, whose spec is `spec`."""
    is_single_window = not spec.is_video or hasattr(corpus.load_adapter(), "CLIP_FRAMES")
    stride = (None if is_single_window else corpus.config.stride) or max(1, spec.time_dim // 2)
    if stride > spec.time_dim:
        raise ConfigError(
            f"stride={stride} would skip frames: a window of {corpus.name} has {spec.time_dim}. "
            f"Set stride to {spec.time_dim} or less."
        )
    return stride
