import random

from tenferro_typed.bounded_cache import BoundedCache


def test_a_cycle_a_little_longer_than_the_cache_mostly_hits():
    cache, misses = BoundedCache(400), 0
    for sweep in range(10):
        for key in range(420):
            if cache.get(key) is None:
                assert cache.put(key, str(key)) == str(key)
                misses += sweep > 0
            assert len(cache) <= 400
    assert misses < 0.15 * 9 * 420


def test_eviction_leaves_the_global_generator_alone():
    cache, before = BoundedCache(2), random.getstate()
    for key in range(10):
        cache.put(key, key)
    assert random.getstate() == before and cache.get(9) == 9
