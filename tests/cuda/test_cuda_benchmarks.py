import pytest


def test_the_gpu_suite_measures_and_prints(stand_in_backend, capsys):
    """With NumPy in CuPy's place and PyTorch on the CPU, so the times mean nothing."""
    pytest.importorskip("torch")
    pytest.importorskip("jax")
    from benchmarks import gpu, small
    from benchmarks.timing import Effort, Options

    rows = [gpu._enlarged(row, 8, 2) for row in small.ROWS]
    tables = [gpu.TABLES[0], gpu.Table("Larger", rows, "PyTorch", streams=True)]
    small_sizes = ("16x16 float64", "fft, 256 complex128")
    factored = [row for row in gpu.TABLES[-1].rows if row.name.endswith(small_sizes)]
    tables.append(gpu.TABLES[-1]._replace(rows=factored))
    gpu.print_tables(tables, Options(stand_in_backend, "", Effort(1, 0.001)), gpu.HOST_PEERS, 1e9)
    printed = capsys.readouterr().out
    assert "Of a copy" in printed and "matmul, 16x16" in printed
    assert all(f"| {row.name} " in printed for row in (*small.ROWS, *rows, *factored))
    assert "| svd, 16x16" in printed and "| fft, 256" in printed
