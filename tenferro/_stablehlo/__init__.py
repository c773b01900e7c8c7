"""Programs as StableHLO text, in families named like those of the primitives."""
