"""The chips, as data. Every figure names its source, or is listed as an assumption."""

from dataclasses import dataclass, fields, replace
from math import inf
from numbers import Real

# Vector instructions address UB in blocks, and handle eight blocks in one repeat.
# Source: asc-devkit, `SIMD_compute/high_dim_split.md`.
BLOCK_BYTES = 32
REPEAT_BYTES = 256


@dataclass(frozen=True)
class Costs:
    """What the cost model knows of a chip. Times count its cycles."""

    vector_cores: int
    clock_hz: float
    #: Bytes a second to and from global memory, loads and stores together, for the whole chip.
    bandwidth: float
    #: Cycles for one 256-byte repeat: of add, sub, mul, max, min or fill; of Brcb; of a reduction.
    simple_repeat: float
    brcb_repeat: float
    reduce_repeat: float
    #: Elements a cycle, in either float type: of exp, ln, sqrt or div; of a cast.
    special_rate: float
    cast_rate: float
    #: Whether one instruction subtracts and exponentiates.
    fused_exp_sub: bool
    #: From a transfer's last byte to its completion.
    load_latency: float
    store_latency: float
    #: The least time between the starts of two loads, or of two stores.
    load_interval: float
    store_interval: float
    #: The scalar unit's time to issue one instruction or flag, or to do one sum of its own.
    issue: float = 1
    #: From a vector instruction's last repeat to its result being in UB.
    vector_latency: float = 20
    #: From a pipe finishing to another seeing its flag. A barrier on all pipes takes as long.
    flag_latency: float = 10
    #: The scalar unit's time to read or write one element of UB.
    get_value: float = 30
    #: From the end of one block to the first instruction of the core's next.
    block_start: float = 50
    #: SIMT, for each warp: arithmetic; a load, store, atomic or barrier; a reduction or shuffle.
    warp_arithmetic: float = 0.5
    warp_access: float = 2
    warp_exchange: float = 5
    #: Starting the threads of a SIMT function.
    thread_launch: float = 50
    #: The figures above for which no source is known.
    assumptions: tuple[str, ...] = ()

    @property
    def core_bytes_per_cycle(self) -> float:
        """One vector core's fixed share of the bandwidth."""
        return self.bandwidth / self.clock_hz / self.vector_cores

    def changed(self, **figures: float) -> "Costs":
        names = [each.name for each in fields(self) if each.type in (int, float)]
        for name, value in figures.items():
            if name not in names:
                raise ValueError(f"There is no figure {name!r}. Choose from: {', '.join(names)}.")
            least = "above 0" if name in _DIVISORS else "0 or more"
            if not (isinstance(value, Real) and 0 <= value < inf) or (
                value == 0 and name in _DIVISORS
            ):
                raise ValueError(f"{name} must be a finite number, {least}; got {value!r}.")
            if name == "vector_cores" and not isinstance(value, int):
                raise ValueError(f"vector_cores must be a whole number; got {value!r}.")
        return replace(self, **figures)  # type: ignore[arg-type]


_DIVISORS = ("vector_cores", "clock_hz", "bandwidth", "special_rate", "cast_rate")
_ASSUMED_ON_BOTH = ("issue", "vector_latency", "flag_latency", "get_value", "block_start")
_SIMT_TIMES = ("warp_arithmetic", "warp_access", "warp_exchange", "thread_launch")
_TRANSFER_TIMES = ("load_latency", "store_latency", "load_interval", "store_interval")

_A950_COSTS = Costs(
    vector_cores=64,  # pypto, `platform_config/950PR_958x.ini`
    clock_hz=1650e6,  # the same file
    bandwidth=1.6e12,  # ops-math, `cross_platform_migration_guide.md`
    # Theoretical peaks: asc-devkit, `reg_vector_compute_interface_theoretical_perf_summary.md`.
    simple_repeat=1,
    reduce_repeat=1,
    special_rate=16,
    cast_rate=64,
    fused_exp_sub=True,
    brcb_repeat=1,  # assumed to equal the A2's
    # The estimates of TileLang's scheduler: `src/ascend/transform/estimate_latency.h`.
    load_latency=90,
    store_latency=180,
    load_interval=13,
    store_interval=10,
    assumptions=(*_ASSUMED_ON_BOTH, "brcb_repeat", *_SIMT_TIMES),
)

_A2_COSTS = Costs(
    vector_cores=48,  # pypto, `platform_config/A2A3.ini`
    clock_hz=1850e6,  # the same file, which lists only the cube's clock
    bandwidth=1.6e12,  # ops-math, `cross_platform_migration_guide.md`
    # Theoretical peaks: asc-devkit, `vector_instruction_theoretical_perf_summary.md`.
    simple_repeat=1,
    brcb_repeat=1,
    reduce_repeat=7,
    special_rate=32,
    cast_rate=64,
    fused_exp_sub=False,
    **{name: getattr(_A950_COSTS, name) for name in _TRANSFER_TIMES},  # assumed to equal the 950's
    assumptions=(*_ASSUMED_ON_BOTH, *_TRANSFER_TIMES),
)


@dataclass(frozen=True)
class Chip:
    """What one vector core offers a kernel."""

    name: str
    ub_capacity: int
    event_ids: int
    #: Whether a vector instruction sees the result of the one before it without a barrier.
    vector_in_order: bool
    costs: Costs


A2 = Chip(
    name="a2",
    ub_capacity=196_352,  # tilelang-ascend, `ascend_memory_planning.cc`
    event_ids=8,  # tilelang-ascend, `ascend_sync_insert.cc`
    vector_in_order=False,  # the same file puts a barrier between dependent vector instructions
    costs=_A2_COSTS,
)

A950 = Chip(
    name="950",
    ub_capacity=253_952,  # TileLang, `src/ascend/target_utils.h`
    event_ids=8,  # TileLang, `src/ascend/transform/ascend_pipe.h`
    vector_in_order=True,  # tilelang-ascend, `ascend_sync_insert.cc`, leaves that barrier out
    costs=_A950_COSTS,
)


def whole_blocks(n_bytes: int) -> int:
    """Round a byte count up to whole 32-byte blocks."""
    return -(-n_bytes // BLOCK_BYTES) * BLOCK_BYTES
