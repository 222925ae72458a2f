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
