#!/usr/bin/env bash
# pytest.sh PYTHON FILE...: runs tests of the built package. Bazel's --test_filter is pytest's -k.
set -euo pipefail

export PYTHONPATH=$PWD:$PWD/python:$PWD/test/python PYTHONDONTWRITEBYTECODE=1 PYTHONNOUSERSITE=1
export PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 OPENBLAS_NUM_THREADS=1
exec "$1" -P -m pytest -q -p no:cacheprovider -W error --rootdir=. --import-mode=importlib \
  "--basetemp=$TEST_TMPDIR/pytest" "--junitxml=$XML_OUTPUT_FILE" -k "${TESTBRIDGE_TEST_ONLY:-}" "${@:2}"
