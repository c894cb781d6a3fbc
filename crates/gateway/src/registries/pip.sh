# shellcheck shell=sh
# pip's own option parser knows its files, its variables and its default.
for python in python3 python; do
  "$python" -c '
from pip._internal.commands import create_command
options, _ = create_command("install").parse_args([])
print(options.index_url, *options.extra_index_urls, sep="\n")
' && exit
done
