// Package program copies this program to another Linux machine, where it enforces path limits.
package program

import (
	"bufio"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"runtime"
	"strings"
	"sync"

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
	echo hermes-send; cat >"$new"; chmod 500 "$new"
	good "$new" || { echo "the copy in $dir is damaged, or programs cannot run from there" >&2; exit 1; }
	mv -f "$new" "$1"
fi
touch "$1"
find "$dir/" -type f -name 'hermes-*' -mtime +6 -exec rm -f {} + || :`

// Installer makes and checks copies.
type Installer struct{ checksum func() (string, error) }

// NewInstaller returns an installer that reads this program when it is first needed.
func NewInstaller() Installer { return Installer{sync.OnceValues(ownChecksum)} }

// Install returns the path of a good copy under cache, on a host where start starts processes.
func (i Installer) Install(ctx context.Context, facts host.Facts, cache string, start func(context.Context, host.Command) (host.Process, error)) (string, error) {
	if facts.OS != "linux" || runtime.GOOS != "linux" || facts.Arch != runtime.GOARCH {
		return "", fmt.Errorf("that takes a copy of this program on Linux, but it is built for %s/%s and the host is %s/%s",
			runtime.GOOS, runtime.GOARCH, facts.OS, facts.Arch)
	}
	sum, err := i.checksum()
	if err != nil {
		return "", err
	}
	name := path.Join(cache, "bin", "hermes-"+sum[:16])
	p, err := start(ctx, host.Command{Args: []string{"/bin/sh", "-c", installScript, "sh", name, sum}})
	if err != nil {
		return "", err
	}
	defer p.Close()
	done := make(chan error, 1)
	go func() { done <- install(p) }()
	select {
	case err = <-done:
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	if err != nil {
		return "", fmt.Errorf("cannot copy this program to %s: %w", name, err)
	}
	return name, nil
}

func install(p host.Process) error {
	var sendErr error
	for lines := bufio.NewScanner(p.Stdout()); lines.Scan(); {
		if strings.HasSuffix(lines.Text(), "hermes-send") { // a login banner may come first
			sendErr = copyOwnProgram(p.Stdin())
			p.Stdin().Close()
			break
		}
	}
	said, _ := io.ReadAll(io.LimitReader(p.Stderr(), 4096))
	if code, err := p.Wait(); err != nil {
		return err
	} else if code != 0 {
		return errors.Join(errors.New(strings.TrimSpace(string(said))), sendErr)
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
