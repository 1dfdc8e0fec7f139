#!/bin/sh
# Install spaCy's small English pipeline, which `vidcap-extract --transitions` parses captions with.
#
# Usage: scripts/install_spacy_model.sh PYTHON
#
# The pipeline is not on PyPI. Where `spacy download` cannot reach it, conda-forge's package of the
# same files is copied into PYTHON's environment.
set -eu

if [ $# -ne 1 ]; then
    echo "usage: $0 PYTHON" >&2
    exit 2
fi
python=$1
model=en_core_web_sm

installed() {
    # Looked up and not imported, since importing it loads spaCy, which takes seconds.
    "$python" -I -c "import importlib.metadata as m; m.version('$model')" 2>/dev/null
}

installed && exit 0

if ! series=$("$python" -I -c "import importlib.metadata as m; print(*m.version('spacy').split('.')[:2], sep='.')"); then
    echo "error: $python has no spaCy. Install vidcap first." >&2
    exit 1
fi

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
trap 'exit 130' INT TERM

if "$python" -m spacy download "$model" >"$scratch/log" 2>&1 && installed; then
    echo "Installed $model with spacy download."
    exit 0
fi
echo "spacy download failed: $(grep . "$scratch/log" | tail -n 1 | cut -c 1-160)" >&2

if ! conda=$(command -v micromamba || command -v conda); then
    echo "error: $model is not installed, and there is no micromamba or conda to take it from conda-forge." >&2
    exit 1
fi
echo "Taking $model from conda-forge." >&2

# A pipeline works with one minor version of spaCy, and is numbered like it.
CONDA_PKGS_DIRS="$scratch/pkgs" "$conda" create --yes --quiet --download-only --no-deps \
    --prefix "$scratch/env" --override-channels --channel conda-forge "spacy-model-$model=$series" >&2

packages=$("$python" -I -c "import sysconfig; print(sysconfig.get_path('purelib'))")
# The metadata goes last, so that a copy cut short does not count as installed.
for pattern in "$model" "$model-*.dist-info"; do
    find "$scratch/pkgs" -path "*/site-packages/$pattern" -prune -exec cp -RL {} "$packages" \;
done

"$python" -I -c "import $model; $model.load()"
echo "Installed $model from conda-forge."
