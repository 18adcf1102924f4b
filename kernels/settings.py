"""What the A2 kernels ask of the compiler. Each setting is off unless it is turned on here."""

import npulab.a2 as tilelang

PASS_CONFIGS = {
    # These two mark the kernel's body as work for the vector cores, not for the cube core.
    tilelang.PassConfigKey.TL_ASCEND_AUTO_CV_COMBINE: True,
    tilelang.PassConfigKey.TL_ASCEND_AUTO_CV_SYNC: True,
    # Insert the flags and barriers that keep the pipes from overtaking each other (lesson 00).
    tilelang.PassConfigKey.TL_ASCEND_AUTO_SYNC: True,
    # Once fresh UB runs out, reuse the space of buffers that are no longer needed (lesson 02).
    tilelang.PassConfigKey.TL_ASCEND_MEMORY_PLANNING: True,
}
