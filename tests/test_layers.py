import subprocess
import sys


def test_localizing_and_mapping_never_import_torch(map_file, trips):
    script = f"""
import sys, spikeplace
site = spikeplace.Site.load({str(map_file)!r}).map({str(trips["second"].events)!r})
known = sum(fix.status == "known" for fix in site.localize({str(trips["second"].events)!r}))
print(known > 100, "torch" in sys.modules)
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert result.stdout.split() == ["True", "False"]


def test_localizing_does_not_wait_for_the_parts_of_scipy_that_mapping_needs():
    script = "import sys, spikeplace.cli; spikeplace.Site; print(*sys.modules)"
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert not {"scipy.ndimage", "scipy.sparse", "scipy.spatial"} & set(result.stdout.split())
