"""The contract between users and backends. Import these names from `tenferro`."""
