"""The camera's share of the motion between two frames (Wang and Schmid, 2013)."""

import cv2
import numpy as np

from .patches import Floats

REGIONS = 320  # the frame is cut into about this many squares, each of which gives one match
MIN_MATCHES, MIN_INLIERS = 50, 25


def camera_motion(points: Floats, motion: Floats, width: int, height: int) -> Floats:
    """How each of `points` (n, 2) would move if only the camera did; zeros if that cannot be told."""
    still = np.zeros_like(motion)
    # With a vote for each region, a richly textured object cannot outvote a larger, plainer background.
    side = (width * height / REGIONS) ** 0.5
    regions = (points[:, 1] / side).astype(np.intp) * (int(width / side) + 1) + (points[:, 0] / side).astype(
        np.intp
    )
    voters = np.full(regions.max(initial=0) + 1, len(points))
    np.minimum.at(voters, regions, np.arange(len(points)))
    voters = voters[voters < len(points)]
    if len(voters) <= MIN_MATCHES:
        return still
    # OpenCV seeds this RANSAC afresh on every call, so the result depends on nothing that came before.
    homography, inliers = cv2.findHomography(
        points[voters], points[voters] + motion[voters], cv2.USAC_DEFAULT, 1.0, maxIters=200
    )
    if homography is None or inliers.sum() <= MIN_INLIERS:
        return still
    # On a blank background, all that there is to match is the objects, and they are not the camera.
    if len(voters) < REGIONS / 2 and inliers.sum() < REGIONS / 3:
        return still
    return np.asarray(cv2.perspectiveTransform(points[None], homography)[0] - points, np.float32)
