# run.sh SECONDS BYTES: runs the command in /genie/command, and logs both ends of its two outputs.
#
# A Pod's log mixes the streams and drops long ones, so each becomes one bounded line of base64.
# The command goes from its file to xargs, and this shell never reads it.
set -o pipefail
seconds=$1 kept=$2

evaluate() {
  timeout --signal=KILL "$seconds" xargs --null --exit --max-chars=1000000 --arg-file=/genie/command \
    env --ignore-environment PATH="$PATH" ${NIX_SSL_CERT_FILE:+"NIX_SSL_CERT_FILE=$NIX_SSL_CERT_FILE"}
}

# One byte more than is kept shows that the middle is missing.
both_ends() { { head --bytes="$kept" && tail --bytes=$((kept + 1)); } | base64 --wrap=0; }

exec 4>&1
printf 'stdout:'
errors=$({ { evaluate 2>&1 >&3 3>&- 4>&- 5>&- | both_ends >&5; } 3>&1 | both_ends >&4; } 5>&1 2>/dev/null)
status=$?
printf '\nstderr:%s\n' "$errors"

case $status in
  123) exit 1 ;;   # xargs: Nix failed.
  124 | 125) exit 134 ;; # xargs: Nix crashed or was killed.
  137) exit 124 ;; # timeout killed them all.
  *) exit $status ;;
esac
