# shellcheck shell=sh
# A source of the form mirror+file:PATH has its addresses in that file.
# shellcheck disable=SC2016
apt-get indextargets --no-release-info --format '$(REPO_URI)' | sort -u | while read -r uri; do
  case $uri in
    mirror+file:*) path=${uri#mirror+file:}; cut -f1 "${path%/}" ;;
    *) echo "$uri" ;;
  esac
done
