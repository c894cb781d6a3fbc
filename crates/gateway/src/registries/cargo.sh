# shellcheck shell=sh
# cargo has no command that prints its registry, but with no network it says what it failed to fetch.
cd "$(mktemp -d)" || exit
printf '[package]\nname = "survey"\nversion = "0.0.0"\n[lib]\npath = "lib.rs"\n[dependencies]\nlibc = "*"\n' >Cargo.toml
CARGO_NET_RETRY=0 CARGO_HTTP_DEBUG=false cargo generate-lockfile 2>&1 | sed -n 's|.*\(https\{0,1\}://[^ `]*/\)config\.json.*|\1|p'
