"""An empty stand-in: graft has no Java."""

JDK_BUILD_TEMPLATE = ""
