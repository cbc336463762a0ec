"""A started queue device for a test."""

import ridgeline


def open_device(options="cpu"):
    device = ridgeline.QueueDevice(f"ocm_tile_size=4M,{options}")
    device.configure()
    device.set_up_queue_pair(0)
    device.start()
    return device


def start(device, model, **options):
    """Loads and starts a ModelProto, and returns its id."""
    number = device.load_model(model.SerializeToString(), **options)
    device.start_model(number)
    return number


def run_all(device, model, feeds):
    """Sends them as one burst, and returns the finished requests."""
    requests = [ridgeline.Request(model, feed) for feed in feeds]
    assert device.enqueue_burst(0, requests) == len(requests)
    finished = []
    while len(finished) < len(requests):
        more = device.dequeue_burst(0, timeout=60)
        assert more
        finished += more
    assert finished == requests
    return finished
