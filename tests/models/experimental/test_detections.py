from skipcast.core.evidence import Calibration, CalibrationPoint
from skipcast.core.sentences import TimedText
from skipcast.models.experimental.multimodal.detections import MAX_RUN_SECONDS, DetectionBuilder


def build_detections(log_odds, threshold=0.0, calibration=None):
    scored_segments = [(TimedText(4 * index, 4 * index + 4, ""), score) for index, score in enumerate(log_odds)]
    return list(DetectionBuilder(threshold, calibration).add_scores(scored_segments, is_final=True))


def test_detection_has_the_calibrated_mtbfp_of_its_confidence():
    calibration = Calibration(
        curve=[CalibrationPoint(0.6, 10), CalibrationPoint(0.9, 60), CalibrationPoint(0.999, 500)]
    )
    detections = build_detections([0.1, 0.1, -1, 1, 1, -1, 9, -1, 6, 6], calibration=calibration)
    assert [(detection.start, detection.end, detection.mtbfp) for detection in detections] == [
        (0, 8, 0),
        (12, 20, 10),
        (32, 40, 60),
    ]


def test_fixed_threshold_yields_no_mtbfp():
    detections = build_detections([-3, -1, -1, -3], threshold=-2)
    assert [(detection.start, detection.end, detection.mtbfp) for detection in detections] == [(4, 12, None)]


def test_run_longer_than_the_maximum_is_split():
    detections = build_detections([5] * 40)
    assert [(detection.start, detection.end) for detection in detections] == [
        (0, MAX_RUN_SECONDS),
        (MAX_RUN_SECONDS, 160),
    ]
