import gc
import os

from hypothesis import settings

# Test workers already fill the cores, and idle BLAS threads spin. Workers inherit this.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

# With no deadline, a busy machine fails no test, and every kernel is tested in compiled form.
# `automata/test_default_settings.py` runs without this profile, as users do.
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=int(os.environ.get("HYPOTHESIS_EXAMPLES", "40")),
)
settings.load_profile("seeded")

collect_ignore = ["automata/files"]  # programs for the type checkers, with deliberate mistakes


def pytest_collection_finish():
    gc.freeze()  # or every full collection walks all the modules and tests again
