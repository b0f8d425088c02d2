"""The router container's command: runs HAProxy and reloads it in place when its file changes.

The script is part of the pod template, so ANY edit of it restarts every router in every fleet. That is
why its explanation is here and not in it:

- The release's router image promises only HAProxy, a POSIX shell and `sleep`.
- The kubelet may swap the mounted file at any moment. It is read once, and that copy is both checked
  and loaded. HAProxy never reads the mount.
- `good.cfg` only ever receives text that passed the check. It lies on a volume that outlives the
  container, so a restart beside a bad ConfigMap serves the last good file.
- `seen` changes only once the copies are written, so a full disk is tried again, while a refused file
  is reported once.
- On SIGUSR2 HAProxy's master hands the listening sockets to a new worker, and the old worker keeps its
  connections until they end.
- The kubelet rewrites `$$` and `$(NAME)` in a command, so the script uses neither.
"""

_SCRIPT = """\
mounted=$1 next=$2/next.cfg good=$2/good.cfg
seen= master= nap=

accept() {
  text=
  while IFS= read -r line || [ -n "$line" ]; do
    text="$text$line
"
  done <"$mounted" || return 1
  [ "$text" != "$seen" ] || return 1
  printf %s "$text" >"$next" || return 1
  if ! haproxy -c -f "$next"; then
    seen=$text
    echo "router: refused a configuration that fails the check" >&2
    return 1
  fi
  printf %s "$text" >"$good" && seen=$text
}

stop() {
  [ -z "$nap" ] || kill "$nap" 2>/dev/null
  [ -z "$master" ] || { kill -s "$1" "$master"; wait "$master"; }
  exit 0
}

trap 'stop TERM' TERM INT
trap 'stop USR1' USR1

if ! accept && ! { [ -s "$good" ] && haproxy -c -f "$good"; }; then
  echo "router: no usable configuration" >&2
  exit 1
fi
haproxy -W -db -f "$good" &
master=$!

while :; do
  sleep 2 &
  nap=$!
  wait "$nap"
  nap=
  kill -0 "$master" 2>/dev/null || break
  if accept; then
    echo "router: reloading"
    kill -s USR2 "$master"
  fi
done
echo "router: haproxy exited" >&2
exit 1
"""


def supervisor_command(config_file: str, state_folder: str) -> list[str]:
    return ["/bin/sh", "-c", _SCRIPT, "router", config_file, state_folder]
