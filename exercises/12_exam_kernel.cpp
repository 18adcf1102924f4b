/*
A mock exam: the operator SoftsignCustom.

Compute y = x / (1 + |x|) in float16. As in the exam, you complete three files: the tiling header
(`12_exam_tiling.h`), the host's tiling function (`12_exam_host.cpp`) and this kernel. The input is
8 x 2,048; the checker also tries other numbers of rows, from 1 to 125, so take the size from the
shape. Allow yourself 45 minutes, and try it without the lesson.

Goal: every element within 1e-3 of the true value, relative, plus one unit in its last place.

Size: about 55 lines in all.

Check: softmax-course check exercises/12_exam_kernel.cpp
Stuck? Add `--hint 1` to that command, then `--hint 2`.
*/
#include "kernel_operator.h"

using namespace AscendC;

#error "TODO: a class with Init, Process, CopyIn, Compute and CopyOut"

extern "C" __global__ __aicore__ void softsign_custom(GM_ADDR x, GM_ADDR y, GM_ADDR workspace,
                                                      GM_ADDR tiling) {
    GET_TILING_DATA(tilingData, tiling);
    #error "TODO: run it"
}
