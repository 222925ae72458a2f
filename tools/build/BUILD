# Build support: rules, the environment and the checks.

package(default_visibility = ["//visibility:public"])

config_setting(
    name = "sanitized",
    define_values = {"sanitized": "true"},
)

config_setting(
    name = "separate",
    define_values = {"batches": "false"},
)

constraint_setting(name = "compatibility")

# No platform has it. The one in @platforms would make Bazel download a rule set.
constraint_value(
    name = "never",
    constraint_setting = ":compatibility",
)
