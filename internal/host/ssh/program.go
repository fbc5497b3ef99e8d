package ssh

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"runtime"

	"hermes/internal/host"
)

const ownProgram = "/proc/self/exe" // stays this very program when the file is replaced

// installScript puts a program with the checksum $2 at $1, asking for it only if no good
// copy is there. Another version of Hermes may share the folder, so only the copies that
// no conversation has opened with for a week are removed.
const installScript = `set -e; umask 077; dir=${1%/*} new=$1.$$ want=$2
command -v sha256sum >/dev/null || { echo 'it has no sha256sum' >&2; exit 1; }
good() { [ -f "$1" ] && [ ! -L "$1" ] && [ -x "$1" ] && sum=$(sha256sum <"$1") && [ "${sum%% *}" = "$want" ]; }
mkdir -p "$dir"; chmod 700 "$dir"
if ! good "$1"; then
	trap 'rm -f "$new"' EXIT; trap 'exit 1' HUP PIPE TERM
	printf '\000send\000'; cat >"$new"; chmod 500 "$new"
	good "$new" || { echo "the copy in $dir is damaged, or programs cannot run from there" >&2; exit 1; }
	mv -f "$new" "$1"
fi
touch "$1"
find "$dir/" -type f -name 'hermes-*' -mtime +6 -exec rm -f {} + || :`

// Program implements host.Remote. It checks the copy each time.
func (h *Host) Program(ctx context.Context) (string, error) {
	facts, err := h.Facts(ctx)
	if err != nil {
		return "", err
	}
	if facts.OS != "linux" || runtime.GOOS != "linux" || facts.Arch != runtime.GOARCH {
		return "", fmt.Errorf("that takes a copy of this program on Linux, but it is built for %s/%s and the host is %s/%s",
			runtime.GOOS, runtime.GOARCH, facts.OS, facts.Arch)
	}
	sum, err := h.checksum()
	if err != nil {
		return "", err
	}
	name := path.Join(cacheOf(facts), "bin", "hermes-"+sum[:16])
	p, err := h.start(ctx, host.Command{Args: []string{"/bin/sh", "-c", installScript, "sh", name, sum}}, "")
	if err != nil {
		return "", err
	}
	defer p.Close()
	_, err = await(ctx, func() (struct{}, error) { return struct{}{}, install(p) }, nil)
	if err != nil {
		return "", fmt.Errorf("cannot copy this program to %s: %w", name, err)
	}
	return name, nil
}

func install(p *process) error {
	var sendErr error
	if _, err := readMarked(p.stdout, "send"); err == nil {
		sendErr = copyOwnProgram(p)
		p.stdin.Close()
	}
	if code, err := p.Wait(); err != nil {
		return err
	} else if code != 0 {
		return errors.Join(errors.New(lastWords(p.stderr)), sendErr)
	}
	return nil
}

func copyOwnProgram(to io.Writer) error {
	file, err := os.Open(ownProgram)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(to, file)
	return err
}

func ownChecksum() (string, error) {
	hash := sha256.New()
	err := copyOwnProgram(hash)
	return hex.EncodeToString(hash.Sum(nil)), err
}
