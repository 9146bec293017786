from dataclasses import replace

import numpy as np
import pytest

from spikeplace.core.samples import NOTHING, Encoding, Sample
from spikeplace.runtime.places.codes import fit_codebook, make_coder, stored
from spikeplace.runtime.places.sequences import SequenceMatcher


@pytest.mark.parametrize("length", [1, 4, 5])
def test_the_match_is_the_papers_equation_5(site, length):
    rng, count = np.random.default_rng(0), len(site.places.t)
    mapped, asked = (rng.normal(size=(n, 16)) * rng.uniform(0.3, 3, (n, 1)) for n in (count, 12))
    encodings = [Encoding(latents.astype(np.float32), NOTHING) for latents in (*mapped, *asked)]
    codebook = fit_codebook("latents", encodings[:count], 16)
    codes, scales, lengths = stored(codebook, encodings[:count])
    index = site.index._replace(codebook=codebook, codes=codes, scales=scales, lengths=lengths)
    matcher, fixes = SequenceMatcher(replace(site, index=index), length), []
    for t, encoding in enumerate(encodings[count:]):
        fixes += matcher.update(
            Sample(t, NOTHING, np.zeros((32, 32)), 1, True), make_coder(codebook).code(encoding)
        )
    fixes += matcher.finish()

    def cosine(t, place):
        offsets = [k - length // 2 for k in range(length)]
        offsets = np.array([k for k in offsets if 0 <= t + k < len(asked) and 0 <= place + k < count])
        a, b = asked[t + offsets].ravel(), mapped[place + offsets].ravel()
        return a @ b / np.linalg.norm(a) / np.linalg.norm(b)

    assert [fix.t for fix in fixes] == list(range(12))
    for fix in fixes:
        best = max(cosine(fix.t, place) for place in range(count))
        assert cosine(fix.t, fix.place) == pytest.approx(best, abs=5e-3)
        assert (fix.x, fix.y) == tuple(site.places.xy[fix.place])
