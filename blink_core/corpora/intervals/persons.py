"""Assigns the persons that an interval file names to the faces that are built."""

import re
from collections.abc import Mapping

import numpy as np

from blink_core.config import CorpusConfig
from blink_core.corpora.face_selection import find_selection, format_tracks
from blink_core.corpora.intervals.model import IntervalFile
from blink_core.errors import AnnotationError, format_list
from blink_core.face_tracks import FaceTrack, VideoFaces

_NUMBER_PATTERN = re.compile(r"(?P<prefix>.*person[ _-]?)?(?P<number>\d{1,9})", re.IGNORECASE)


def _parse_track_number(person: str, track_count: int) -> int | None:
    """Return the track that `person` names, or None for a name or for a participant's number."""
    match = _NUMBER_PATTERN.fullmatch(person)
    if match and (match["prefix"] or int(match["number"]) < track_count):
        return int(match["number"])
    return None


def _contains_track(face: FaceTrack, track: FaceTrack) -> bool:
    return np.array_equal(face.face_boxes[face.frames == track.frames[0]], track.face_boxes[:1])


def _validate_only_person(file: IntervalFile, face: FaceTrack, faces: VideoFaces, is_chosen: bool) -> None:
    """Raise an error unless the person of `file` is `face`, the one of `faces` that is built or `is_chosen`."""
    if len(file.people) > 1:
        raise AnnotationError(
            f"{file.path} has several persons ({format_list(file.people)}), but one face is selected. Keep only that "
            "person's blinks, or set faces to all and use the tracks' numbers."
        )
    for person in file.people:
        number = _parse_track_number(person, len(faces.tracks))
        if number is None:
            is_built_face = is_chosen or all(_contains_track(face, track) for track in faces.tracks)
        else:
            is_built_face = number < len(faces.tracks) and _contains_track(face, faces.tracks[number])
        if not is_built_face:
            raise AnnotationError(
                f"{file.path} has the blinks of the person {person!r}, who may not be the face that is built. Choose "
                f"that person's track with select_faces, or correct the person to its number:{format_tracks(faces)}"
            )


def assign_people(
    file: IntervalFile, key: str, selected: Mapping[str, FaceTrack], faces: VideoFaces, config: CorpusConfig
) -> dict[str | None, str]:
    """Return the video id of each person that `file` covers. None stands for intervals without a person.

    `selected` has those of `faces` that `config` builds for the recording `key`, by video id.
    """
    video_ids = list(selected)
    if len(video_ids) == 1:
        is_chosen = find_selection(config, key) is not None
        is_listed_person = is_chosen and video_ids != [key] and all(_parse_track_number(p, 1) == 0 for p in file.people)
        if not is_listed_person:
            _validate_only_person(file, selected[video_ids[0]], faces, is_chosen)
        return dict.fromkeys([*file.people, None], video_ids[0])
    people: list[str | None] = [*file.people]
    if file.eye_states or not all(interval.person for interval in file.intervals):
        people.append(None)
    owners = {}
    for person in people:
        number = _parse_track_number(person or "", len(video_ids))
        if number is None or number >= len(video_ids):
            cause = f"the person {person!r} is no built face's number" if person else "a blink has no person"
            raise AnnotationError(
                f"{file.path}: {cause}, and the video shows several faces. Give each blink the number in its video id "
                f"as `person`, or choose one face with select_faces:{format_tracks(faces)}"
            )
        owners[person] = video_ids[number]
    return owners
