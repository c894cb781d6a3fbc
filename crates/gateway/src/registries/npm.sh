# shellcheck shell=sh
npm config get registry
npm config list | sed -n 's/^@[^ ]*:registry = "\(.*\)"$/\1/p'
