"""Empty stand-ins: graft has no Java, and Bazel would download a JDK for these."""

def rules_java_dependencies():
    pass

def rules_java_toolchains():
    pass
