"""What to use for the parts of aare that this package lacks."""

import dis
import re
import sys
from typing import NoReturn

_ADVICE = {
    r"FastPedestal\w*": "use Pedestal, whose push() stands for add_init_frame() and push_ema()",
    r"calculate_pedestal\w*": "use sluice.pedestal(darks), which has .mean and .noise",
    r"Gaussian\w*|\w+Scurve|Pol[12]|Minimizer|fit\w*": "use sluice.fit(curves, model), or sluice.calibrate for gains",
    r"apply_calibration|load_calibration|calibration": "use sluice.energy(frames, pedestal=..., gain=...)",
    r"count_switching_pixels": "sluice.Search counts them all in its summary, as switched_pixels",
    r"VarClusterFinder": "use the command `sluice events`",
    r"ClusterFinderCUDA\w*": "use sluice.find(frames, dark=..., threshold='track', device='gpu')",
    r"\w+HistogramCUDA": "use sluice.histogram(frames, device='gpu')",
    r"(Cluster[A-Za-z]*_)?Cluster\dx\d\w+": "use the class without that suffix, and give it cluster_size and dtype",
    r"JungfrauDataFile|RawSubFile|experimental": "use File, or sluice.open(path)",
    r"CtbRawFile|transform|apply_custom_weights": "use sluice.open(path, pixel_map=...) for a test board's samples",
    r"RawMasterFile|ScanParameters|FrameDiscardPolicy|ReadoutMode|UDPPortPosition": (
        "use RawFile(path).master, or sluice.open(path).details"
    ),
    r"__version__": "sluice.__version__ is Sluice's",
    r"Timer|add_colorbar|flat_list|random_pixels?|utils": "it does not touch detector data, so import it from aare",
}


def refuse(name: str) -> NoReturn:
    """The package's __getattr__."""
    advice = next((text for names, text in _ADVICE.items() if re.fullmatch(names, name)), None)
    if advice is None:
        raise AttributeError(f"module 'sluice.aare' has no attribute {name!r}")
    # `from sluice.aare import name` would replace an AttributeError's message with its own.
    caller = sys._getframe(1)
    importing = caller.f_code.co_code[caller.f_lasti] == dis.opmap["IMPORT_FROM"]
    raise (ImportError if importing else AttributeError)(f"sluice.aare has no {name}: {advice} (see docs/aare.md)")
