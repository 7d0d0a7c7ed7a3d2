#!/usr/bin/env bash
# Checks and times an NVIDIA GPU. Each part runs, whatever became of the others.
cd "$(dirname "$0")/.." || exit
export XLA_PYTHON_CLIENT_PREALLOCATE=false
summary="" status=0

part() {
  local seconds=$1 name=$2 result=ok
  shift 2
  printf '\n== %s\n' "$name"
  timeout --kill-after=2 "$seconds" "$@" || {
    case $? in 124 | 137) result="stopped after $seconds s" ;; *) result=FAILED ;; esac
    status=1
  }
  summary+="$name: $result"$'\n'
}

recipes=(pca-blstm blstm-time blstm-freq history spectrum)
part 300 "verify" wearcast verify --device gpu
part 1200 "beside cuDNN" python benchmarks/speed.py --device gpu --no-pca --recipe "${recipes[@]}"
part 600 "bench" wearcast bench --device gpu --scan tuned
part 900 "tests" env WEARCAST_TEST_PLATFORMS=cuda,cpu pytest -q -n 4 tests/test_{rnn,training,pca}.py
printf '\n%s' "$summary"
exit $status
