# shellcheck shell=bash
# The vocabulary of the shell suites. A suite is a series of steps, then `finish`.
# A failed step prints "FAIL: <name>" with its output, and the suite carries on.
set -u

work=$(mktemp -d)
ns=default passed=0 failed=0 daemon=
export KUBECACHEDIR=$work/cache KUBERC=off
unset KUBECTL_EXTERNAL_DIFF KUBE_EDITOR
trap 'kill_daemon; rm -rf "$work"' EXIT

die() { echo "FAIL: $*"; exit 1; }
need() { local tool; for tool; do command -v "$tool" >/dev/null || die "$tool is not on PATH"; done; }
need kubectl timeout

# start_daemon COMMAND...: runs the suite's one background program, which ends with the suite.
start_daemon() { "$@" >"$work/daemon.out" 2>"$work/daemon.log" & daemon=$!; }
kill_daemon() {
  [[ -z $daemon ]] || { kill -KILL "$daemon"; wait "$daemon"; } 2>/dev/null
  daemon=
}

# step NAME: runs the body on stdin in a subshell that stops at the first failing command.
step() {
  local body status
  body=$(cat)
  # Not the condition of the `if`, where bash would ignore -e.
  (set -e -o pipefail; eval "$body") </dev/null >"$work/log" 2>&1
  status=$?
  if ((status == 0)); then
    passed=$((passed + 1))
    [[ -z ${VERBOSE:-} ]] || echo "ok: $1"
  else
    failed=$((failed + 1))
    echo "FAIL: $1"
    excerpt "$work/log"
  fi
}
excerpt() { tail -n 15 "$1" | cut -c1-400 | sed 's/^/    /'; }
finish() {
  if ((failed > 0)) && [[ -s $work/daemon.log ]]; then
    echo "The background program's log ends:"
    excerpt "$work/daemon.log"
  fi
  echo "$passed passed, $failed failed"
  ((passed > 0 && failed == 0))
}

# The assertions keep the command's output in $out, for `also` and `lacks`.
bad() { printf '%s\n' "$out" "$1" >&2; return 1; }
run() { out=$("$@" 2>&1) || bad "exit $? from: $*"; }
also() { local re; for re; do grep -Eq -- "$re" <<<"$out" || bad "no line matches: $re" || return; done; }
lacks() { ! grep -Eq -- "$1" <<<"$out" || bad "a line matches: $1"; }
says() { run "${@:2}" && also "$1"; }
is() { run "${@:2}" && { [[ $out == "$1" ]] || bad "wanted exactly: $1"; }; }
refuses() { if out=$("${@:2}" 2>&1); then bad "should have failed: ${*:2}"; else also "$1"; fi; }
soon() { local end=$((SECONDS + 30)); until "$@" 2>/dev/null; do ((SECONDS < end)) || { "$@"; return; }; sleep 0.1; done; }

k() { timeout 60 kubectl -n "$ns" "$@"; }
field() { k get "$1" -o "jsonpath=$2"; }
gone() { is "" k get "$@" --ignore-not-found -o name; }

# watch_into FILE ARGUMENTS...: follows `kubectl get -w` until the step ends.
watch_into() {
  timeout 60 kubectl -n "$ns" get -w --output-watch-events "${@:2}" >"$1" 2>&1 &
  watcher=$!
  trap 'kill $watcher 2>/dev/null || true' EXIT
}

# configmap NAME VALUE [MORE_METADATA]
configmap() {
  printf -- '---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: %s, %s}\ndata: {key: "%s"}\n' "$1" "${3:-}" "$2"
}

# family NAME [MORE_METADATA]: a ConfigMap and its dependent, NAME-child.
family() {
  local uid
  uid=$(k create configmap "$1" -o 'jsonpath={.metadata.uid}')
  local owner="{apiVersion: v1, kind: ConfigMap, name: $1, uid: $uid, blockOwnerDeletion: true}"
  configmap "$1-child" x "ownerReferences: [$owner], ${2:-}" | k create -f -
}

# The three modes of `kubectl delete --cascade`, in the current workspace and namespace.
cascade_steps() {
  step 'delete --cascade=background' <<'.'
family back
run k delete cm back --cascade=background
run k wait --for=delete cm/back-child --timeout=30s
.
  step 'delete --cascade=foreground' <<'.'
family fore 'finalizers: [example.com/hold]'
run k delete cm fore --cascade=foreground --wait=false
soon says '^20.*Z$' field cm/fore-child '{.metadata.deletionTimestamp}'
is foregroundDeletion field cm/fore '{.metadata.finalizers[*]}'
run k patch cm fore-child --type=merge -p '{"metadata":{"finalizers":null}}'
run k wait --for=delete cm/fore --timeout=30s
.
  step 'delete --cascade=orphan' <<'.'
family orphan
run k delete cm orphan --cascade=orphan --timeout=30s
is 'orphan-child,' field cm/orphan-child '{.metadata.name},{.metadata.ownerReferences}'
.
}
