#!/usr/bin/env bash
# Writes a file of each stored format into data/NAME, where formats_test reads it from then on.
# Run it for a release that adds an operator or changes a format. Earlier folders never change.
set -euo pipefail

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
folder=$here/data/${1:?usage: write_files.sh NAME}
mkdir "$folder"
"$here/../../dev" bazel run //test/formats:write_samples -- "$folder"
GRAFT_OPERATORS_FILE=$folder/operators.graft "$here/../../dev" bazel run //test/opr:opr_test -- --gtest_brief=1
