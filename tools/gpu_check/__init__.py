"""`python -m tools.gpu_check`: the CUDA backend on a real GPU.

The supervisor (`__main__`, `supervising`, `report`) needs only the standard library. Each part is a
module with `names(log)` and `run(names, log)`, which `worker` calls in processes that may crash.
"""
