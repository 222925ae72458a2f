"""The manual's projects, with the system's compilers and its GoogleTest."""

import pytest
from user import (
    CHECKOUT,
    ENVIRONMENT,
    FULL,
    VERSION,
    assert_built_from_the_cache,
    assert_command_runs_plugin,
    assert_prints_scores,
    needs,
    run,
    snippets,
)


def assert_programs_work(prefix, project, built):
    assert_prints_scores(run([built / "run_file", "model.onnx", "image.npy"], project))
    output = run(
        [built / "my_test"], project, PLUGIN=built / "libmine.so", PLUGIN_MODEL="twice.onnx"
    )
    assert "[  PASSED  ] 4 tests" in output
    assert_command_runs_plugin(prefix / "bin/graft", built / "libmine.so", project)


@needs("g++", "cmake", "make", "gtest")
def test_cmake_with_gcc(prefix, project):
    lists, commands = snippets("CMake")
    (project / "CMakeLists.txt").write_text(lists)
    run(commands, project, PREFIX=prefix, CXX="g++")
    assert_programs_work(prefix, project, project / "build")


@needs("cmake", "make")
@pytest.mark.parametrize(
    ("wanted", "found"),
    [
        (f"{VERSION} EXACT", 1),
        ("0.0.1", 1),
        ("99", 0),
        (f"0...<{VERSION}", 0),
        (f"0...{VERSION}", 1),
    ],
)
def test_cmake_compares_versions(prefix, tmp_path, wanted, found):
    (tmp_path / "CMakeLists.txt").write_text(
        f"cmake_minimum_required(VERSION 3.19)\nproject(example NONE)\n"
        f"find_package(graft {wanted} QUIET)\nmessage(found=${{graft_FOUND}})\n"
    )
    assert f"found={found}" in run(["cmake", ".", f"-DCMAKE_PREFIX_PATH={prefix}"], tmp_path)


@needs("clang++", "pkg-config", "gtest")
def test_pkg_config_with_clang(prefix, project):
    run(snippets("pkg-config")[0], project, PREFIX=prefix, CXX="clang++ -Wall -Wextra -Werror")
    assert_programs_work(prefix, project, project)
    version = run(
        "pkg-config --modversion graft", project, PKG_CONFIG_PATH=prefix / "lib/pkgconfig"
    )
    assert version.strip() == VERSION


@needs("g++", "git", "gtest")
def test_bazel_from_a_git_url(prefix, repository, project):
    workspace, build = snippets("Bazel")
    commit = run("git rev-parse HEAD", repository).strip()
    workspace = workspace.replace("URL", repository.as_uri()).replace("COMMIT", commit)
    (project / "WORKSPACE").write_text(workspace)
    (project / "BUILD").write_text(
        build + 'cc_binary(name = "libmine.so", srcs = ["my_operator.cc"], linkshared = True,'
        ' copts = ["-std=c++20"], deps = ["@graft//:graft"])\n'
    )
    (project / "googletest").mkdir()
    (project / "googletest/WORKSPACE").touch()
    (project / "googletest/BUILD").write_text(
        'cc_library(name = "gtest_main", linkopts = ["-lgtest_main", "-lgtest"],'
        ' visibility = ["//visibility:public"])\n'
    )
    # These stand in for what a user's Bazel would download.
    (project / ".bazelrc").write_text(f"""
        startup --host_jvm_args=-XX:+UseSerialGC --host_jvm_args=-XX:TieredStopAtLevel=1
        common --noenable_bzlmod --repo_env=CC=/usr/bin/gcc
        common --override_repository=googletest={project}/googletest
        common --override_repository=rules_cc={CHECKOUT}/tools/build/rules_cc
        common --override_repository=rules_java_builtin={CHECKOUT}/tools/build/rules_java
    """)
    log = run(
        f"{ENVIRONMENT}/bin/bazel-real --batch --nohome_rc --output_base={project}-output "
        f"--output_user_root={ENVIRONMENT}/share/bazel build //:all @graft//:command",
        project,
        base=FULL,
        JAVA_HOME=ENVIRONMENT / "lib/jvm",
    )
    assert_built_from_the_cache(log)
    assert_programs_work(
        project / f"{project}-output/external/graft_installed", project, project / "bazel-bin"
    )
    # A program's runfiles hold all that it needs.
    run("cp -rL bazel-bin/run_file.runfiles copied", project)
    assert_prints_scores(run("copied/*/run_file model.onnx image.npy", project))
