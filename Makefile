PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
INSTALL = $(BIN)/uv pip install --quiet --compile-bytecode --python $(@D) -c constraints.txt
LOWEST := $(BIN)/uv pip install --quiet --python .venv-lowest
export UV_SYSTEM_CERTS := 1

.PHONY: demo test bench bench-accuracy test-lowest test-robot test-ros

demo: .venv/installed
	$(BIN)/spikeplace demo

test: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

# The oldest release of each dependency that we allow, with the test tools on top. TESTS picks some tests.
test-lowest: .venv/installed
	$(BIN)/uv venv --clear --python $(BIN)/python .venv-lowest
	$(LOWEST) --resolution lowest-direct -r pyproject.toml --extra all
	$(BIN)/uv pip freeze --python .venv-lowest > .venv-lowest/lowest.txt
	$(LOWEST) -c .venv-lowest/lowest.txt -e '.[dev]'
	$(LOWEST) -c constraints.txt --no-deps spikingjelly
	OMP_NUM_THREADS=1 .venv-lowest/bin/pytest $(or $(TESTS),--numprocesses 2 --dist loadfile)

test-robot: .venv-robot/installed
	SPIKEPLACE_ROBOT_VENV=.venv-robot $(BIN)/pytest tests/robot/test_robot.py

test-ros: .venv-ros/installed
	SPIKEPLACE_ROS_VENV=.venv-ros $(BIN)/pytest tests/robot/test_ros.py

bench: .venv/installed-bench
	$(BIN)/python -m benchmarks speed

bench-accuracy: .venv/installed-bench
	$(BIN)/python -m benchmarks accuracy

.venv/installed-bench: .venv/installed
	$(INSTALL) -e '.[bench]'
	touch $@

# These installs are editable, to share the compiled kernels of the other tests.
.venv-ros/installed: EXTRA = 'ros-rclpy[fastrtps]' ros-diagnostic-msgs ros-geometry-msgs ros-nav-msgs
.venv-robot/installed .venv-ros/installed: .venv/installed requirements-robot.txt
	$(PYTHON) -m venv --clear --without-pip $(@D)
	$(INSTALL) -r requirements-robot.txt $(EXTRA)
	$(INSTALL) --no-deps -e .
	touch $@

# SpikingJelly goes in without its dependencies: it asks for torchvision, which it does not need here.
.venv/installed: pyproject.toml constraints.txt .python-version
	$(PYTHON) -m venv --clear .venv
	$(BIN)/pip install --quiet -c constraints.txt uv
	$(INSTALL) -e '.[all,dev]'
	$(INSTALL) --no-deps spikingjelly
	$(BIN)/python -m compileall -q src
	touch $@
