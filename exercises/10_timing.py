"""Time a device that does not wait for you.

A call to an NPU kernel returns as soon as the work is queued, so a stopwatch around it times the
queueing. Write a function that finds how long one launch really takes. It gets three functions:
`launch()` queues the kernel once, `synchronize()` waits until the queue is empty, and `clock()`
gives the time in seconds. On real hardware they would be your kernel, `torch.npu.synchronize` and
`time.perf_counter`.

The check passes in a simulated device with a real one's habits. The first launch compiles; the next
few run slowly; earlier work may still be in the queue; and about one launch in ten is held up by
another program. So you need no NPU, and no time passes.

Goal: an undisturbed launch's time to within 5%, from at most 200 launches.

Size: about 10 lines of plain Python.

Check: softmax-course check exercises/10_timing.py
Stuck? Add `--hint 1` to that command, then `--hint 2`.
"""


def seconds_per_launch(launch, synchronize, clock):
    # TODO: this is the stopwatch that gives impossible speeds
    start = clock()
    launch()
    return clock() - start
