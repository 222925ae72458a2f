workspace(name = "graft")

load("//tools/build:environment.bzl", "conda_environment")

# Stands in for the rule set that Bazel would otherwise download.
local_repository(
    name = "rules_cc",
    path = "tools/build/rules_cc",
)

conda_environment(name = "env")
