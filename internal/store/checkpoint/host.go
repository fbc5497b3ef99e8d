// Package checkpoint keeps snapshots of directories in one shadow git store on their own host.
//
// Each step is one sh script there, so a snapshot takes three processes however large the tree.
// Git only reads the project. A restore writes through the tools' own view of the host, so that
// path limits hold it as they hold the file tools.
package checkpoint

import (
	"bufio"
	"cmp"
	"context"
	"crypto/sha256"
	_ "embed"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"hermes/internal/config"
	"hermes/internal/host"
	"hermes/internal/host/shell"
)

var (
	//go:embed prelude.sh
	prelude string
	//go:embed survey.sh
	surveyScript string
)

// ErrNoGit is why nothing can be saved on a host.
var ErrNoGit = errors.New("git is not installed")

const (
	maxFiles     = 50_000
	stepTimeout  = 5 * time.Minute
	exitNotFound = 127
)

// Store is one profile's snapshots on one host.
type Store struct {
	Host  host.Host // outside any path limits
	Tools host.Host // the same, as the tools see it
	Dir   string    // the checkpoints folder there
	// Locks is a folder on this machine. A store belongs to one profile, so a lock in that
	// profile's home keeps two processes apart on any host.
	Locks    string
	Own      []string // resolved paths that are never saved or restored
	Settings config.Checkpoints
}

func keyOf(dir string) string {
	sum := sha256.Sum256([]byte(dir))
	return hex.EncodeToString(sum[:8])
}

func (s *Store) lock(ctx context.Context) (unlock func(), err error) {
	if err := os.MkdirAll(s.Locks, 0o700); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	lock := flock.New(filepath.Join(s.Locks, ".lock-"+keyOf(s.Dir)))
	if _, err := lock.TryLockContext(ctx, 10*time.Millisecond); err != nil {
		return nil, fmt.Errorf("wait for another checkpoint: %w", err)
	}
	return func() { lock.Close() }, nil
}

// step is a script to run for the project in dir, or for none.
type step struct {
	script, dir string
	args        []string
	input       string
}

// The system's folders come first, since the user's PATH may name some that tools can write to.
const cleanShell = `PATH=/usr/bin:/bin:$PATH; exec env -i PATH="$PATH" /bin/sh -c "$0" sh "$@"`

func (s *Store) command(st step) host.Command {
	return host.Command{Dir: "/", Args: append([]string{"/bin/sh", "-c", cleanShell, prelude + st.script, s.Dir, keyOf(st.dir), st.dir}, st.args...)}
}

// stream hands a step's output to read.
func (s *Store) stream(ctx context.Context, st step, read func(*bufio.Reader) error) error {
	return execute(ctx, s.Host, s.command(st), st.input, func(out *bufio.Reader) error {
		for { // past what a login prints
			record, err := out.ReadString(0)
			if err != nil {
				return err
			} else if strings.HasSuffix(record, "/start\x00") {
				return read(out)
			}
		}
	})
}

func execute(ctx context.Context, on host.Host, command host.Command, input string, read func(*bufio.Reader) error) error {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	process, err := on.Start(ctx, command)
	if err != nil {
		return err
	}
	defer process.Close()
	defer context.AfterFunc(ctx, func() { _ = process.Kill() })()
	go func() {
		_, _ = io.WriteString(process.Stdin(), input) // the exit code tells
		process.Stdin().Close()
	}()
	said := make(chan string, 1)
	go func() {
		output := shell.NewOutput(600)
		_, _ = io.Copy(output, process.Stderr())
		said <- strings.TrimSpace(output.String())
	}()
	readErr := read(bufio.NewReaderSize(process.Stdout(), 64<<10))
	if readErr != nil && !errors.Is(readErr, io.EOF) {
		_ = process.Kill()
		_, _ = process.Wait()
		return readErr
	}
	switch code, err := process.Wait(); {
	case ctx.Err() != nil || err != nil:
		return cmp.Or(ctx.Err(), err)
	case code == 0:
		return readErr
	default:
		text := <-said
		if code == exitNotFound && (text == "" || strings.Contains(text, "git")) {
			return fmt.Errorf("%w on host %s", ErrNoGit, on.Name())
		}
		return fmt.Errorf("exit code %d: %s", code, text)
	}
}

// sections is a step's records, by the name of their section.
type sections map[string][]string

func (s sections) first(name string) string { return append(s[name], "")[0] }

var errHuge = fmt.Errorf("it holds over %d files", maxFiles)

func (s *Store) run(ctx context.Context, st step) (sections, error) {
	found := sections{}
	return found, s.stream(ctx, st, func(out *bufio.Reader) error {
		for name := ""; ; {
			record, err := out.ReadString(0)
			if errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				return err
			}
			if record = record[:len(record)-1]; strings.HasPrefix(record, "/") {
				name = record[1:]
				found[name] = []string{}
			} else if found[name] = append(found[name], record); name == "files" && len(found[name]) > maxFiles {
				return errHuge
			}
		}
	})
}

// Check returns ErrNoGit if the host lacks it.
func (s *Store) Check(ctx context.Context) error {
	_, err := s.run(ctx, step{})
	return err
}

func nulTerminated(names []string) string {
	return strings.Join(append(names[:len(names):len(names)], ""), "\x00")
}
