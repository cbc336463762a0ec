"""How the `ridge` device comes into a process. Each test has a new one."""

import os
import subprocess
import sys
import textwrap

import pytest

from built import MEMORY_ONLY, TOY

USE = "import torch; assert (torch.ones(2, device='ridge') + 1).sum().item() == 4"


def start(program, **environment):
    return subprocess.Popen(
        [sys.executable, "-c", textwrap.dedent(program)],
        env=os.environ | environment,
        stderr=subprocess.PIPE,
        text=True,
    )


def run(program, **environment):
    process = start(program, **environment)
    errors = process.communicate()[1]
    assert process.returncode == 0, errors


def test_importing_ridgeline_imports_no_framework():
    run("import sys, ridgeline; assert not {'torch', 'tensorplay'} & set(sys.modules)")


def test_a_program_that_never_names_the_device_loads_nothing():
    run("""
        import sys, torch
        torch.manual_seed(0)
        network = torch.nn.Linear(2, 2)
        for x in torch.utils.data.DataLoader([torch.ones(2)], pin_memory=True):
            torch.utils.checkpoint.checkpoint(network, x, use_reentrant=False).sum().backward()
        torch.optim.Adam(network.parameters()).step()
        with torch.random.fork_rng(), torch.profiler.profile():
            torch.compile(network, backend="aot_eager")(x)
        assert not torch.accelerator.is_available() and torch.ridge.is_available()
        assert "ridgeline" not in sys.modules

        network.to("ridge")(x.to("ridge")).sum().backward()
        assert torch.accelerator.is_available() and torch.ridge.initial_seed() == 0
    """)


def test_a_saved_tensor_may_be_the_first_use(tmp_path):
    run(f"import torch; torch.save(torch.ones(2, device='ridge'), '{tmp_path}/x')")
    run(f"import torch; assert str(torch.load('{tmp_path}/x').device) == 'ridge:0'")


def test_another_backend_keeps_the_slot(tmp_path):
    (tmp_path / "zeta.py").write_text(
        "import torch\ndef load():\n"
        "    torch.utils.rename_privateuse1_backend('zeta')\n"
        "    torch._register_device_module('zeta', torch.mtia)"
    )
    (tmp_path / "zeta-1.dist-info").mkdir()
    (tmp_path / "zeta-1.dist-info/METADATA").write_text("Name: zeta\nVersion: 1")
    (tmp_path / "zeta-1.dist-info/entry_points.txt").write_text("[torch.backends]\nzeta=zeta:load")
    program = """
        import pytest, torch, ridgeline
        assert torch.device("zeta").type == "zeta"
        with pytest.raises(ridgeline.UnsupportedError, match="'zeta' has it"):
            import ridgeline.torch
        assert torch.compile(torch.exp, backend="ridgeline")(torch.zeros(1)) == 1
    """
    run(program, PYTHONPATH=f"{os.environ['PYTHONPATH']}:{tmp_path}")


def test_two_processes_compile_the_adapter_once(tmp_path):
    processes = [start(USE, RIDGELINE_CACHE_DIR=str(tmp_path)) for _ in range(2)]
    errors = "".join(process.communicate()[1] for process in processes)
    assert [process.returncode for process in processes] == [0, 0], errors
    assert errors.count("compiling the PyTorch adapter") == 1
    run(USE, RIDGELINE_CACHE_DIR=str(tmp_path), CXX="/no/compiler")


def test_a_missing_compiler_is_named(tmp_path):
    errors = start(USE, RIDGELINE_CACHE_DIR=str(tmp_path), CXX="/no/compiler").communicate()[1]
    assert "'/no/compiler' did not start" in errors


@pytest.mark.parametrize("library", [TOY, MEMORY_ONLY], ids=["toy", "memory"])
def test_a_plug_in_is_a_further_index(library):
    program = """
        import torch, ridgeline.torch
        assert torch.ridge.get_device_name(torch.ridge.device_count() - 1) == "extra"
        host = torch.randn(4, 6)
        results = []
        for x in (host.to(torch.ridge.device_count() - 1), host):
            x[:, ::2] = 2
            x.requires_grad_()
            (x @ x.t() + 1).relu().softmax(1)[1:, 0].sum().backward()
            results.append(x.grad.cpu())
        torch.testing.assert_close(*results)
        assert not ridgeline.torch.count_host_fallbacks()
    """
    run(program, RIDGELINE_DEVICE_LIBRARIES=f"extra={library}", TORCH_DEVICE_BACKEND_AUTOLOAD="0")


def test_a_forked_child_goes_on_using_the_cpu():
    run(f"""
        {USE}
        import os
        x = torch.ones(300, 300, device="ridge")
        x @ x
        if (child := os.fork()) == 0:
            os._exit(int((x @ x)[0, 0].item() != 300))
        assert os.waitpid(child, 0)[1] == 0
    """)
