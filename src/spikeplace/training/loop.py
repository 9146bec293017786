"""The training loop: seeded, resumable, and data-parallel under torchrun."""

import io
import logging
import math
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel

from spikeplace.core import outputs
from spikeplace.core.errors import SpikeplaceError
from spikeplace.core.files import write_file
from spikeplace.core.progress import progress
from spikeplace.core.settings import Schedule

log = logging.getLogger(__name__)

CHECKPOINT_EVERY_S = 10.0
WARM_UP = 0.1
WEIGHT_DECAY = 0.01

Step = Callable[[nn.Module, np.ndarray], dict[str, Tensor]]
"""The losses of a module on the samples with these indices."""


@contextmanager
def training_device(seed: int) -> Iterator[torch.device]:
    """A GPU if there is one. Seeds torch inside the block only, and joins torchrun's other processes."""
    cuda = torch.cuda.is_available()
    device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0))) if cuda else torch.device("cpu")
    if cuda and device.index >= (gpus := torch.cuda.device_count()):
        raise SpikeplaceError(f"each process needs a GPU of its own; give torchrun --nproc-per-node {gpus}")
    join = distributed.is_torchelastic_launched() and not distributed.is_initialized()
    if join:
        distributed.init_process_group("nccl" if cuda else "gloo", device_id=device if cuda else None)
    try:
        with torch.random.fork_rng([device] if cuda else []):
            torch.manual_seed(seed % 2**64)  # it takes no more bits
            yield device
    finally:
        if join:
            distributed.destroy_process_group()


@contextmanager
def one_thread() -> Iterator[None]:
    """For small operations. Threads gain little on them, and wait for each other on a busy machine."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def batches_per_epoch(samples: int, schedule: Schedule) -> int:
    return max(samples // schedule.batch, 1)


def optimise(
    module: nn.Module,
    step: Step,
    samples: int,
    schedule: Schedule,
    seed: int,
    groups: list[dict[str, object]] | None = None,
    checkpoint: tuple[Path, str] | None = None,
) -> None:
    """Train in place with AdamW, warming up and then decaying along a cosine.

    `checkpoint` is a file, and a key for the data and settings: a file with the same key is resumed.
    Each update draws its own random numbers, so a resumed run ends exactly as an unbroken one.
    """
    rank, world = (
        (distributed.get_rank(), distributed.get_world_size()) if distributed.is_initialized() else (0, 1)
    )
    per_epoch = batches_per_epoch(samples, schedule)
    updates = max(schedule.epochs * per_epoch, schedule.min_updates)
    if min(schedule.batch, samples) < 2 * world:
        raise SpikeplaceError(
            f"a batch of {schedule.batch} cannot be shared by {world} processes; start fewer"
        )
    optimiser = torch.optim.AdamW(
        groups or module.parameters(), schedule.rate, weight_decay=WEIGHT_DECAY, fused=True
    )
    rates = [group["lr"] for group in optimiser.param_groups]
    done = _resume(module, optimiser, *checkpoint) if checkpoint else 0
    driven = DistributedDataParallel(module) if world > 1 else module
    saved_at = time.monotonic()
    module.train()
    with progress("training", updates, enabled=rank == 0) as report:
        for update in range(done, updates):
            epoch, batch = divmod(update, per_epoch)
            if update == done or batch == 0:
                order = np.random.default_rng([seed, epoch]).permutation(samples)
            torch.manual_seed(np.random.SeedSequence([seed, update, rank]).generate_state(1)[0])
            along = (update + 0.5) / updates
            for group, rate in zip(optimiser.param_groups, rates, strict=True):
                group["lr"] = rate * min(along / WARM_UP, 1) * (1 + math.cos(math.pi * along)) / 2
            optimiser.zero_grad()
            losses = step(driven, order[batch * schedule.batch :][: schedule.batch][rank::world])
            loss = torch.stack(list(losses.values())).sum()
            loss.backward()
            if schedule.max_gradient:
                nn.utils.clip_grad_norm_(module.parameters(), schedule.max_gradient)
            optimiser.step()
            if not math.isfinite(value := loss.item()):
                raise SpikeplaceError(f"training diverged at update {update}; try another --seed")
            report(update + 1, f"loss {value:.3f}")
            if checkpoint and rank == 0 and time.monotonic() - saved_at > CHECKPOINT_EVERY_S:
                state = {"module": module.state_dict(), "optimiser": optimiser.state_dict()}
                content = io.BytesIO()  # torch reports a full disk only as an internal error
                torch.save(state | {"key": checkpoint[1], "done": update + 1}, content)
                write_file(checkpoint[0], outputs.CHECKPOINT, content.getvalue())
                saved_at = time.monotonic()
    # A neuron whose weights are NaN is only silent, so the loss does not show them.
    if not all(parameter.isfinite().all() for parameter in module.parameters()):
        raise SpikeplaceError("training diverged, and left weights that are not numbers; try another --seed")
    module.eval()


def _resume(module: nn.Module, optimiser: torch.optim.Optimizer, path: Path, key: str) -> int:
    if not (path.exists() and path.stat().st_size):
        return 0
    try:
        saved = torch.load(path, "cpu", weights_only=True)
        same = saved["key"] == key
    except Exception as error:
        raise SpikeplaceError(f"{path}: is not a readable checkpoint; delete it to train afresh") from error
    if not same:
        log.warning("%s was made with other trips or settings; training starts afresh", path)
        return 0
    module.load_state_dict(saved["module"])
    optimiser.load_state_dict(saved["optimiser"])
    log.info("resuming from %s after %d updates", path, saved["done"])
    return saved["done"]
