#!/usr/bin/env bash
# Checks and times an NVIDIA GPU in ten minutes. Each part runs, whatever became of the others.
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

speed=(python benchmarks/speed.py --device gpu --no-pca --rounds 2)
part 50 "verify" wearcast verify --device gpu
part 160 "beside cuDNN" "${speed[@]}"
part 80 "ensembles beside cuDNN" "${speed[@]}" --recipe history spectrum
part 50 "beside ONNX Runtime" "${speed[@]}" --recipe pca-blstm --peers "ONNX Runtime"
part 100 "bench" wearcast bench --device gpu --scan tuned
part 145 "tests" env WEARCAST_TEST_PLATFORMS=cuda,cpu pytest -q -n 4 tests/test_{rnn,training,pca}.py
printf '\n%s' "$summary"
exit $status
