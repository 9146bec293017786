PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
LOWEST := $(BIN)/uv pip install --quiet --python .venv-lowest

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

test-robot: .venv/installed
	$(PYTHON) -m venv --clear .venv-robot
	.venv-robot/bin/pip install --quiet -c constraints.txt -r requirements-robot.txt
	.venv-robot/bin/pip install --quiet --no-deps .
	SPIKEPLACE_ROBOT_VENV=.venv-robot $(BIN)/pytest tests/robot/test_robot.py

# ROS announces itself to the whole network, so it runs where there is only loopback.
# The install is editable, to share the compiled kernels of the other tests.
test-ros: .venv/installed
	$(PYTHON) -m venv --clear .venv-ros
	.venv-ros/bin/pip install --quiet -c constraints.txt -r requirements-robot.txt 'ros-rclpy[fastrtps]' \
		ros-diagnostic-msgs ros-geometry-msgs ros-nav-msgs
	.venv-ros/bin/pip install --quiet --no-deps -e .
	SPIKEPLACE_ROS_VENV=.venv-ros unshare --map-root-user --net \
		sh -c 'ip link set lo up && $(BIN)/pytest tests/robot/test_ros.py'

bench: .venv/installed-bench
	$(BIN)/python -m benchmarks speed

bench-accuracy: .venv/installed-bench
	$(BIN)/python -m benchmarks accuracy

.venv/installed-bench: .venv/installed
	$(BIN)/pip install --quiet -c constraints.txt -e '.[bench]'
	touch $@

# SpikingJelly goes in without its dependencies: it asks for torchvision, which it does not need here.
.venv/installed: pyproject.toml constraints.txt .python-version
	$(PYTHON) -m venv --clear .venv
	$(BIN)/pip install --quiet -c constraints.txt -e '.[all,dev]'
	$(BIN)/pip install --quiet -c constraints.txt --no-deps spikingjelly
	touch $@
