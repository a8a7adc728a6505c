"""`SpillStore` keeps arrays in memory up to its budget."""

import numpy as np

from footpath.runtime.spill import SpillStore


def test_spills_past_budget_and_reuses_freed_bytes():
    spill_store, arrays = SpillStore(100_000), [np.arange(10_000) + offset for offset in range(3)]
    stored_arrays = [spill_store.put_array(array.copy()) for array in arrays]
    spill_store.release_pages()
    assert spill_store.spilled_bytes == 160_000
    assert all(map(np.array_equal, stored_arrays, arrays, strict=True))
    del stored_arrays
    spill_store.put_array(arrays[0].copy())
    assert spill_store.spilled_bytes == 160_000
