"""Register code, and the tile operations that compare, choose and count."""

import pytest
import torch

import npulab
import npulab.pypto.language as pl

vf = pl.Vf
X = torch.randn(8, 128, generator=torch.Generator().manual_seed(0))


def through(work):
    """`work(out, a, b)` on tiles of zeros, of X and of X upside down."""

    @pl.jit
    def kernel(
        x: pl.Tensor[[16, 128], pl.DT_FP32],
        y: pl.Tensor[[8, 128], pl.DT_FP32],
    ):
        tiles = pl.make_tile_group(
            type=pl.TileType([8, 128], pl.DT_FP32), addrs=0, mutex_ids=[0, 1, 2]
        )
        with pl.section_vector():
            pl.expands(tiles[0], 0.0)
            pl.load(tiles[1], x, [0, 0])
            pl.load(tiles[2], x, [8, 0])
            work(tiles[0], tiles[1], tiles[2])
            pl.store(y, tiles[0], [0, 0])

    return kernel[1].with_output()(torch.cat([X, X.flip(0)]))


def test_a_softmax_in_registers_with_a_tail():
    @pl.vector_function
    def softmax(out, a, b):
        every = vf.create_mask()
        for row in pl.range(8):
            total = vf.full(0.0, every, dtype=pl.DT_FP32)
            for at in pl.range(0, 100, 64):
                live = vf.update_mask(100 - at)
                part = vf.reduce_sum(vf.exp(vf.load_align(a, [row, at]), live), live)
                total = vf.add(total, part, every)
            for at in pl.range(0, 100, 64):
                live = vf.update_mask(100 - at)
                terms = vf.exp(vf.load_align(a, [row, at]), live)
                share = vf.div(terms, vf.full(total, every), live)
                vf.store_align(out + (row * 128 + at), share, live)

    y = through(softmax)
    torch.testing.assert_close(y[:, :100], X[:, :100].softmax(-1))
    assert not y[:, 100:].any()


def test_a_load_waits_for_a_store_only_after_a_barrier():
    def copying_twice(barrier):
        @pl.vector_function
        def copy(out, a, b):
            every = vf.create_mask()
            vf.store_align(b, vf.load_align(a), every)
            if barrier:
                vf.mem_bar()
            vf.store_align(out, vf.load_align(b), every)

        return copy

    assert torch.equal(through(copying_twice(True))[0, :64], X[0, :64])
    with pytest.raises(npulab.RaceError, match=r"MemBarMode\.VST_VLD"):
        through(copying_twice(False))


def test_compare_and_select():
    def smaller(out, a, b):
        mask = pl.make_tile(pl.TileType([8, 128], pl.DT_UINT8), addr=16384)
        pl.lt(mask, a, b)
        pl.select(out, mask, a, b, b)

    assert torch.equal(through(smaller), torch.minimum(X, X.flip(0)))


def test_a_partial_sum_copies_the_rest():
    def add_corner(out, a, b):
        pl.set_validshape(b, [3, 13])
        pl.partadd(out, a, b)

    expected = X.clone()
    expected[:3, :13] += X.flip(0)[:3, :13]
    assert torch.equal(through(add_corner), expected)


def test_argmax_of_each_column():
    def positions(out, a, b):
        found = pl.make_tile(pl.TileType([1, 128], pl.DT_INT32), addr=16384)
        pl.argmax(found, a, b, dim=1)
        pl.set_validshape(out, [1, 128])
        pl.cast(out, found)
        pl.set_validshape(out, [8, 128])

    assert torch.equal(through(positions)[0], X.argmax(0).float())


def test_the_destination_given_last_is_reported_on_its_line():
    def swapped(out, a, b):
        total = pl.make_tile(pl.TileType([8, 128], pl.DT_FP32), addr=16384)
        pl.add(a, b, total)
        pl.move(out, total)

    with pytest.raises(npulab.UninitializedError, match="destination-last") as caught:
        through(swapped)
    assert caught.value.sites[0].text == "pl.add(a, b, total)"
