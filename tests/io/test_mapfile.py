import pickle
from dataclasses import replace

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

from spikeplace import Localizer, Site, SpikeplaceError
from spikeplace.core.site import Priors
from spikeplace.io import mapfile
from spikeplace.io.mapfile import load_map, save_map


def test_a_map_comes_back_whole(site, map_file):
    np.testing.assert_equal(vars(load_map(map_file)), vars(site))


def test_a_large_maps_baselines_stay_on_the_disk_and_are_checked_all_the_same(site, tmp_path, monkeypatch):
    monkeypatch.setattr("spikeplace.io.mapfile._BLOCK_BYTES", 10_000)
    save_map(site, path := tmp_path / "large.map")
    loaded = Localizer(path).site
    assert isinstance(loaded.counts_index.codes.base, np.memmap)
    save_map(loaded, path)
    np.testing.assert_equal(vars(loaded), vars(site))
    np.testing.assert_equal(vars(load_map(path)), vars(site))
    damaged = bytearray(path.read_bytes())
    damaged[damaged.index(site.counts_index.codes[-1].tobytes())] ^= 1
    path.write_bytes(damaged)
    with pytest.raises(SpikeplaceError, match="checksum"):
        load_map(path, to_localize=True)


def test_a_loaded_map_outlasts_a_copy_over_its_file(site, tmp_path, monkeypatch):
    monkeypatch.setattr("spikeplace.io.mapfile._BLOCK_BYTES", 10_000)
    save_map(site, path := tmp_path / "large.map")
    loaded = Site.load(path)
    path.write_bytes(bytes(path.stat().st_size))
    np.testing.assert_equal(vars(loaded), vars(site))


@pytest.mark.parametrize("to_localize", [False, True])
def test_a_map_that_is_saved_anew_while_it_loads_is_not_damaged(site, to_localize, tmp_path, monkeypatch):
    def meanwhile(*arguments):
        (tmp_path / "newer.map").replace(path)
        return read_tensors(*arguments)

    save_map(site, path := tmp_path / "large.map")
    save_map(replace(site, hot=~site.hot, edges_index=None), tmp_path / "newer.map")
    read_tensors = mapfile._read_tensors
    monkeypatch.setattr(mapfile, "_read_tensors", meanwhile)
    monkeypatch.setattr(mapfile, "_BLOCK_BYTES", 10_000)
    np.testing.assert_equal(vars(load_map(path, to_localize=to_localize)), vars(site))


def test_damaged_maps_are_refused(map_file, tmp_path):
    whole, rng, path = map_file.read_bytes(), np.random.default_rng(0), tmp_path / "damaged.map"
    header = 8 + int.from_bytes(whole[:8], "little") - 8  # less the padding, which means nothing
    for trial in range(300):
        damaged = bytearray(whole)
        at = int(rng.integers(header if trial % 2 else len(whole)))
        if trial % 5:
            damaged[at] ^= 1 << rng.integers(8)
        else:
            del damaged[at:]
        path.write_bytes(damaged)
        with pytest.raises(SpikeplaceError, match=r"damaged\.map") as error:
            load_map(path)
        assert "\n" not in str(error.value)


def with_calibration(site, **changes):
    return replace(site, index=site.index._replace(calibration=site.index.calibration._replace(**changes)))


def with_keyframes(site, **parts):
    return replace(site, geometry=site.geometry._replace(keyframes=site.geometry.keyframes._replace(**parts)))


def with_array(site, name, change):
    codebook = site.index.codebook
    arrays = codebook.arrays | {name: change(codebook.arrays[name])}
    return replace(site, index=site.index._replace(codebook=codebook._replace(arrays=arrays)))


@pytest.mark.parametrize(
    "spoil",
    [
        lambda site: replace(site, places=site.places._replace(links=site.places.links + 10**6)),
        lambda site: replace(site, places=site.places._replace(links=site.places.links - 10**6)),
        lambda site: replace(site, index=site.index._replace(codes=site.index.codes[:, :-1])),
        lambda site: replace(
            site, weights=site.weights | {"encoder.readout.weight": np.zeros((128, 9), "f4")}
        ),
        lambda site: with_array(site, "centre", lambda centre: centre[1:]),
        lambda site: replace(site, weights=site.weights | {"encoder.descriptor.1.bias": np.zeros(3, "f4")}),
        lambda site: with_array(site, "basis_scales", lambda scales: scales[1:]),
        lambda site: with_calibration(site, floor=np.nan),
        lambda site: with_calibration(site, jolts=0.0),
        lambda site: with_calibration(site, priors=Priors(slip=2.0)),
        lambda site: with_keyframes(site, starts=site.geometry.keyframes.starts + 1),
        lambda site: with_keyframes(site, place=site.geometry.keyframes.place + 10**6),
        lambda site: with_keyframes(site, patches=site.geometry.keyframes.patches[:, 1:]),
        lambda site: replace(site, hot=site.hot[1:]),
    ],
)
def test_parts_that_do_not_fit_never_reach_the_kernels(site, spoil, tmp_path):
    save_map(spoil(site), tmp_path / "odd.map")
    with pytest.raises(SpikeplaceError, match="wrong"):
        load_map(tmp_path / "odd.map")


@pytest.mark.parametrize("name", ["mix", "latent_weight"])
def test_nor_do_those_of_format_1s_code(stepped, name, tmp_path):
    save_map(with_array(stepped, name, lambda array: array[1:]), tmp_path / "odd.map")
    with pytest.raises(SpikeplaceError, match="wrong"):
        load_map(tmp_path / "odd.map")


def test_a_pickle_is_not_run(tmp_path):
    class Payload:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    (tmp_path / "site.map").write_bytes(pickle.dumps(Payload()))
    with pytest.raises(SpikeplaceError, match="not a spikeplace map"):
        Site.load(tmp_path / "site.map")
    assert not (tmp_path / "ran").exists()


def test_a_later_format_asks_for_an_upgrade(map_file, tmp_path):
    with safe_open(map_file, "numpy") as file:
        save_file(load_file(map_file), tmp_path / "new.map", file.metadata() | {"spikeplace": "3"})
    with pytest.raises(SpikeplaceError, match=r"format 3.*upgrade"):
        load_map(tmp_path / "new.map")
