# Sourced by the other scripts: finds or installs the system packages, and keeps a venv current.

repository=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
venv=$repository/.venv

say() { echo "$*" >&2; }

as_root() {
  if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

# need_packages [PROGRAM:DEBIAN-PACKAGE]...: what Genie itself needs, and any more that are named.
need_packages() {
  local pair missing=()
  for pair in bwrap:bubblewrap git:git rg:ripgrep prlimit:util-linux "$@"; do
    PATH=$PATH:/usr/sbin command -v "${pair%%:*}" >/dev/null || missing+=("${pair#*:}")
  done
  python3 -c 'import ensurepip' 2>/dev/null || missing+=(python3-venv)
  python3 -c 'import ctypes; ctypes.CDLL("libseccomp.so.2")' 2>/dev/null || missing+=(libseccomp2)
  python3 -c 'import ctypes; ctypes.CDLL("libgomp.so.1")' 2>/dev/null || missing+=(libgomp1)
  python3 -c 'import ssl; assert ssl.get_default_verify_paths().cafile' 2>/dev/null ||
    [ -s /etc/ssl/certs/ca-certificates.crt ] || missing+=(ca-certificates)
  [ ${#missing[@]} = 0 ] && return
  if ! command -v apt-get >/dev/null; then
    say "Please install these first (the names are Debian's): ${missing[*]}"
    exit 2
  fi
  say "Installing with apt: ${missing[*]}"
  as_root apt-get update -qq >&2
  as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" </dev/null >/dev/null
}

# need_venv EXTRAS: installs the checkout with those extras, again whenever pyproject.toml changes.
need_venv() {
  local stamp=$venv/installed-$1.toml
  cmp -s "$repository/pyproject.toml" "$stamp" || install_venv "$1" "$stamp"
  # pip does not compile a checkout, and a jail cannot, so each would compile all that it imports.
  "$venv/bin/python" -m compileall -q "$repository/src"
}

install_venv() {
  if ! python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then
    say "Genie needs Python 3.11 or newer as python3."
    exit 2
  fi
  say "Installing Genie and its Python packages in $venv"
  [ -x "$venv/bin/pip" ] || python3 -m venv "$venv"
  "$venv/bin/pip" install --quiet --disable-pip-version-check --editable "$repository[$1]" >&2
  cp "$repository/pyproject.toml" "$2"
}

# need_nix: the system's Nix if it can read current nixpkgs, and else one in the venv.
need_nix() {
  "$venv/bin/python" -c 'from genie_agent.sandbox.system import find_program, reads_nixpkgs
nix = find_program("nix")
raise SystemExit(not (nix and reads_nixpkgs(nix)))' && return
  say "Installing a recent Nix in $venv, for Genie alone"
  "$venv/bin/genie" install-nix >&2
}

# need_nix_of SUITE: the Nix of that release of Debian, for tests.
need_nix_of() {
  local folder=$repository/.cache/nix-$1
  "$folder/bin/nix" --version &>/dev/null && return
  say "Installing Nix in $folder"
  "$venv/bin/python" -m genie_agent.deploy.private_nix "$folder" "$1"
}

# need_synapse: the homeserver for tests, in a venv of its own so that it constrains nothing.
need_synapse() {
  local folder=$repository/.cache/synapse
  [ -x "$folder/bin/synapse_homeserver" ] && return
  say "Installing Synapse in $folder"
  python3 -m venv "$folder"
  "$folder/bin/pip" install --quiet --disable-pip-version-check 'matrix-synapse==1.163.*' >&2
}

# need_heisenbridge: a bridge to IRC, for tests.
need_heisenbridge() {
  local folder=$repository/.cache/heisenbridge
  [ -x "$folder/bin/heisenbridge" ] && return
  say "Installing heisenbridge in $folder"
  python3 -m venv "$folder"
  "$folder/bin/pip" install --quiet --disable-pip-version-check 'heisenbridge==1.15.*' >&2
}

# need_debian_13: a folder with a newer systemd than Debian 12 has. Only root can make it.
need_debian_13() {
  local folder=$repository/.cache/debian13 mirror
  local packages=systemd,dbus,python3,python3-venv,python3-systemd,bubblewrap,nix-bin,libdbi-perl,git,ripgrep,procps
  [ "$(cat "$folder/complete" 2>/dev/null)" = "$packages" ] && return
  need_packages debootstrap:debootstrap
  say "Installing Debian 13 in $folder"
  apt-get update -qq >&2
  mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | head -n 1)
  rm -rf --one-file-system "$folder"
  debootstrap --variant=minbase --include="$packages" trixie "$folder" ${mirror:+"$mirror"} >/dev/null
  echo "$packages" >"$folder/complete"
}

# need_claude: Claude Code, which the tests run in its jail against a mock of its API.
need_claude() {
  local folder=$repository/.cache/claude
  compgen -G "$folder/node_modules/@anthropic-ai/claude-code-linux-*/claude" >/dev/null && return
  need_packages npm:npm
  say "Installing Claude Code in $folder"
  npm install --loglevel=error --no-save --ignore-scripts --prefix "$folder" \
    @anthropic-ai/claude-code@2.1.358 >&2
}

# need_conda NAME PACKAGE...: servers that Debian lacks. Fails quietly where there is no micromamba.
need_conda() {
  local folder=$repository/.cache/$1
  shift
  [ -e "$folder/complete" ] && return
  command -v micromamba >/dev/null || return 1
  say "Installing $* in $folder"
  micromamba create --yes --quiet --prefix "$folder" --channel conda-forge "$@" >&2 &&
    touch "$folder/complete"
}

# need_matrix_client: matrix-js-sdk, with a Node that is new enough for it, which Debian's is not.
need_matrix_client() {
  local folder=$repository/.cache/matrix-js-sdk
  need_conda node nodejs=24 || return
  [ -d "$folder/node_modules/matrix-js-sdk" ] && return
  say "Installing matrix-js-sdk in $folder"
  PATH=$repository/.cache/node/bin:$PATH \
    npm install --loglevel=error --no-save --ignore-scripts --prefix "$folder" matrix-js-sdk@43 >&2
}

need_s3_server() { need_conda seaweedfs seaweedfs; }
need_kubernetes() { need_conda kubernetes kubernetes-server=1.34 etcd; }
