"""Localizing the mapped trips on their own landmarks, to learn what a measurement is worth."""

from collections.abc import Sequence

import numpy as np

from spikeplace.core.geometry import Fit
from spikeplace.runtime.geometry.measure import SECTORS
from spikeplace.runtime.geometry.view import KEYFRAMES, Viewer

MIRRORED = 4  # one probe in so many is mirrored too
ELLIPSE_90 = 4.6  # the squared Mahalanobis distance that holds 90%, in two dimensions
MIN_CONTRAST = 1.8  # of a true pose's support over chance's
MAX_ERROR = 0.2  # spacings
MIN_SHARE = 0.7
# The mapped trips share their noise with the landmarks, so they look better than a later trip will. That
# one's errors are about this many radians for each pixel that the fit assumes, however fine the pixels are.
LEAST_ERROR_RAD = 0.0114
CLEAR = 0.33  # the usual support below which those errors grow


def fit_on(
    viewer: Viewer,
    images: Sequence[np.ndarray],
    samples: np.ndarray,
    cameras: np.ndarray,
    room: np.ndarray,
    probes: int,
) -> Fit | None:
    """From each view's sample, level camera and room. None if the landmarks do not find those cameras.

    So many `probes` of the views are measured, each without the keyframe that is nearest to it, which shares
    most of its tracks. A view's mirror image is a scene of the same kind that is not on the map.
    """
    geometry, rows, chance = viewer.geometry, [], []
    width_rad = np.radians(geometry.lens.fov_deg)
    for number, view in enumerate(np.unique(np.linspace(0, len(cameras) - 1, probes, dtype=int))):
        edges, camera = images[samples[view]], cameras[view]
        near = viewer.nearest(room[view], camera, KEYFRAMES + 1)
        if len(near) < 2:
            continue
        found = viewer.measure(viewer.panorama(edges), near[1:], camera, viewer.rough)
        error, spread = found.camera[:2] - camera[:2], np.linalg.inv(found.information)
        distance2 = error @ np.linalg.inv(spread[:2, :2]) @ error
        rows.append((found.support, np.hypot(*error), distance2, found.misfit, found.breadth(width_rad)))
        if number % MIRRORED == 0:
            mirrored = viewer.panorama(np.ascontiguousarray(edges[:, ::-1]))
            others = (near[0] + np.arange(1, 4) * len(viewer.rooms) // 4) % len(viewer.rooms)
            chance.append(viewer.search(mirrored, others.tolist())[1].support)
    if not chance:
        return None
    support, error_m, distance2, misfit, breadth = np.array(rows).T
    luck = float(np.median(chance))
    found_again = (support > MIN_CONTRAST * luck) & (error_m < MAX_ERROR * geometry.spacing_m)
    if luck <= 0 or found_again.mean() < MIN_SHARE:
        return None
    usual = float(np.median(support))
    seen = float(np.quantile(distance2[found_again], 0.9)) / ELLIPSE_90
    inflation = max(seen, (LEAST_ERROR_RAD / geometry.step) ** 2 * max(CLEAR / usual, 1))
    return geometry.fit._replace(
        support=usual,
        chance=luck,
        misfit=float(np.median(misfit)),
        inflation=inflation,
        breadth=min(int(np.quantile(breadth, 0.2)), SECTORS - 1),
    )
