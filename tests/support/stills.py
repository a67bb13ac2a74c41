"""Small corpora of stills, whose pixels are equal on every machine."""

import cv2
import numpy as np

DAYS_ABOVE_PEOPLE = ("day1/p1", "day1/p2", "day2/p1", "day2/p2")


def write_stills(project, directories, name="lab", **settings):
    """Declare the corpus `name`, with two open and two closed eyes in each of `directories`."""
    project.write_config(name, adapter="eye_folders", image_size=8, **settings)
    for directory_index, directory in enumerate(directories):
        for image_index, label in enumerate(("open", "open", "closed", "closed")):
            number = 4 * directory_index + image_index
            pixels = np.arange(64).reshape(8, 8) * (number + 3) % 251
            path = project.raw_directory / name / directory / label / f"{number}.png"
            path.parent.mkdir(parents=True, exist_ok=True)
            cv2.imwrite(str(path), pixels.astype(np.uint8))


def write_metadata(project, text):
    (project.root.config_directory / "people.csv").write_text(text)
