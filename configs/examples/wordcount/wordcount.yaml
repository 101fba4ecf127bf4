# Prepare a text, count its words in 8 shards, merge the counts, and report the total: 720000.
#
#   ejd agent --jobs-dir configs/examples/wordcount
#   ejd trigger wordcount --wait
#   ejd logs wordcount-report
#
# On several hosts, WORK must be a folder that they all mount. Each step may safely
# start again, so the total is right even if an agent is killed in mid-run.

name: wordcount
description: Count the words of a text in 8 parts
shards: 8
failover: true
timeout: 5m
env: {WORK: /tmp/ejd-wordcount}

# Once a run, before any shard.
before: |
  set -eu
  mkdir -p "$WORK"
  [ -O "$WORK" ] && [ ! -L "$WORK" ] || { echo "$WORK is not this user's own" >&2; exit 1; }
  mkdir -p "$WORK/$EJD_RUN_ID"
  cd "$WORK/$EJD_RUN_ID"
  yes the quick brown fox jumps over the lazy dog | head -n 80000 >text
  split --number=l/"$EJD_SHARD_TOTAL" --numeric-suffixes --suffix-length=4 text part-

# What a shard writes to EJD_OUTPUT reaches the last step.
command: |
  set -eu
  sleep 3    # time enough to kill an agent, and watch another take over
  part=$WORK/$EJD_RUN_ID/$(printf part-%04d "$EJD_SHARD_INDEX")
  wc -w <"$part" >"$EJD_OUTPUT"
  echo "$(cat "$EJD_OUTPUT") words in $part"

# Once a run, after every shard has ended, however it ended.
after: |
  set -eu
  [ -z "$EJD_FAILED_SHARDS" ] || { echo "shards $EJD_FAILED_SHARDS failed" >&2; exit 1; }
  # With jq: jq 'map(.output | tonumber) | add' "$EJD_RESULTS"
  grep -o '"output": *"[0-9]*' "$EJD_RESULTS" | awk -F '"' '{ total += $4 } END { print total }' |
    tee "$WORK/total-$EJD_SCHEDULED_AT"
  rm -rf "$WORK/$EJD_RUN_ID"

---
name: wordcount-report
description: Say how many words there were
# In place of a schedule: it runs when wordcount has succeeded, and has the same slot.
needs: [wordcount]
failover: true
env: {WORK: /tmp/ejd-wordcount}
command: |
  set -eu
  total=$(cat "$WORK/total-$EJD_SCHEDULED_AT")
  echo "the text has $total words"
