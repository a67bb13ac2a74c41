import numpy as np

from blink_core.report.charts import create_chart
from blink_core.validation.overview import compute_histogram


def test_histogram_has_visible_bars_for_values_outside_its_range():
    values = np.array([-120, -90, *[0] * 10_000, 90, 95, 170])
    bars = create_chart("yaw", compute_histogram(values, -90, 90), -90, 90)["bars"]
    assert [(bar["label"], bar["count"], bar["is_outlier"]) for bar in bars if bar["height"] >= 1] == [
        ("below -90", 1, True),
        ("-90 to -84", 1, False),
        ("0 to 6", 10_000, False),
        ("84 to 90", 1, False),
        ("above 90", 2, True),
    ]
