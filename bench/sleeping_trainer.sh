#!/usr/bin/env bash
# sleeping_trainer.sh LOG MEAN_SECONDS TRIAL_JSON: a search.command for rows/idle.py. It sleeps for
# 0.5 to 1.5 times the mean, and scores a noisy bowl. LOG gets the sleep's start, length and folder.
set -euo pipefail
export LC_ALL=C

log=$1 mean=$2 request=$3
task=${request#"${log%/*}/"}
digest=$(md5sum <<<"$task")
milliseconds=$((mean * (500 + 16#${digest:0:8} % 1001)))
printf -v seconds '%d.%03d' $((milliseconds / 1000)) $((milliseconds % 1000))

echo "$EPOCHREALTIME $seconds $task" >>"$log"
sleep "$seconds"
exec awk -v noise=$((16#${digest:8:4})) '{
  if (!sub(/.*"theta":\[/, "")) { print 100; exit }
  sub(/\].*/, "")
  count = split($0, theta, ",")
  for (k = 1; k <= count; k++) score += (log(theta[k] / 0.035) + 1.7 * (count - k)) ^ 2
  print sqrt(score) + noise / 65536 / 5
}' "$request"
