"""The best of several short batches, with no separate warm-up."""


def seconds_per_launch(run, wait, now):
    def batch():
        wait()
        start = now()
        for _ in range(4):
            run()
        wait()
        return (now() - start) / 4

    return min(batch() for _ in range(20))
