# shellcheck shell=bash
# What .ci/run and .ci/quick have in common. Source it from the root of the checkout.

target=$(realpath -m "${CARGO_TARGET_DIR:-target}")

step() {
    printf '\n== [%ds] %s\n' "$SECONDS" "$*"
    "$@"
}

# Prints the folder of a pinned set of Python or npm packages, after installing it if need be.
pinned() {
    python3 tests/interop/pins/install.py "$target/tmp/pins" "$1"
}

# Fills the arrays `shell` and `python`. A script need not have an extension, so its first line
# counts too.
find_scripts() {
    local file first
    shell=() python=()
    while IFS= read -r file; do
        [[ -f $file ]] || continue
        IFS= read -r first <"$file" || true
        if [[ $file == *.sh || $first == '#!'*sh ]]; then
            shell+=("$file")
        elif [[ $file == *.py || $first == '#!'*python* ]]; then
            python+=("$file")
        fi
    done < <(git ls-files --cached --others --exclude-standard)
}

# The formatters and linters that take seconds.
quick_lints() {
    local lint
    lint=$(pinned lint)/bin
    find_scripts
    step cargo fmt --all --check
    step "$lint/ruff" check "${python[@]}"
    step "$lint/ruff" format --check "${python[@]}"
    step "$lint/shellcheck" "${shell[@]}"
}

clippy() {
    step cargo clippy --locked --all-targets -- -D warnings
}
