# Sourced by the other scripts. `install ARGUMENTS` brings the checkout's .venv up to date.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
bin=$root/.venv/bin

install() {
  local stamp uv
  stamp=$root/.venv/installed-$({ echo "$@"; cat "$root/pyproject.toml"; } | cksum | cut -d' ' -f1)
  [[ -e $stamp ]] && return
  if ! python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then
    echo "sage needs Python 3.11 or later as python3" >&2
    exit 1
  fi
  echo "Setting up $root/.venv" >&2
  [[ -x $bin/python ]] || python3 -m venv "$root/.venv"
  uv=$(grep -o 'uv==[0-9.]*' "$root/pyproject.toml")
  [[ -x $bin/uv ]] || "$bin/python" -m pip install --quiet "$uv" >&2
  (cd "$root" && "$bin/uv" pip install --quiet --compile-bytecode --python "$bin/python" "$@")
  touch "$stamp"
}

develop() {
  install --editable '.[cluster,local]' --group dev
  cd "$root"
  PATH=$bin:$PATH
}
