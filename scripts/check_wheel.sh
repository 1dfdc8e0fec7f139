#!/bin/sh
# Build the wheel from the sdist, install it, and run the demo outside the checkout, beside a user's own
# parsing.py and pipelines/.
#
# Usage: scripts/check_wheel.sh PYTHON [git]
#
# PYTHON's environment lends the dependencies. With `git`, pip installs the last commit in place of the wheel.
set -eu

root=$(cd "$(dirname "$0")/.." && pwd)
python=$(cd "$(dirname "$1")" && pwd)/$(basename "$1")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

if [ "${2:-}" = git ]; then
    package="git+file://$root"
else
    "$python" -m build --outdir dist "$root" >build.log 2>&1 || { cat build.log; exit 1; }
    package=$(echo dist/*.whl)
fi
"$python" -m venv --without-pip env
"$python" -m pip --python env/bin/python install --quiet --no-deps "$package"

# A folder named in a .pth file is searched, but its own .pth files are not run: the editable install stays out.
packages='import sysconfig; print(sysconfig.get_path("purelib"))'
installed=$(env/bin/python -c "$packages")
"$python" -c "$packages" >"$installed/dependencies.pth"

for folder in artifacts captioners extractors parsing pipelines trajectories; do
    diff --recursive --brief --exclude __pycache__ "$root/$folder" "$installed/vidcap/$folder"
done

mkdir -p work/pipelines
cd work
echo 'raise SystemExit("the parsing.py of the user was imported")' >parsing.py
echo 'raise SystemExit("the pipelines/ of the user was imported")' >pipelines/__init__.py
export PYTHONPATH="$PWD"
for command in extract train caption eval cache; do
    "../env/bin/vidcap-$command" --help >/dev/null
done
../env/bin/vidcap-demo --out demo
echo "The installed package is whole, and runs the demo."
