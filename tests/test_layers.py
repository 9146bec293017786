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
