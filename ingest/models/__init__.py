"""Opening a model, running it, and turning text into its tokens."""

import os

# torch then asks Linux for huge pages. Faulting activations in by 4 KB took a fifth of the time.
os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
