"""A kernel that is launched as the blocks of a `T.Kernel`."""

from typing import Any

import torch

from npulab.diagnostics.errors import KernelSourceError, fault
from npulab.isa.chips import MAX_BLOCKS
from npulab.runtime.kernel import Kernel
from npulab.runtime.launch import Launch


class BlockKernel(Kernel):
    """As on a chip, a wrong number of blocks compiles, and fails at the launch."""

    def _prepare(self, *args: Any, **kwargs: Any) -> tuple[Launch, list[torch.Tensor]]:
        launch, outputs = super()._prepare(*args, **kwargs)
        count = launch.n_cores // self.program.cores_per_block
        if not 1 <= count <= MAX_BLOCKS:
            site = self.program.launch_site or self.program.site
            code = "block-count" if count else "no-blocks"
            fault(KernelSourceError.of(code, site, count=count, most=MAX_BLOCKS))
        return launch, outputs
