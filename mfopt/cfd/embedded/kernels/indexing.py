"""From (i, j, k) to the flat index space of `layout`."""

from mfopt.cfd.embedded.kernels.jit import inlined, unsigned
from mfopt.cfd.embedded.layout import SPANWISE, STREAMWISE, Block, Mesh


@inlined
def block_of(mesh: Mesh, level: int) -> Block:
    """Level 0 is the finest."""
    each = mesh.blocks
    return Block(
        each[level, 0], each[level, 1], each[level, 2], each[level, 3], each[level, 4], each[level, 5], each[level, 6]
    )


@inlined
def index(block: Block, i: int, j: int, k: int) -> int:
    """Of a cell; ghosts have i, j or k below 0 or past the end."""
    return unsigned(block.first + i + j * block.plane + k * block.row)


@inlined
def stride(block: Block, axis: int) -> int:
    """From a cell to its upper neighbour."""
    return unsigned(1 if axis == STREAMWISE else block.plane if axis == SPANWISE else block.row)


@inlined
def plane_run(block: Block, j: int) -> tuple[int, int]:
    """Start and end of the cells at one j. The ghosts between its rows come along; their time step is 0."""
    return index(block, 0, j, 0), index(block, 0, j, block.nk)


@inlined
def row_run(block: Block, j: int, k: int) -> tuple[int, int]:
    """Start and end of one streamwise row of cells."""
    return index(block, 0, j, k), index(block, block.ni, j, k)
