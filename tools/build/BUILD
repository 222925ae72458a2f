# Build support: rules, the environment and the checks.
