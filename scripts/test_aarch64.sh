#!/bin/sh
# Cross-builds for aarch64 in FOLDER, and runs the C++ tests and some of pytest's under qemu-user:
# test_aarch64.sh FOLDER PYTEST_ARGUMENTS...
set -eu
mkdir -p "$1"
folder=$(realpath "$1")
root=$folder/root
shift

# Debian's packages are only unpacked, so none of their code runs.
[ -d "$root" ] || mmdebstrap -q --variant=extract --arch=arm64 \
  --include="$PACKAGES libgtest-dev libpython3-dev python3" bookworm "$root"
[ -d "$folder/packages" ] || .venv/bin/pip install --disable-pip-version-check -q --target "$folder/packages" \
  --python-version 3.11 --only-binary :all: --platform manylinux_2_28_aarch64 \
  --platform manylinux2014_aarch64 -c requirements/test.txt hypothesis nanobind onnx onnxruntime pytest

# ONNX Runtime, the tests' oracle, crashes on the host's description of its processors.
mkdir -p "$root/proc"
printf 'processor: %d\nCPU implementer: 0x41\nCPU architecture: 8\nCPU part: 0xd0c\n\n' \
  $(seq 0 $(($(nproc --all) - 1))) >"$root/proc/cpuinfo"

cat >"$folder/python3" <<END
#!/bin/sh
export PYTHONHOME="$root/usr" PYTHONPATH="$folder/packages:$folder/build/python"
exec qemu-aarch64 -L "$root" -cpu neoverse-n1 -0 "$folder/python3" "$root/usr/bin/python3" "\$@"
END
chmod +x "$folder/python3"

cmake -S . -B "$folder/build" -G Ninja --log-level=WARNING -DCMAKE_SYSTEM_NAME=Linux \
  -DCMAKE_SYSTEM_PROCESSOR=aarch64 -DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++ \
  -DCMAKE_SYSROOT="$root" -DCMAKE_FIND_ROOT_PATH_MODE_INCLUDE=ONLY -DCMAKE_FIND_ROOT_PATH="$folder/packages" \
  -DCMAKE_CROSSCOMPILING_EMULATOR="qemu-aarch64;-L;$root;-cpu;neoverse-n1" \
  -DPython_EXECUTABLE="$folder/python3" -DRIDGELINE_PYTHON=ON -DRIDGELINE_TESTS=ON \
  -DRIDGELINE_EXAMPLES=OFF
cmake --build "$folder/build" --target ridgeline_python ridgeline_cli ridgeline_tests
ctest --test-dir "$folder/build" --output-on-failure --no-tests=error
"$folder/python3" -m pytest -q "$@"
