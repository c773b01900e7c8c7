"""What to install, for the errors that a missing or unsuitable CUDA causes."""

# The version that nvidia-smi shows is the driver's alone, and CUDA 13 dropped the older GPUs.
WHICH_EXTRA = (
    "install tenferro[cuda12] or tenferro[cuda13]: cuda13 needs a GPU of compute capability 7.5 "
    "or more (not a V100) and a driver of 580 or more; beside PyTorch, match torch.version.cuda"
)
